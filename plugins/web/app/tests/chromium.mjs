// The system's Chromium, so that Playwright downloads none.
import { execSync } from "node:child_process";

export const executablePath =
  process.env.DSH_CHROMIUM ?? execSync("command -v chromium", { encoding: "utf8" }).trim();
