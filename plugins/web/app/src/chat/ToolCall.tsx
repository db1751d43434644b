// A tool call: one line that unfolds to what went in and what came out.
import {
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
import { trajectoryPath } from "../shell/routes";
import { Arguments } from "../text/Arguments";
import { Code } from "../text/Code";
import { Diff, DiffCount } from "../text/Diff";
import { Fold } from "../ui/Fold";
import { Badge, Spinner } from "../ui/notices";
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
  return (
    <Fold
      id={id}
      className={card.within ? "line tool inner" : "line tool"}
      summary={summary}
      open={Boolean(card.diff || printed || card.images.length)}
    >
      {card.diff ? <Diff patch={card.diff} path={card.path} /> : !printed && <Input card={card} />}
      {printed && (
        <div className="code live">
          <pre>{printed}</pre>
        </div>
      )}
      {card.output && !card.diff && <Code text={card.output} />}
      <Images images={card.images} />
      {!card.diff && !running && (
        <Link className="link" to={trajectoryPath(feed.session, seq)}>
          {t("Show in the trajectory")}
        </Link>
      )}
    </Fold>
  );
}
