// What the agent changed in a turn or in the whole session. A file or a hunk can be reverted, and put back.
import "./work.css";
import { History, Redo2, Undo2 } from "lucide-react";
import { useState } from "react";
import { useAction, useCall } from "../api/calls";
import { useListing } from "../api/socket";
import type { WorkFile } from "../api/types";
import { t } from "../i18n";
import { isBusy } from "../sessions/StatusMark";
import { closeDialog } from "../shell/overlay";
import { rootOf } from "../shell/routes";
import { Diff, DiffCount } from "../text/Diff";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Fold } from "../ui/Fold";
import { Picker } from "../ui/Menu";
import { Awaiting, Badge, Notice } from "../ui/notices";
import { KindMark } from "./KindMark";

/** The files after these are folded, so that a large change opens at once. */
const UNFOLDED = 10;

interface FileProps {
  file: WorkFile;
  open: boolean;
  /** It is left out while nothing can be reverted. */
  onCommand?: (text: string) => void;
}

function File({ file: { path, kind, remarks, hunks, reverted, command }, open, onCommand }: FileProps) {
  const button = (text: string, isReverted: boolean, label: string) => (
    <Button
      kind="quiet"
      icon={isReverted ? Redo2 : Undo2}
      disabled={!onCommand}
      onClick={() => onCommand?.(text)}
    >
      {label}
    </Button>
  );
  const summary = (
    <>
      <KindMark kind={kind} />
      <span className="mono clip" title={path}>
        {path}
      </span>
      <DiffCount patch={hunks.map(({ text }) => text).join("\n")} />
      {reverted && <Badge tone="warn">{t("reverted")}</Badge>}
    </>
  );
  return (
    <section className="work-file" aria-label={path}>
      {button(command, reverted, reverted ? t("Put the file back") : t("Revert the file"))}
      <Fold summary={summary} open={open}>
        {remarks && <small className="plain faint">{remarks.replace(/^\\ /gm, "").trim()}</small>}
        {hunks.map((hunk, place) => (
          <div key={place} className="hunk" data-reverted={hunk.reverted}>
            <Diff patch={hunk.text} path={path} />
            {hunks.length > 1 &&
              hunk.command &&
              button(
                hunk.command,
                hunk.reverted,
                hunk.reverted ? t("Put the hunk back") : t("Revert the hunk"),
              )}
          </div>
        ))}
      </Fold>
    </section>
  );
}

interface Props {
  session: string;
  /** Without it, the changes of the whole session are shown. */
  turn?: number;
  /** The one file to unfold. */
  focus?: string;
}

export function DiffDialog({ session, turn: first, focus }: Props) {
  const [turn, setTurn] = useState(first);
  const busy = isBusy(useListing(rootOf(session))?.status);
  const changes = useCall("session/changes", { session, turn }, { revision: Number(busy) });
  const { data: diff, error } = changes;
  const command = useAction("session/command", () => void changes.refetch());
  const canRevert = rootOf(session) === session && !busy && !command.isPending && !changes.isFetching;
  const turns = Array.from({ length: diff?.turns ?? 0 }, (_, place) => String((diff?.turns ?? 0) - place));
  const choices = [
    { value: "all", label: t("The whole session") },
    ...turns.map((n) => ({ value: n, label: t("Turn {{n}}", { n }) })),
  ];
  return (
    <Dialog wide title={t("Changes")} onClose={closeDialog} progress={command}>
      <div className="row">
        <Picker
          label={t("Changes of")}
          icon={History}
          value={String(turn ?? "all")}
          choices={choices}
          onPick={(picked) => setTurn(picked === "all" ? undefined : Number(picked))}
        />
      </div>
      {busy && <Notice>{t("You can revert once the turn has ended.")}</Notice>}
      {!diff && <Awaiting error={error} />}
      {diff?.notes.map((note) => (
        <Notice key={note}>{note}</Notice>
      ))}
      {diff?.files.map((file, place) => (
        <File
          key={file.path}
          file={file}
          open={focus && turn === first ? file.path === focus : place < UNFOLDED}
          onCommand={canRevert ? (text) => command.mutate({ session, text }) : undefined}
        />
      ))}
    </Dialog>
  );
}
