// Which items of the conversation get a line, so that bookkeeping does not crowd out speech.
import type { ChatItem, ItemBody } from "../api/types";

/** What these calls do is shown by items of their own. */
const ECHOED = ["todo_write", "exit_plan_mode", "ask_user_question"];

/** To a subagent, its parent is the user. */
export const isOrder = (body: ItemBody) => body.type === "context" && body.source === "parent";

/** Context that was given together shares one line, and a subagent's start gives way to its end. */
export function linesOf(items: ChatItem[]): ChatItem[] {
  const latest = new Map(
    items.flatMap(({ body }) => (body.type === "subagent" ? [[body.member, body]] : [])),
  );
  const lines: ChatItem[] = [];
  let command = "";
  for (const item of items) {
    const { body } = item;
    if (body.type === "command") command = body.name;
    if (body.type === "tool" && ECHOED.includes(body.name) && body.status !== "failed") continue;
    if (body.type === "subagent" && body.status === "running" && latest.get(body.member) !== body) continue;
    const last = lines.at(-1)?.body;
    if (last?.type === "context" && body.type === "context" && !isOrder(last) && !isOrder(body)) {
      const both = { source: `${last.source} · ${body.source}`, text: `${last.text}\n\n${body.text}` };
      lines[lines.length - 1] = { ...item, body: { type: "context", ...both } };
    } else if (body.type === "command-result" && command === "review" && !body.failed) {
      // A model wrote it, so it is Markdown.
      lines.push({ ...item, body: { type: "text", text: body.text, abandoned: false } });
    } else {
      lines.push(item);
    }
  }
  return lines;
}
