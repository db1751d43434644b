// Saves a session as a file.
import "./sessions.css";
import { useMutation } from "@tanstack/react-query";
import { Download } from "lucide-react";
import { fetchExport } from "../api/calls";
import { t } from "../i18n";
import { closeDialog } from "../shell/overlay";
import { Dialog } from "../ui/Dialog";
import { Spinner } from "../ui/notices";

function save(file: File) {
  const href = URL.createObjectURL(file);
  Object.assign(document.createElement("a"), { href, download: file.name }).click();
  URL.revokeObjectURL(href);
}

export function ExportDialog({ session }: { session: string }) {
  // Fetched by the page: for a plain link, the browser would show neither the wait nor the reason of a failure.
  const download = useMutation({ mutationFn: (format: string) => fetchExport(session, format).then(save) });
  const formats = [
    ["markdown", "Markdown", t("The conversation, for people to read.")],
    ["jsonl", "JSON Lines", t("Every event, one to a line.")],
    ["archive", t("Archive"), t("With subagents and images, for dsh import.")],
    [
      "archive-with-files",
      t("Archive with files"),
      t("Also the snapshots of the workspace, unless they hold a secret."),
    ],
  ] as const;
  return (
    <Dialog title={t("Export")} onClose={closeDialog} progress={download}>
      <div className="card formats">
        {formats.map(([format, name, detail]) => (
          <button
            type="button"
            key={format}
            className="option"
            disabled={download.isPending}
            onClick={() => download.mutate(format)}
          >
            <span className="grow">
              {name}
              <small>{detail}</small>
            </span>
            {download.isPending && download.variables === format ? <Spinner /> : <Download />}
          </button>
        ))}
      </div>
    </Dialog>
  );
}
