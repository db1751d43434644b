// A session's status, as a mark and in words.
import "./sessions.css";
import type { SessionStatus } from "../api/types";
import { t } from "../i18n";

export const statusName = (status: SessionStatus) =>
  ({
    running: t("Running"),
    waiting: t("Needs you"),
    idle: t("Idle"),
    interrupted: t("Interrupted"),
    damaged: t("Damaged"),
  })[status];

export function StatusMark({ status }: { status: SessionStatus }) {
  return <span className="mark" data-status={status} title={statusName(status)} />;
}
