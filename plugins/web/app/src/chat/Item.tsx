// One item of the conversation.
import {
  Bot,
  Brain,
  FileInput,
  FoldVertical,
  GitBranch,
  Info,
  ListTodo,
  type LucideIcon,
  MessageCircleQuestion,
  RefreshCw,
  Route,
  ShieldQuestion,
} from "lucide-react";
import { memo, type ReactNode } from "react";
import { Link } from "wouter";
import type { ChatItem, ItemBody } from "../api/types";
import { t, term } from "../i18n";
import { forBrowser } from "../i18n/advice";
import { allTokens, cost, duration, moment, short } from "../i18n/figures";
import { useWords } from "../plugins/drawings";
import { type Feed, keyText } from "../session/feed";
import { openDialog } from "../shell/overlay";
import { chatPath, memberOf, trajectoryPath } from "../shell/routes";
import { Code } from "../text/Code";
import { Markdown } from "../text/Markdown";
import { ForkDialog } from "../trajectory/ForkDialog";
import { CopyButton, IconButton } from "../ui/Button";
import { Fold } from "../ui/Fold";
import { Badge, Notice, Spinner } from "../ui/notices";
import { TurnChanges } from "../work/ChangedFiles";
import { subjectOf } from "./AskCard";
import { CommandResult } from "./CommandResult";
import { Images } from "./Images";
import { isOrder } from "./lines";
import { Todos } from "./Progress";
import { ToolCall } from "./ToolCall";

type Body<Type> = Extract<ItemBody, { type: Type }>;

/** A quiet line that is no one's speech. With children, it unfolds. */
function Line({
  id,
  icon: Icon,
  label,
  detail,
  end,
  children,
}: {
  id?: string;
  icon: LucideIcon;
  label: string;
  detail?: string;
  end?: ReactNode;
  children?: ReactNode;
}) {
  const summary = (
    <>
      <Icon />
      <span className="label">{label}</span>
      <span className="clip faint grow" title={children ? undefined : detail}>
        {detail}
      </span>
      {end}
    </>
  );
  return children ? (
    <Fold id={id} className="line" summary={summary}>
      {children}
    </Fold>
  ) : (
    <div className="line row">{summary}</div>
  );
}

const firstLine = (text: string) => text.trimStart().slice(0, 200).split("\n", 1)[0];

function TurnEnd({ session, item, end }: { session: string; item: ChatItem; end: Body<"turn-end"> }) {
  const { reason, durationMs, spend } = end;
  const { seq } = item.key;
  const usage = spend?.usage;
  const tokens = usage && allTokens(usage);
  const figures = [
    reason.kind === "aborted" && t("Stopped"),
    durationMs != null && duration(durationMs),
    tokens && t("{{n}} tokens", { n: short(tokens) }),
    usage?.cost && spend && cost(spend),
  ];
  return (
    <>
      {reason.kind === "error" && <Notice tone="bad">{forBrowser(reason.error.message)}</Notice>}
      {reason.kind === "blocked" && <Notice tone="warn">{forBrowser(reason.reason)}</Notice>}
      {reason.kind === "max-tokens" && (
        <Notice tone="warn">{t("The answer reached the model's output limit.")}</Notice>
      )}
      <div className="row turn-end">
        <span className="figure" title={`${moment(item.time)}\n${t("This turn, without subagents")}`}>
          {figures.filter(Boolean).join(" · ")}
        </span>
        <hr className="grow" />
        <Link
          className="button quiet square"
          to={trajectoryPath(session, seq)}
          title={t("Show in the trajectory")}
          aria-label={t("Show in the trajectory")}
        >
          <Route />
        </Link>
        <IconButton
          icon={GitBranch}
          label={t("Fork from here")}
          onClick={() => openDialog(<ForkDialog session={session} seq={seq} />)}
        />
      </div>
    </>
  );
}

const subagentTones = {
  running: "accent",
  completed: "good",
  failed: "bad",
  stopped: "neutral",
  paused: "warn",
} as const;

function Subagent({ id, session, body }: { id: string; session: string; body: Body<"subagent"> }) {
  const label = body.label || `#${body.member}`;
  const badge = (
    <Badge tone={subagentTones[body.status]}>
      {body.status === "running" ? t("started") : term(body.status)}
    </Badge>
  );
  return (
    <Line id={id} icon={Bot} label={label} detail={firstLine(body.text)} end={badge}>
      <Markdown text={body.text} />
      <Link className="link" to={chatPath(memberOf(session, body.member))}>
        {t("Open the subagent's session")}
      </Link>
    </Line>
  );
}

