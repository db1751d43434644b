// The system's browsers, so that Playwright downloads none.
import { execSync } from "node:child_process";

const find = (/** @type {string} */ look) => execSync(look, { encoding: "utf8" }).trim();

// The headless shell is the same engine without a browser's windows, and takes a third less time.
export const chromiumPath = () =>
  process.env.DSH_CHROMIUM ?? find("command -v chromium-headless-shell || command -v chromium");

export const firefoxPath = () =>
  process.env.DSH_FIREFOX ?? find("command -v firefox-esr || command -v firefox");
