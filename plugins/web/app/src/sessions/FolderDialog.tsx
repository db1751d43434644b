// Picks a folder on the server's machine, and adds it as a workspace.
import { CornerLeftUp, Folder } from "lucide-react";
import { useState } from "react";
import { navigate } from "wouter/use-browser-location";
import { refetch, useAction, useCall } from "../api/calls";
import { t } from "../i18n";
import { closeDialog } from "../shell/overlay";
import { prefer } from "../shell/preferences";
import { Dialog } from "../ui/Dialog";

export function FolderDialog({ start }: { start: string }) {
  const [path, setPath] = useState(start);
  const { data } = useCall("workspace/folders", { path }, { keep: true });
  const add = useAction("workspace/add", (added) => {
    refetch("home/get");
    prefer({ workspace: added.path });
    closeDialog();
    navigate("/");
  });
  const parent = data?.parent;
  return (
    <Dialog
      title={t("Add a workspace")}
      onClose={closeDialog}
      action={{ label: t("Add"), run: () => add.mutate({ path }) }}
      progress={add}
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
