// Which items of the conversation get a line, so that bookkeeping does not crowd out speech.
import type { ChatItem } from "../api/types";

/** What these calls do is shown by items of their own. */
const ECHOED = ["todo_write", "exit_plan_mode", "ask_user_question"];

const isEcho = ({ body }: ChatItem) =>
  body.type === "tool" && ECHOED.includes(body.name) && body.status !== "failed";

/** Context that was given together shares one line. */
export function linesOf(items: ChatItem[]): ChatItem[] {
  const lines: ChatItem[] = [];
  for (const item of items.filter((item) => !isEcho(item))) {
    const last = lines.at(-1);
    if (last?.body.type === "context" && item.body.type === "context") {
      const source = `${last.body.source} · ${item.body.source}`;
      lines[lines.length - 1] = {
        ...item,
        body: { type: "context", source, text: `${last.body.text}\n\n${item.body.text}` },
      };
    } else {
      lines.push(item);
    }
  }
  return lines;
}
