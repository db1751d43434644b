// What can be done to a session as a whole.
import { Columns2, Download, Ellipsis, Pencil, Trash2 } from "lucide-react";
import { useState } from "react";
import { navigate } from "wouter/use-browser-location";
import { useAction } from "../api/calls";
import type { Listing } from "../api/types";
import { t } from "../i18n";
import { closeDialog, openDialog } from "../shell/overlay";
import { chatPath } from "../shell/routes";
import { IconButton } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Menu, MenuItem } from "../ui/Menu";
import { ExportDialog } from "./ExportDialog";
import { ComparePalette } from "./Palette";
import { StillAtWork } from "./StatusMark";

function Rename({ listing }: { listing: Listing }) {
  const [title, setTitle] = useState(listing.title);
  const rename = useAction("session/rename", closeDialog);
  const run = () => rename.mutate({ session: listing.id, title: title.trim() });
  return (
    <Dialog
      title={t("Rename")}
      onClose={closeDialog}
      action={{ label: t("Save"), run, disabled: !title.trim() }}
      progress={rename}
    >
      <input
        className="input"
        aria-label={t("Title")}
        value={title}
        onFocus={(event) => event.target.select()}
        onChange={(event) => setTitle(event.target.value)}
      />
    </Dialog>
  );
}

function Delete({ listing }: { listing: Listing }) {
  const remove = useAction("session/delete", () => {
    closeDialog();
    if (`${location.pathname}/`.startsWith(`${chatPath(listing.id)}/`)) navigate("/");
  });
  const action = {
    label: t("Delete"),
    run: () => remove.mutate({ session: listing.id }),
    danger: true,
  };
  return (
    <Dialog title={t("Delete this session?")} onClose={closeDialog} action={action} progress={remove}>
      <b className="plain">{listing.title}</b>
      <p>{t("Its journal and its subagents' are removed for good. Your files stay as they are.")}</p>
      <StillAtWork session={listing.id} />
    </Dialog>
  );
}

export function SessionMenu({ listing }: { listing: Listing }) {
  return (
    <Menu align="end" trigger={<IconButton icon={Ellipsis} label={t("Session actions")} />}>
      <MenuItem icon={Pencil} onClick={() => openDialog(<Rename listing={listing} />)}>
        {t("Rename")}
      </MenuItem>
      <MenuItem icon={Columns2} onClick={() => openDialog(<ComparePalette listing={listing} />)}>
        {t("Compare with…")}
      </MenuItem>
      <MenuItem icon={Download} onClick={() => openDialog(<ExportDialog session={listing.id} />)}>
        {t("Export")}
      </MenuItem>
      <MenuItem icon={Trash2} danger onClick={() => openDialog(<Delete listing={listing} />)}>
        {t("Delete")}
      </MenuItem>
    </Menu>
  );
}
