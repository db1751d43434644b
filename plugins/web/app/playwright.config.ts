import { defineConfig } from "@playwright/test";
import { executablePath } from "./tests/chromium.mjs";

export default defineConfig({
  testDir: "tests",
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
    launchOptions: { executablePath },
  },
});
