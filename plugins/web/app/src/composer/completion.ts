// What the `@file`, the `/command` or a word that a plugin knows before the caret could become.
import { sort } from "d3-array";
import { useCall } from "../api/calls";
import { pageCommands } from "../work/commands";
import { NEW_SESSION } from "./outbox";

export interface Suggestion {
  label: string;
  detail?: string;
  /** The whole text up to the caret, once this is chosen. */
  completed: string;
}

export function useSuggestions(workspace: string, typed: string, session: string): Suggestion[] {
  const inSession = session !== NEW_SESSION;
  const command = /^\/([\w:-]*)$/.exec(typed)?.[1];
  const mention = /(?<=^|\s)@("[^"\n]*|[^\s"]*)$/.exec(typed);
  const query = mention?.[1]?.replace(/^"/, "") ?? "";
  const commands = useCall("workspace/commands", command === undefined ? null : { path: workspace }).data;
  const files = useCall("workspace/files", mention && { path: workspace, query }, { keep: true }).data;
  const word = inSession ? /(?<=^|\s)[#$%&+:][^\s@]*$/.exec(typed)?.[0] : undefined;
  const reactions = useCall(
    "session/gesture",
    word ? { session, gesture: { type: "complete", word } } : null,
  );
  if (word) {
    return (reactions.data ?? [])
      .flatMap(({ proposals }) => proposals)
      .map(({ text, detail }) => ({
        label: text,
        detail,
        completed: `${typed.slice(0, -word.length)}${text} `,
      }));
  }
  if (command !== undefined) {
    const own = inSession ? pageCommands() : [];
    const others = (commands ?? []).filter(({ name }) => own.every((it) => it.name !== name));
    return sort([...own, ...others], ({ name }) => name)
      .filter(({ name }) => name.startsWith(command))
      .map(({ name, usage, summary }) => ({
        label: `/${name} ${usage}`,
        detail: summary,
        completed: `/${name} `,
      }));
  }
  if (!mention) return [];
  const before = typed.slice(0, mention.index);
  // A folder is left open, so that its files are offered next.
  return (files ?? []).map((file) => ({
    label: file.path,
    completed: before + (file.path.endsWith("/") ? file.mention.replace(/"$/, "") : `${file.mention} `),
  }));
}
