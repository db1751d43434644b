// The files that a turn or a command has changed.
import "./work.css";
import { FileDiff } from "lucide-react";
import type { ChangedFile, ItemBody } from "../api/types";
import { t } from "../i18n";
import { openDialog } from "../shell/overlay";
import { Button } from "../ui/Button";
import { DiffDialog } from "./DiffDialog";
import { KindMark } from "./KindMark";

const SHOWN = 8;

export function ChangedFiles({ files, onPick }: { files: ChangedFile[]; onPick?: (path: string) => void }) {
  return (
    <ul className="changed" aria-label={t("Changed files")}>
      {files.slice(0, SHOWN).map(({ path, kind }) => {
        const name = (
          <>
            <KindMark kind={kind} /> <span className="mono clip">{path}</span>
          </>
        );
        return (
          <li key={path} className="row" title={path}>
            {onPick ? (
              <button type="button" className="row" onClick={() => onPick(path)}>
                {name}
              </button>
            ) : (
              name
            )}
          </li>
        );
      })}
      {files.length > SHOWN && <li className="faint">{t("{{n}} more", { n: files.length - SHOWN })}</li>}
    </ul>
  );
}

type Changes = Extract<ItemBody, { type: "changes" }>;

export function TurnChanges({ session, turn, files, more }: Changes & { session: string }) {
  const show = (path?: string) => openDialog(<DiffDialog session={session} turn={turn} focus={path} />);
  const count = files.length;
  return (
    <section className="card turn-changes">
      <header className="row">
        <b className="grow">
          {more ? t("Changed files, among others") : t("{{count}} changed files", { count })}
        </b>
        <Button kind="quiet" icon={FileDiff} onClick={() => show()}>
          {t("Show the diff")}
        </Button>
      </header>
      <ChangedFiles files={files} onPick={show} />
    </section>
  );
}
