// Background jobs: showing and stopping them, and asking before anything else would kill one.
import { CircleStop, SquareTerminal } from "lucide-react";
import { act, call, useCall } from "../api/calls";
import type { JobsQuery, RunningJob } from "../api/types";
import { t } from "../i18n";
import { closeDialog, openDialog } from "../shell/overlay";
import { IconButton } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Notice } from "../ui/notices";
import { reportFailure } from "../ui/toasts";

export const runCommand = (session: string, text: string) => act("session/command", { session, text });

/** Resolves to whether the user agreed. */
function ask(title: string, label: string, jobs: RunningJob[]) {
  return new Promise<boolean>((resolve) => {
    const answer = (agreed: boolean) => () => {
      closeDialog();
      resolve(agreed);
    };
    openDialog(
      <Dialog title={title} onClose={answer(false)} action={{ label, run: answer(true), danger: true }}>
        <ul className="card list">
          {jobs.map((job, place) => (
            <li key={place} className="mono plain">
              {job.label}
            </li>
          ))}
        </ul>
      </Dialog>,
    );
  });
}

/** Resolves to whether to go on: no job would be killed, or the user agrees that it be. */
export async function mayKillJobs(query: JobsQuery) {
  const jobs = await call("job/list", query).catch(reportFailure);
  if (!jobs) return false;
  const title = query.killedBy ? t("This stops these jobs. Go on?") : t("This may stop these jobs. Go on?");
  return jobs.length === 0 || ask(title, t("Go on"), jobs);
}

/** Names the jobs of a session, in a dialog whose action kills them. */
export function JobsAtStake({ session }: { session: string }) {
  const names = useCall("job/list", { session }).data?.map(({ label }) => label) ?? [];
  return (
    names.length > 0 && (
      <Notice tone="warn">{t("These jobs will be stopped: {{jobs}}", { jobs: names.join(", ") })}</Notice>
    )
  );
}

export function Job({ session, job, writable }: { session: string; job: RunningJob; writable: boolean }) {
  const stop = async () => {
    if (await ask(t("Stop this job?"), t("Stop"), [job])) runCommand(session, `/jobs stop ${job.id}`);
  };
  return (
    <span className="row job">
      <button
        type="button"
        className="row"
        title={t("Show the jobs, with their ports and output")}
        disabled={!writable}
        onClick={() => runCommand(session, "/jobs")}
      >
        <SquareTerminal /> <span className="clip">{job.label}</span>
      </button>
      {writable && <IconButton icon={CircleStop} label={t("Stop the job")} onClick={stop} />}
    </span>
  );
}
