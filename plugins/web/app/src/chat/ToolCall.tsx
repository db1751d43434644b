// A tool call: one line that unfolds to what went in and what came out.
import {
  ArrowDownToLine,
  Bot,
  Braces,
  FilePen,
  FileText,
  Globe,
  Lightbulb,
  Search,
  SquareTerminal,
  Wrench,
} from "lucide-react";
import { Link } from "wouter";
import type { ToolCard } from "../api/types";
import { t, term } from "../i18n";
import { duration } from "../i18n/figures";
import { type Feed, useFed } from "../session/feed";
import { rootOf, trajectoryPath } from "../shell/routes";
import { ANSWER_KEY } from "../shell/Shortcuts";
import { Arguments } from "../text/Arguments";
import { Code } from "../text/Code";
import { Diff, DiffCount } from "../text/Diff";
import { Button } from "../ui/Button";
import { Fold } from "../ui/Fold";
import { Badge, Spinner } from "../ui/notices";
import { ChangedFiles } from "../work/ChangedFiles";
import { runCommand } from "../work/jobs";
import { Images } from "./Images";

const icons = {
  read: FileText,
  edit: FilePen,
  search: Search,
  execute: SquareTerminal,
  fetch: Globe,
  script: Braces,
  delegate: Bot,
  think: Lightbulb,
  other: Wrench,
};

function Input({ card: { kind, title, arguments: given } }: { card: ToolCard }) {
  if (kind === "execute" && title) return <Code text={title} language="bash" />;
  const code =
    kind === "script" && Object.entries(given ?? {}).find(([name]) => name === "code" || name === "script");
  if (code) return <Code text={String(code[1])} language="typescript" />;
  return kind === "read" || kind === "search" ? null : <Arguments given={given} />;
}

function Outcome({ status, exitCode }: Pick<ToolCard, "status" | "exitCode">) {
  if (exitCode) return <Badge tone="bad">{t("exit {{code}}", { code: exitCode })}</Badge>;
  if (status === "completed" || status === "running") return null;
  return (
    <Badge tone={({ pending: "neutral", failed: "bad", interrupted: "warn" } as const)[status]}>
      {term(status)}
    </Badge>
  );
}

/** Whether it is a command that could go on as a job. */
export const isForeground = ({ name, status, within }: ToolCard) =>
  name === "bash" && status === "running" && !within;

export function ToolCall({ id, card, feed, seq }: { id: string; card: ToolCard; feed: Feed; seq: number }) {
  const running = card.status === "running";
  const printed = useFed(feed, (state) => (running ? state.outputs[card.callId] : undefined));
  const live = useFed(feed, (state) => running && state.view?.status !== "interrupted");
  const Icon = icons[card.kind];
  const summary = (
    <>
      {live ? <Spinner /> : <Icon />}
      <span className="label">{card.name}</span>
      <span className="clip mono grow">{card.title.slice(0, 300)}</span>
      {card.diff && <DiffCount patch={card.diff} />}
      <Outcome status={running && !live ? "interrupted" : card.status} exitCode={card.exitCode} />
      {card.durationMs != null && <small className="figure faint">{duration(card.durationMs)}</small>}
    </>
  );
  const canLeave = live && isForeground(card) && rootOf(feed.session) === feed.session;
  return (
    <>
      <Fold
        id={id}
        className={card.within ? "line tool inner" : "line tool"}
        summary={summary}
        open={card.folded === undefined && Boolean(card.diff || printed || card.images.length)}
        folded={card.folded && <Code text={card.folded} />}
      >
        {card.diff ? <Diff patch={card.diff} path={card.path} /> : !printed && <Input card={card} />}
        {printed && (
          <div className="code live">
            <pre>{printed}</pre>
          </div>
        )}
        {card.output && !card.diff && <Code text={card.output} />}
        {card.changed.length > 0 && <ChangedFiles files={card.changed} />}
        <Images images={card.images} />
        {!card.diff && !running && (
          <Link className="link" to={trajectoryPath(feed.session, seq)}>
            {t("Show in the trajectory")}
          </Link>
        )}
      </Fold>
      {canLeave && (
        <Button
          kind="quiet"
          className="to-background"
          icon={ArrowDownToLine}
          title={`${ANSWER_KEY} B`}
          onClick={() => runCommand(feed.session, "/background")}
        >
          {t("Send to the background")}
        </Button>
      )}
    </>
  );
}
