// A session's status, as a mark and in words.
import "./sessions.css";
import { useListing } from "../api/socket";
import type { SessionStatus } from "../api/types";
import { t } from "../i18n";
import { rootOf } from "../shell/routes";
import { Notice } from "../ui/notices";
import { JobsAtStake } from "../work/jobs";

/** Whether it has a turn that can be stopped. */
export const isBusy = (status?: SessionStatus) => status === "running" || status === "waiting";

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

/** Warns, in a dialog, that its action ends the session's turn and its jobs. */
export function StillAtWork({ session }: { session: string }) {
  const busy = isBusy(useListing(rootOf(session))?.status);
  return (
    <>
      {busy && <Notice tone="warn">{t("This session is at work, and will be stopped first.")}</Notice>}
      <JobsAtStake session={session} />
    </>
  );
}
