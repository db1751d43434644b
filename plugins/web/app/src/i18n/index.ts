// Translation. The English text is the key, and a text with no Chinese does not type-check.
import { createInstance } from "i18next";
import { usePreferences } from "../shell/preferences";
import { zh } from "./zh";

export type Phrase = keyof typeof zh;

/** Where the English is not its key. */
const en = {
  "{{count}} restarts_one": "{{count}} restart",
  "{{count}} matches_one": "{{count}} match",
  "{{count}} steps_one": "{{count}} step",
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

export const locale = () => usePreferences.getState().language;

export function t(phrase: Phrase, values: Record<string, string | number> = {}): string {
  return translator.t(phrase, { ...values, lng: locale() });
}

/** For words that the server chooses, which stay as they are unless the dictionary has them. */
export const term = (word: string) => (Object.hasOwn(zh, word) ? t(word as Phrase) : word);
