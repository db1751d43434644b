// The slash commands that the page runs itself, and those that need not wait for the turn to end.
import { useServer } from "../api/socket";
import type { Command } from "../api/types";
import { t } from "../i18n";
import { openDialog } from "../shell/overlay";
import { RewindDialog } from "../trajectory/RewindDialog";
import { announce } from "../ui/toasts";
import { DiffDialog } from "./DiffDialog";
import { UndoDialog } from "./UndoDialog";

export const pageCommands = (): Command[] => [
  { name: "diff", usage: "[TURN]", summary: t("Show what the agent changed, and revert a file or a hunk") },
  { name: "undo", usage: "", summary: t("Take the files and the conversation back to before a message") },
  { name: "redo", usage: "", summary: t("Take the latest undo back") },
];

/** These only show something, or are about the work that is going on. */
export const runsAtOnce = (text: string) => /^\/(jobs|background|context|cost|help)(\s|$)/i.test(text);

export const openUndo = (session: string) => openDialog(<UndoDialog session={session} />);

function redo(session: string) {
  const point = useServer.getState().sessions?.find(({ id }) => id === session)?.undo;
  if (point) openDialog(<RewindDialog {...point} />);
  else announce(t("No undo or rewind has made this session, so there is nothing to redo."));
}

/** Returns whether the text was one of the page's own commands. */
export function runOnPage(session: string, text: string) {
  const [, name, rest = ""] = /^\/(diff|undo|redo)(?:\s+(.*))?$/s.exec(text.trim().toLowerCase()) ?? [];
  const turn = /^(?:turn[: ]?)?([1-9]\d*)$/.exec(rest)?.[1];
  if (name === "diff") openDialog(<DiffDialog session={session} turn={turn ? Number(turn) : undefined} />);
  if (name === "undo") openUndo(session);
  if (name === "redo") redo(session);
  return name !== undefined;
}
