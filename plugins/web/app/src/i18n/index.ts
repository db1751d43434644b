// Translation. The English text is the key, and a text with no Chinese does not type-check.
import { createInstance } from "i18next";
import { usePreferences } from "../shell/preferences";
import { zh } from "./zh";

export type Phrase = keyof typeof zh;

/** These are the phrases whose English text differs from their key. */
const en = {
  "{{count}} restarts_one": "{{count}} restart",
  "{{count}} matches_one": "{{count}} match",
  "{{count}} steps_one": "{{count}} step",
  "{{count}} changed files_one": "{{count}} changed file",
  "allowed-once": "allowed once",
  "allowed-for-session": "allowed for this session",
  "allowed-always": "always allowed",
  "allowed-earlier": "allowed earlier",
  rejected: "refused",
  unavailable: "nobody to ask",
  in_progress: "in progress",
};

const translator = createInstance();
void translator.init({
  resources: { en: { translation: en }, zh: { translation: zh } },
  initAsync: false,
  fallbackLng: false,
  keySeparator: false,
  nsSeparator: false,
  showSupportNotice: false,
  // React escapes.
  interpolation: { escapeValue: false },
});

/** The server's labels that hold a number or a name. The first that fits is taken. */
const LABELS: [Phrase, RegExp][] = [
  ["turn {{n}}", /^turn (?<n>\d+)$/],
  ["turn {{n}} {{how}}", /^turn (?<n>\d+) (?<how>.+)$/],
  ["step {{n}}", /^step (?<n>\d+)$/],
  ["subagent {{n}} {{how}}", /^subagent (?<n>\d+) (?<how>.+)$/],
  ["try {{n}} {{how}}", /^try (?<n>\d+) (?<how>\w+)$/],
  ["retry {{n}} in {{wait}}", /^retry (?<n>\d+) in (?<wait>.+)$/],
  ["{{n}} files changed", /^(?<n>\d+) files changed$/],
  ["goal {{how}}", /^goal (?<how>\w+)$/],
  ["Load the plugin {{name}} into this session?", /^Load the plugin (?<name>\S+) into this session\?$/],
  [
    "Install the plugin {{name}} for all sessions{{note}}?",
    /^Install the plugin (?<name>\S+) for all sessions(?<note>.*)\?$/,
  ],
  ["Save the preset {{name}}?", /^Save the preset (?<name>.+)\?$/],
  ["from {{name}}", /^from (?<name>\S+)$/],
  ["{{name}} {{how}}", /^(?<name>(?:↳ )?\S+) (?<how>done|failed|asks|completed)$/],
];

export const locale = () => usePreferences.getState().language;

export function t(phrase: Phrase, values: Record<string, string | number> = {}): string {
  return translator.t(phrase, { ...values, lng: locale() });
}

/** Translates words that the server chooses. They stay as they are unless the dictionary has them. */
export function term(words: string): string {
  if (Object.hasOwn(zh, words)) return t(words as Phrase);
  for (const [phrase, pattern] of LABELS) {
    const parts = pattern.exec(words)?.groups;
    if (parts) return t(phrase, { ...parts, how: term(parts.how ?? "") });
  }
  return words;
}
