// Why a run failed, in words.
import { type Phrase, t } from "../i18n";

const CAUSES: Record<string, Phrase> = {
  "low-score": "Finished, but did not pass",
  "no-try-passed": "No try passed",
  "cut-off": "Cut off at the output limit",
  refused: "The model refused",
  cancelled: "Cancelled by the user",
  budget: "The budget was spent",
  blocked: "Stopped by a guard",
  rejected: "The server rejected a request",
  unavailable: "The server was unavailable",
  error: "A fault of the set-up",
  killed: "The process was killed",
  damaged: "The journal is damaged",
};

export function causeName(cause: string) {
  const phrase = CAUSES[cause];
  return phrase ? t(phrase) : cause;
}
