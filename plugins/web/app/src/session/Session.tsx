// A session's screen: its title and lineage, over its chat or its trajectory.
import "./session.css";
import { ChevronRight, GitBranch, History, Undo2 } from "lucide-react";
import { useHotkeys } from "react-hotkeys-hook";
import { Link } from "wouter";
import { navigate } from "wouter/use-browser-location";
import { useListing } from "../api/socket";
import type { ForkPoint, UndoPoint } from "../api/types";
import { Chat } from "../chat/Chat";
import { t } from "../i18n";
import { SessionMenu } from "../sessions/SessionMenu";
import { statusName } from "../sessions/StatusMark";
import { openDialog } from "../shell/overlay";
import { TopBar } from "../shell/Page";
import { chatPath, rootOf, trajectoryPath } from "../shell/routes";
import { EVEN_WHILE_TYPING } from "../shell/Shortcuts";
import { RewindDialog } from "../trajectory/RewindDialog";
import { Trajectory } from "../trajectory/Trajectory";
import { Button } from "../ui/Button";
import { Awaiting, Badge } from "../ui/notices";
import { useFed, useFeed } from "./feed";
import { WorktreeMenu } from "./Worktree";

const tones = { running: "accent", waiting: "warn", interrupted: "warn", damaged: "bad" } as const;

function Origin({ session, seq, undo }: ForkPoint & { undo?: UndoPoint | null }) {
  return (
    <>
      <Link
        className="button quiet wide-only"
        to={trajectoryPath(session, seq)}
        title={useListing(session)?.title}
      >
        {undo ? <History /> : <GitBranch />}
        {undo ? t("Rewound to #{{seq}}", { seq }) : t("Forked at #{{seq}}", { seq })}
      </Link>
      {undo && (
        <Button
          kind="quiet"
          icon={Undo2}
          aria-label={t("Undo the rewind")}
          onClick={() => openDialog(<RewindDialog {...undo} />)}
        >
          <span className="wide-only">{t("Undo")}</span>
        </Button>
      )}
    </>
  );
}

export function Session({ id, tab, seq }: { id: string; tab: "chat" | "trajectory"; seq?: number }) {
  const feed = useFeed(id);
  const root = rootOf(id);
  const listing = useListing(root);
  const status = useFed(feed, (state) => state.view?.status);
  const ownTitle = useFed(feed, (state) => state.view?.chat.title);
  const loaded = useFed(feed, (state) => state.cursor !== undefined);
  const resets = useFed(feed, (state) => state.resets);
  const error = useFed(feed, (state) => state.error);
  const title =
    root === id
      ? ownTitle || listing?.title || (status ? t("Untitled") : "")
      : t("Subagent {{n}}", { n: id.slice(root.length + 1) });
  useHotkeys(
    "mod+period",
    () => navigate(tab === "chat" ? trajectoryPath(id) : chatPath(id)),
    EVEN_WHILE_TYPING,
    [tab],
  );
  const Tab = tab === "chat" ? Chat : Trajectory;
  return (
    <>
      <TopBar title={title}>
        {root !== id && (
          <Link className="row faint parent" to={tab === "chat" ? chatPath(root) : trajectoryPath(root)}>
            <span className="clip">{listing?.title}</span> <ChevronRight />
          </Link>
        )}
        <h1 className="clip" title={title}>
          {title}
        </h1>
        {status && status !== "idle" && (
          <span className="row wide-only status">
            <Badge tone={tones[status]}>{statusName(status)}</Badge>
          </span>
        )}
        {root === id && listing?.forkedFrom && <Origin {...listing.forkedFrom} undo={listing.undo} />}
        {root === id && listing?.worktree && <WorktreeMenu session={id} path={listing.worktree} />}
        <span className="grow" />
        <nav className="segments" aria-label={t("View")}>
          <Link to={chatPath(id)} aria-current={tab === "chat" ? "page" : undefined}>
            {t("Chat")}
          </Link>
          <Link to={trajectoryPath(id)} aria-current={tab === "trajectory" ? "page" : undefined}>
            {t("Trajectory")}
          </Link>
        </nav>
        {root === id && listing && <SessionMenu listing={listing} />}
      </TopBar>
      {loaded && !error ? <Tab key={resets} feed={feed} seq={seq} /> : <Awaiting error={error} />}
    </>
  );
}
