import { defineConfig } from "@playwright/test";
import { chromiumPath, firefoxPath } from "./tests/browsers.mjs";

const isFirefox = process.env.DSH_BROWSER === "firefox";
// Playwright's own protocol needs its own build of Firefox. This channel drives a stock one over WebDriver BiDi.
// From 1.65 on it sends a command that Firefox ESR 153 lacks, so package.json pins Playwright.
const browser = isFirefox
  ? ({
      browserName: "firefox",
      channel: "moz-firefox",
      launchOptions: { executablePath: firefoxPath() },
    } as const)
  : { launchOptions: { executablePath: chromiumPath() } };

export default defineConfig({
  testDir: "tests",
  grepInvert: isFirefox ? /@chromium/ : undefined,
  fullyParallel: true,
  workers: 2,
  forbidOnly: true,
  reporter: "list",
  timeout: 90_000,
  expect: { timeout: 15_000 },
  use: {
    locale: "en-GB",
    viewport: { width: 1360, height: 860 },
    screenshot: "only-on-failure",
    ...browser,
  },
});
