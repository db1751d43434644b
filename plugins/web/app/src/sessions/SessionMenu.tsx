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
import { Notice } from "../ui/notices";
import { ComparePalette } from "./Palette";

function Rename({ listing }: { listing: Listing }) {
  const [title, setTitle] = useState(listing.title);
  const rename = useAction("session/rename", closeDialog);
  const run = () => rename.mutate({ session: listing.id, title: title.trim() });
  return (
    <Dialog
      title={t("Rename")}
      onClose={closeDialog}
      action={{ label: t("Save"), run, disabled: !title.trim() }}
    >
      <input
        className="input"
        aria-label={t("Title")}
        value={title}
        onFocus={(event) => event.target.select()}
        onChange={(event) => setTitle(event.target.value)}
      />
      {rename.error && <Notice tone="bad">{rename.error.message}</Notice>}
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
    disabled: remove.isPending,
  };
  return (
    <Dialog title={t("Delete this session?")} onClose={closeDialog} action={action}>
      <b className="plain">{listing.title}</b>
      <p>{t("Its journal and its subagents' are removed for good. Your files stay as they are.")}</p>
      {remove.error && <Notice tone="bad">{remove.error.message}</Notice>}
    </Dialog>
  );
}

function Export({ listing }: { listing: Listing }) {
  const formats = [
    ["markdown", "Markdown", t("The conversation, for people to read.")],
    ["jsonl", "JSON Lines", t("Every event, one to a line.")],
    ["archive", t("Archive"), t("With subagents and images, for dsh import.")],
    [
      "archive-with-files",
      t("Archive with files"),
      t("Also the snapshots of the workspace, which may hold secrets."),
    ],
  ] as const;
  return (
    <Dialog title={t("Export")} onClose={closeDialog}>
      <div className="card formats">
        {formats.map(([format, name, detail]) => (
          <a
            key={format}
            className="option"
            download
            href={`/api/export?${new URLSearchParams({ session: listing.id, format })}`}
          >
            <span className="grow">
              {name}
              <small>{detail}</small>
            </span>
            <Download />
          </a>
        ))}
      </div>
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
      <MenuItem icon={Download} onClick={() => openDialog(<Export listing={listing} />)}>
        {t("Export")}
      </MenuItem>
      <MenuItem icon={Trash2} danger onClick={() => openDialog(<Delete listing={listing} />)}>
        {t("Delete")}
      </MenuItem>
    </Menu>
  );
}
