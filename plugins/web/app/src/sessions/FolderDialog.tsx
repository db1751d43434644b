// Picks a folder on the server's machine: to add it as a workspace, or for a session to go on in.
import { CornerLeftUp, Folder } from "lucide-react";
import { useState } from "react";
import { navigate } from "wouter/use-browser-location";
import { refetch, useAction, useCall } from "../api/calls";
import { t } from "../i18n";
import { closeDialog } from "../shell/overlay";
import { prefer } from "../shell/preferences";
import { Dialog } from "../ui/Dialog";

interface Props {
  title: string;
  label: string;
  start: string;
  onPick: (path: string) => void;
  progress: { isPending: boolean; error: Error | null };
}

function FolderDialog({ title, label, start, onPick, progress }: Props) {
  const [path, setPath] = useState(start);
  const { data } = useCall("workspace/folders", { path }, { keep: true });
  const parent = data?.parent;
  return (
    <Dialog
      title={title}
      onClose={closeDialog}
      action={{ label, run: () => onPick(path) }}
      progress={progress}
    >
      <input
        className="input mono"
        aria-label={t("Folder")}
        value={path}
        spellCheck={false}
        onChange={(event) => setPath(event.target.value)}
      />
      <div className="card folders">
        {parent && (
          <button type="button" className="option" onClick={() => setPath(parent)}>
            <CornerLeftUp /> {t("Parent folder")}
          </button>
        )}
        {data?.folders.map((name) => (
          <button
            type="button"
            key={name}
            className="option"
            onClick={() => setPath(`${data.path.replace(/\/$/, "")}/${name}`)}
          >
            <Folder /> <span className="clip">{name}</span>
          </button>
        ))}
      </div>
    </Dialog>
  );
}

export function AddWorkspace({ start }: { start: string }) {
  const add = useAction("workspace/add", (added) => {
    refetch("home/get");
    prefer({ workspace: added.path });
    closeDialog();
    navigate("/");
  });
  return (
    <FolderDialog
      title={t("Add a workspace")}
      label={t("Add")}
      start={start}
      onPick={(path) => add.mutate({ path })}
      progress={add}
    />
  );
}

export function MoveSession({ session, start }: { session: string; start: string }) {
  const move = useAction("session/configure", closeDialog);
  const onPick = (workspace: string) => move.mutate({ session, options: { workspace } });
  return (
    <FolderDialog
      title={t("Pick a folder")}
      label={t("Go on here")}
      start={start}
      onPick={onPick}
      progress={move}
    />
  );
}
