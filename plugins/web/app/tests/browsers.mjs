// The system's browsers, so that Playwright downloads none.
import { execSync } from "node:child_process";

const find = (/** @type {string} */ look) => execSync(look, { encoding: "utf8" }).trim();

export const chromiumPath = () => process.env.DSH_CHROMIUM ?? find("command -v chromium");

export const firefoxPath = () =>
  process.env.DSH_FIREFOX ?? find("command -v firefox-esr || command -v firefox");
