// Choosing a copy for a new session to work in, and what can be done with that copy.
import { ChevronDown, Copy, FolderInput, GitMerge, List, Trash2 } from "lucide-react";
import { navigate } from "wouter/use-browser-location";
import { send } from "../composer/outbox";
import { t } from "../i18n";
import { closeDialog, openDialog } from "../shell/overlay";
import { chatPath } from "../shell/routes";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Menu, MenuItem, Picker } from "../ui/Menu";

export function WorktreePicker({ value, onPick }: { value: boolean; onPick: (worktree: boolean) => void }) {
  const choices = [
    { value: "folder", label: t("The folder itself"), detail: t("You see each change as it is made.") },
    {
      value: "copy",
      label: t("A copy of its own"),
      detail: t("A worktree, whose changes you apply when you like them."),
    },
  ];
  return (
    <Picker
      label={t("Works in")}
      icon={value ? Copy : FolderInput}
      tone={value ? "accent" : undefined}
      value={value ? "copy" : "folder"}
      choices={choices}
      onPick={(place) => onPick(place === "copy")}
    />
  );
}

function Remove({ path, onRemove }: { path: string; onRemove: () => void }) {
  const run = () => {
    closeDialog();
    onRemove();
  };
  return (
    <Dialog
      title={t("Remove this worktree?")}
      onClose={closeDialog}
      action={{ label: t("Remove"), run, danger: true }}
    >
      <b className="mono plain">{path}</b>
      <p>
        {t(
          "The copy is deleted, and this session goes on in the folder itself. Changes must be applied first.",
        )}
      </p>
    </Dialog>
  );
}

export function WorktreeMenu({ session, path }: { session: string; path: string }) {
  const command = (text: string) => () => {
    navigate(chatPath(session));
    void send({ session, text });
  };
  const trigger = (
    <Button kind="quiet" icon={Copy} title={path} aria-label={t("Worktree")}>
      <span className="wide-only">{t("Worktree")}</span>
      <ChevronDown />
    </Button>
  );
  return (
    <Menu trigger={trigger}>
      <MenuItem icon={List} onClick={command("/worktree")}>
        {t("Show what is left to apply")}
      </MenuItem>
      <MenuItem icon={GitMerge} onClick={command("/worktree apply")}>
        {t("Apply to the folder")}
      </MenuItem>
      <MenuItem
        icon={Trash2}
        danger
        onClick={() => openDialog(<Remove path={path} onRemove={command("/worktree remove")} />)}
      >
        {t("Remove the worktree")}
      </MenuItem>
    </Menu>
  );
}
