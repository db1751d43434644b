// Shows what a rewind would do to the files, and then does exactly that.
import { sort } from "d3-array";
import { useState } from "react";
import { useAction, useCall } from "../api/calls";
import type { EventRef } from "../api/types";
import { t, term } from "../i18n";
import { LeavingWarnings } from "../plugins/Panels";
import { StillAtWork } from "../sessions/StatusMark";
import { closeDialog } from "../shell/overlay";
import { Dialog } from "../ui/Dialog";
import { Awaiting, Badge, Notice } from "../ui/notices";
import { openFork } from "./ForkDialog";

interface Props extends EventRef {
  /** It is given if the rewind takes back a message of the user's. */
  undo?: { prompt: string; onDone: (fork: string) => void };
}

export function RewindDialog({ session, seq, undo }: Props) {
  const [keepOthers, setKeepOthers] = useState(undo !== undefined);
  const target = { session, seq, keepOthers };
  const {
    data: preview,
    error,
    isFetching,
    refetch,
  } = useCall("session/preview-rewind", target, { keep: true });
  const rewind = useAction("session/rewind", (fork) => {
    undo?.onDone(fork.id);
    openFork(fork);
  });
  // If the files have changed since the preview, the server refuses, and the user sees a new one.
  const run = () =>
    preview &&
    rewind.mutate({ ...target, fingerprint: preview.fingerprint }, { onError: () => void refetch() });
  const action = {
    label: undo ? t("Undo") : t("Rewind"),
    run,
    danger: true,
    disabled: !preview || isFetching,
  };
  return (
    <Dialog
      title={undo ? t("Take this message back?") : t("Rewind to #{{seq}}", { seq })}
      onClose={closeDialog}
      action={action}
      progress={rewind}
    >
      {undo ? (
        <>
          <b className="clip">{undo.prompt.slice(0, 300)}</b>
          <p>
            {t(
              "The files and the conversation go back to just before it, and it is put in the message box. /redo takes that back.",
            )}
          </p>
        </>
      ) : (
        <p>{t("The files go back to how they were at this event, and a new session goes on from there.")}</p>
      )}
      <StillAtWork session={session} />
      <LeavingWarnings session={session} how="rewind" />
      {!preview ? (
        <Awaiting error={error} />
      ) : (
        <>
          {(keepOthers || preview.changes.some((change) => change.author !== "agent")) && (
            <label className="row">
              <input
                type="checkbox"
                checked={keepOthers}
                onChange={(event) => setKeepOthers(event.target.checked)}
              />
              {t("Keep the changes that the agent did not make")}
            </label>
          )}
          {preview.notes.map((note) => (
            <Notice key={note}>{note}</Notice>
          ))}
          <ul className="card list">
            {sort(preview.changes, ({ author, both }) => author === "agent" && !both).map(
              ({ path, action, author, session: other, both }) => (
                <li key={path} className="row">
                  <span className="mono clip grow" title={path}>
                    {path}
                  </span>
                  {other && <Badge tone="warn">{t("session {{id}}", { id: other })}</Badge>}
                  {both && <Badge tone="warn">{t("both changed it")}</Badge>}
                  {!both && !other && author !== "agent" && (
                    <Badge tone="warn">
                      {author === "others" ? t("not the agent's change") : t("author unknown")}
                    </Badge>
                  )}
                  <Badge>{term(action)}</Badge>
                </li>
              ),
            )}
            {preview.changes.length === 0 && <li className="faint">{t("No file would change.")}</li>}
          </ul>
        </>
      )}
    </Dialog>
  );
}
