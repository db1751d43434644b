// The sidebar's workspaces, each with its sessions.
import "./sessions.css";
import { ChevronRight, FolderPlus, GitBranch, Plus, X } from "lucide-react";
import { useEffect, useMemo, useState } from "react";
import { Link, useRoute } from "wouter";
import { navigate } from "wouter/use-browser-location";
import { act, refetch, useCall } from "../api/calls";
import { useServer } from "../api/socket";
import { t } from "../i18n";
import { age } from "../i18n/figures";
import { openDialog, showDrawer } from "../shell/overlay";
import { prefer } from "../shell/preferences";
import { chatPath, folderName, rootOf } from "../shell/routes";
import { arrowsAmong } from "../ui/arrows";
import { IconButton } from "../ui/Button";
import { Notice } from "../ui/notices";
import { AddWorkspace } from "./FolderDialog";
import { ImportButton } from "./ImportButton";
import { byWorkspace, type Descendant } from "./lineage";
import { SessionMenu } from "./SessionMenu";
import { StatusMark, statusName } from "./StatusMark";

const FIRST_SHOWN = 8;
const MORE_SHOWN = 50;

function useMinute() {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 60_000);
    return () => clearInterval(timer);
  }, []);
  return now;
}

function Entry({ listing, depth, current, now }: Descendant & { current: boolean; now: number }) {
  const { id, status } = listing;
  const title = listing.title || t("Untitled");
  return (
    <li className="entry">
      <Link
        className="place"
        to={chatPath(id)}
        title={title}
        aria-current={current ? "page" : undefined}
        style={{ paddingLeft: 8 + Math.min(depth, 4) * 10 }}
        onClick={() => showDrawer(false)}
        onKeyDown={arrowsAmong(".session-list", ".entry > a")}
      >
        {status === "idle" && listing.forkedFrom ? (
          <GitBranch aria-label={t("Fork")} />
        ) : (
          <StatusMark status={status} />
        )}
        <span className="clip grow">{title}</span>
        <small className="figure" data-status={status}>
          {status === "idle" ? age(listing.updatedAt, now) : statusName(status)}
        </small>
      </Link>
      <SessionMenu listing={listing} />
    </li>
  );
}

function Workspace({
  folder,
  name,
  sessions,
  removable,
}: {
  folder: string;
  name: string;
  sessions: Descendant[];
  removable: boolean;
}) {
  const [open, setOpen] = useState(true);
  const [most, setMost] = useState(FIRST_SHOWN);
  const now = useMinute();
  const current = rootOf(useRoute("/s/:id/*?")[1]?.id ?? "");
  const shown = sessions.filter(
    ({ listing }, place) => place < most || listing.id === current || listing.status === "waiting",
  );
  const startHere = () => {
    prefer({ workspace: folder });
    showDrawer(false);
    navigate("/");
  };
  return (
    <section className="workspace">
      <header className="row">
        <button
          type="button"
          className="row grow"
          title={folder}
          aria-expanded={open}
          onClick={() => setOpen(!open)}
        >
          <ChevronRight />
          <span className="clip">{name}</span>
        </button>
        {removable && (
          <IconButton
            icon={X}
            label={t("Remove from the list")}
            onClick={() => act("workspace/remove", { path: folder }, () => refetch("home/get"))}
          />
        )}
        <IconButton
          icon={Plus}
          label={t("Start a session in {{folder}}", { folder: name })}
          onClick={startHere}
        />
      </header>
      {open && (
        <ul>
          {shown.map((entry) => (
            <Entry key={entry.listing.id} {...entry} current={entry.listing.id === current} now={now} />
          ))}
          {sessions.length === 0 && <li className="aside">{t("No sessions yet")}</li>}
          {shown.length < sessions.length && (
            <li>
              <button type="button" className="aside" onClick={() => setMost(most + MORE_SHOWN)}>
                {t("{{n}} more", { n: sessions.length - shown.length })}
              </button>
            </li>
          )}
        </ul>
      )}
    </section>
  );
}

export function SessionList() {
  const listings = useServer((server) => server.sessions);
  const { data: home, error } = useCall("home/get", {});
  const workspaces = useMemo(
    () =>
      (home || error) && listings ? byWorkspace(listings, home ? [home.cwd, ...home.workspaces] : []) : [],
    [home, error, listings],
  );
  const folders = workspaces.map(([folder]) => folder);
  return (
    <div className="session-list">
      <header className="row">
        <span className="caption grow">{t("Workspaces")}</span>
        <ImportButton />
        <IconButton
          icon={FolderPlus}
          label={t("Add a workspace")}
          onClick={() => openDialog(<AddWorkspace start={home?.cwd ?? "~"} />)}
        />
      </header>
      {error && <Notice tone="warn">{error.message}</Notice>}
      {workspaces.map(([folder, sessions]) => (
        <Workspace
          key={folder}
          folder={folder}
          name={folderName(folder, folders)}
          sessions={sessions}
          removable={sessions.length === 0 && folder !== home?.cwd}
        />
      ))}
    </div>
  );
}
