// Who or what an event comes from.
import type { EventSource } from "../api/types";
import { t } from "../i18n";

export const sourceNames = (): Record<EventSource, string> => ({
  user: t("User"),
  model: t("Model"),
  tool: t("Tools"),
  context: t("Context"),
  approval: t("Approvals"),
  files: t("Files"),
  subagent: t("Subagents"),
  session: t("Session"),
  step: t("Steps"),
  stream: t("Stream"),
});

export const SOURCES = Object.keys(sourceNames()) as EventSource[];

/** Steps and streamed chunks are hidden at first, as they are many and say little. */
export const USUAL_SOURCES: EventSource[] = SOURCES.filter(
  (source) => source !== "step" && source !== "stream",
);
