// One row: its errors, what it needs and gives, and its settings.
import { RotateCw, X } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { navigate } from "wouter/use-browser-location";
import { useAction } from "../api/calls";
import { useServer } from "../api/socket";
import type { RowInfo } from "../api/types";
import { t } from "../i18n";
import { isBusy } from "../sessions/StatusMark";
import { Button, IconButton } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Badge, Failure, Notice } from "../ui/notices";
import { Pane } from "../ui/Pane";
import { mayKillJobs } from "../work/jobs";
import { ConfigForm } from "./ConfigForm";
import { rowPath, stateName, stateTones } from "./RowState";
import { providerOf } from "./supervision";

function Links({ ids }: { ids: string[] }) {
  return (
    <dd className="row wrap links">
      {ids.length === 0
        ? "—"
        : ids.map((id) => (
            <Link key={id} className="link mono" to={rowPath(id)} replace>
              {id}
            </Link>
          ))}
    </dd>
  );
}

export function RowDetails({ row, rows, tools }: { row: RowInfo; rows: RowInfo[]; tools: string[] }) {
  const restart = useAction("plugin/restart");
  const atWork = (useServer((server) => server.sessions) ?? []).filter(({ status }) => isBusy(status));
  const [confirming, setConfirming] = useState(false);
  const restartNow = async () => {
    setConfirming(false);
    if (await mayKillJobs({})) restart.mutate({ row: row.id });
  };
  const close = () => navigate("/plugins", { replace: true });
  const dependants = rows.filter(
    (other) => other.enabled && other.injects.some((seam) => row.provides.includes(seam)),
  );
  return (
    <Pane label={row.id} focused onClose={close}>
      <header className="row">
        <h2 className="mono clip">{row.id}</h2>
        <Badge tone={stateTones[row.state]}>{stateName(row)}</Badge>
        <span className="grow" />
        {row.enabled && !row.essential && (
          <Button
            kind="quiet"
            icon={RotateCw}
            busy={restart.isPending}
            onClick={atWork.length > 0 ? () => setConfirming(true) : restartNow}
          >
            {t("Restart")}
          </Button>
        )}
        <IconButton icon={X} label={t("Close")} onClick={close} />
      </header>
      <div className="pane-body">
        <Failure error={restart.error} />
        {row.state === "failed" ? (
          <Notice tone="bad">{row.error}</Notice>
        ) : (
          row.lastError && <Notice tone="warn">{t("Last error: {{error}}", { error: row.lastError })}</Notice>
        )}
        {row.waitsFor && <Notice tone="warn">{row.waitsFor}</Notice>}
        <dl className="facts">
          <dt>{t("Plugin")}</dt>
          <dd className="mono">{row.plugin}</dd>
          <dt>{t("Tools")}</dt>
          <dd className="mono">{tools.join(", ") || "—"}</dd>
          <dt>{t("Restarts")}</dt>
          <dd>{row.restarts}</dd>
          <dt>{t("Needs")}</dt>
          <Links ids={[...new Set(row.injects.map((seam) => providerOf(rows, seam)?.id ?? seam))]} />
          <dt>{t("Needed by")}</dt>
          <Links ids={dependants.map(({ id }) => id)} />
          <dt>{t("Set in")}</dt>
          <dd className="mono plain">{row.origins.join("\n") || "—"}</dd>
        </dl>
        <h3 className="caption">{t("Settings")}</h3>
        {row.essential ? (
          <p className="faint">{t("This server needs it, so it cannot be changed from here.")}</p>
        ) : (
          <ConfigForm key={JSON.stringify(row.config)} row={row} />
        )}
      </div>
      {confirming && (
        <Dialog
          title={t("Restart {{row}} now?", { row: row.id })}
          onClose={() => setConfirming(false)}
          action={{ label: t("Restart"), run: restartNow, danger: true }}
        >
          <p>
            {t("These sessions are at work. What it is running for them, such as a command, is cut off.")}
          </p>
          <ul className="card list">
            {atWork.map(({ id, title }) => (
              <li key={id} className="clip">
                {title || t("Untitled")}
              </li>
            ))}
          </ul>
        </Dialog>
      )}
    </Pane>
  );
}