export const Item = memo(function Item({ item, feed }: { item: ChatItem; feed: Feed }) {
  const { body, open } = item;
  const { session } = feed;
  const id = `${session}/${keyText(item.key)}`;
  const ownLabel = useWords("thinking");
  switch (body.type) {
    case "user":
      return (
        <div className="said" title={moment(item.time)}>
          <Images images={body.images} />
          <p className="plain">{body.text}</p>
        </div>
      );
    case "command":
      return (
        <div className="said mono plain">
          /{body.name} {body.args}
        </div>
      );
    case "command-result":
      return body.failed ? (
        <Notice tone="bad">{forBrowser(body.text)}</Notice>
      ) : (
        body.text && <CommandResult text={body.text} />
      );
    case "text":
      return (
        <div className="answer" data-abandoned={body.abandoned}>
          <Markdown text={body.text} />
          {body.abandoned && <Badge>{t("Unfinished, and left out of the history")}</Badge>}
          {!open && <CopyButton text={body.text} />}
        </div>
      );
    case "reasoning":
      return (
        <Line
          id={id}
          icon={Brain}
          label={ownLabel ?? (open ? t("Thinking") : t("Thought"))}
          detail={open ? body.text.trimEnd().slice(-90).split("\n").at(-1) : firstLine(body.text)}
        >
          <Markdown text={body.text} />
        </Line>
      );
    case "tool":
      return <ToolCall id={id} card={body} feed={feed} seq={item.key.seq} />;
    case "approval": {
      const allowed = body.decision?.startsWith("allowed");
      const badge = (
        <Badge tone={open ? "warn" : allowed ? "good" : "neutral"}>
          {body.decision ? term(body.decision) : t("Needs you")}
        </Badge>
      );
      return <Line icon={ShieldQuestion} label={t("Approval")} detail={subjectOf(body.asked)} end={badge} />;
    }
    case "question":
      return (
        <Line
          id={id}
          icon={MessageCircleQuestion}
          label={t("Question")}
          detail={body.questions[0]?.question}
          end={open && <Badge tone="warn">{t("Needs you")}</Badge>}
        >
          {body.questions.map((question) => (
            <div key={question.id} className="stack">
              <b>{question.question}</b>
              {question.detail && <Markdown text={question.detail} />}
            </div>
          ))}
          {body.answer && <Code text={body.answer} />}
        </Line>
      );
    case "notice":
      if (body.level !== "info")
        return (
          <Notice tone={body.level === "error" ? "bad" : "warn"}>
            {body.label !== "notice" && <b>{term(body.label)} </b>}
            {forBrowser(body.text)}
          </Notice>
        );
      return (
        <Line id={id} icon={Info} label={term(body.label)} detail={firstLine(body.text)}>
          {body.text.includes("\n") && <Code text={body.text} />}
        </Line>
      );
    case "compaction": {
      const sizes = [body.tokensBefore, body.tokensAfter].flatMap((tokens) =>
        tokens == null ? [] : short(tokens),
      );
      return (
        <Line
          id={id}
          icon={FoldVertical}
          label={t("Compaction")}
          detail={sizes.join(" → ")}
          end={open && <Spinner />}
        >
          {body.summary && <Markdown text={body.summary} />}
        </Line>
      );
    }
    case "retry":
      return (
        <Line
          icon={RefreshCw}
          label={t("Retry {{n}} after {{delay}}", { n: body.number, delay: duration(body.delayMs) })}
          detail={body.reason}
        />
      );
    case "context":
      if (isOrder(body))
        return (
          <div className="said">
            <p className="plain">{body.text}</p>
          </div>
        );
      return (
        <Line id={id} icon={FileInput} label={t("Context")} detail={body.source}>
          <Code text={body.text} />
        </Line>
      );
    case "todos":
      return (
        <Line
          id={id}
          icon={ListTodo}
          label={t("Todos")}
          detail={body.todos.find((todo) => todo.status === "in_progress")?.content}
          end={
            <small className="figure faint">
              {body.todos.filter((todo) => todo.status === "completed").length} / {body.todos.length}
            </small>
          }
        >
          <Todos todos={body.todos} />
        </Line>
      );
    case "subagent":
      return <Subagent id={id} session={session} body={body} />;
    case "changes":
      return <TurnChanges session={session} {...body} />;
    case "turn-end":
      return <TurnEnd session={session} item={item} end={body} />;
  }
});
