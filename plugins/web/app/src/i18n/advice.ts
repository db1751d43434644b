// The server's errors end in advice for a terminal. Where the app has a control for it, they name that.
import { type Phrase, t } from ".";

const ADVICE: [RegExp, Phrase][] = [
  [/resume with a higher --max-\w+/, "raise it under Budget, below the message box, and press Resume"],
  [/run "dsh resume \S+ --cwd DIR"/, "pick its folder above the message box"],
  [/set \w+_API_KEY in the environment or in ~\/\.dsh\/\.env/, "give one under Models"],
  [/add it with "dsh config provider"/, "add it under Models"],
  [/use another --model/, "pick another model"],
  [/run with --allow-host \S+/, "allow the network under Permission"],
  [/run: dsh trust/, "trust it on the screen for a new session"],
  [/see the rows with --dump-config/, "see the rows under Plugins"],
  [/To undo: dsh rewind \S+ --to \d+/, "Undo, at the top, brings them back"],
  [/"dsh resume \S+" goes on/, "Resume goes on"],
];

export const forBrowser = (message: string) =>
  ADVICE.reduce((text, [terminal, browser]) => text.replace(terminal, t(browser)), message);
