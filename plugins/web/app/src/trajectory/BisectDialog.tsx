// Finds the step after which a command fails. The search goes on if the dialog is closed.
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { navigate } from "wouter/use-browser-location";
import { act, call, useAction } from "../api/calls";
import type { Bisected, Bisection } from "../api/types";
import { t } from "../i18n";
import { forBrowser } from "../i18n/advice";
import { closeDialog, openDialog } from "../shell/overlay";
import { trajectoryPath } from "../shell/routes";
import { Code } from "../text/Code";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Field } from "../ui/fields";
import { Badge, Notice, Spinner } from "../ui/notices";
import { ForkDialog } from "./ForkDialog";

const POLL_MS = 300;

export const useBisection = (session: string) =>
  useQuery({
    queryKey: ["bisect/get", session],
    queryFn: () => call("bisect/get", { session }),
    refetchInterval: ({ state }) => state.data?.state.is === "running" && POLL_MS,
  });

function Tries({ tries, state }: Bisection) {
  const verdicts = {
    passes: <Badge tone="good">{t("passes")}</Badge>,
    fails: <Badge tone="bad">{t("fails")}</Badge>,
    unknown: <Badge>{t("cannot tell")}</Badge>,
  };
  return (
    <ol className="card list" aria-label={t("Tries")}>
      {tries.map(({ seq, suspects, verdict }, place) => (
        <li key={place} className="row">
          <span className="figure">{t("The files at #{{seq}}", { seq })}</span>
          <small className="faint grow">{t("Snapshots left: {{n}}", { n: suspects })}</small>
          {verdict ? verdicts[verdict] : state.is === "running" && <Spinner />}
        </li>
      ))}
    </ol>
  );
}

function Found({ session, seq, forkAt, files, output, notes }: Bisected) {
  const show = () => {
    closeDialog();
    navigate(trajectoryPath(session, seq));
  };
  return (
    <>
      <Notice tone="accent">
        {t("It first fails after #{{seq}}, which changed {{files}}", { seq, files: files.join(", ") })}
      </Notice>
      <div className="row wrap">
        <Button kind="primary" onClick={show}>
          {t("Show the step")}
        </Button>
        <Button onClick={() => openDialog(<ForkDialog session={session} seq={forkAt} />)}>
          {t("Fork just before it")}
        </Button>
      </div>
      {output && <Code text={output} />}
      {notes.map((note) => (
        <Notice key={note}>{note}</Notice>
      ))}
    </>
  );
}

export function BisectDialog({ session }: { session: string }) {
  const { data: latest, refetch } = useBisection(session);
  const [typed, setTyped] = useState<string>();
  const command = typed ?? latest?.command ?? "";
  const start = useAction("bisect/start", () => void refetch());
  const state = latest?.state;
  const running = state?.is === "running";
  const run = () => start.mutate({ session, command });
  return (
    <Dialog
      wide
      title={t("Find the step that broke it")}
      onClose={closeDialog}
      action={running ? undefined : { label: t("Bisect"), run, disabled: !command.trim() }}
      progress={start}
    >
      <Field
        label={t("A command that fails now")}
        hint={t(
          "It runs in the sandbox, with no network, on copies of the files as they were. It exits with 0 while all is well, and with 125 if it cannot tell.",
        )}
      >
        <input
          className="input mono"
          value={command}
          placeholder="npm test"
          spellCheck={false}
          readOnly={running}
          onChange={(event) => setTyped(event.target.value)}
        />
      </Field>
      {running && (
        <Notice action={<Button onClick={() => act("bisect/cancel", { session })}>{t("Stop")}</Button>}>
          {t("Searching. It goes on if you close this.")}
        </Notice>
      )}
      {state?.is === "found" && <Found {...state.step} />}
      {state?.is === "failed" && <Notice tone="bad">{forBrowser(state.error)}</Notice>}
      {state?.is === "cancelled" && <Notice>{t("Stopped")}</Notice>}
      {latest && latest.tries.length > 0 && <Tries {...latest} />}
    </Dialog>
  );
}
