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
  {
    name: "diff",
    usage: "[TURN | FILE]",
    summary: t("Show what the agent changed, and revert a file or a hunk"),
  },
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
  const [, typed, rest = ""] = /^\/(diff|undo|redo)(?:\s+(.*))?$/is.exec(text.trim()) ?? [];
  const name = typed?.toLowerCase();
  const turn = /^(?:turn[: ]?)?([1-9]\d*)$/i.exec(rest)?.[1];
  const shown = turn ? { turn: Number(turn) } : { focus: rest.replace(/^@?(\.\/)?/, "") };
  if (name === "diff") openDialog(<DiffDialog session={session} {...shown} />);
  if (name === "undo") openUndo(session);
  if (name === "redo") redo(session);
  return name !== undefined;
}
