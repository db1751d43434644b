// A session's chat: the conversation, and under it all that waits for the user.
import "./chat.css";
import "./dock.css";
import { FolderOpen, Play } from "lucide-react";
import { useRef } from "react";
import { useHotkeys } from "react-hotkeys-hook";
import { Link } from "wouter";
import { act, Unreachable, useAction, useCall } from "../api/calls";
import { useListing, useServer } from "../api/socket";
import type { Options, SessionView } from "../api/types";
import { Composer } from "../composer/Composer";
import { queue } from "../composer/held";
import { type Draft, isCommand, restore, send, useUnsent } from "../composer/outbox";
import { EffortPicker, ModelPicker, ModePicker, PermissionPicker } from "../composer/pickers";
import { Queue, Unsent } from "../composer/Queue";
import { t } from "../i18n";
import { BoundKeys } from "../plugins/controls";
import { Lines, Panels, Words } from "../plugins/Panels";
import { type Feed, useFed } from "../session/feed";
import { MoveSession } from "../sessions/FolderDialog";
import { isBusy } from "../sessions/StatusMark";
import { openDialog } from "../shell/overlay";
import { chatPath, rootOf } from "../shell/routes";
import { ANSWER_KEY, EVEN_WHILE_TYPING } from "../shell/Shortcuts";
import { Button } from "../ui/Button";
import { Notice } from "../ui/notices";
import { openUndo, runOnPage, runsAtOnce } from "../work/commands";
import { mayKillJobs, runCommand } from "../work/jobs";
import { type AnswerWith, AskCard } from "./AskCard";
import { Figures } from "./Figures";
import { Progress } from "./Progress";
import { isForeground } from "./ToolCall";
import { Transcript } from "./Transcript";

function Resume({ session }: { session: string }) {
  const resume = useAction("session/resume");
  const button = (
    <Button kind="primary" icon={Play} busy={resume.isPending} onClick={() => resume.mutate({ session })}>
      {t("Resume")}
    </Button>
  );
  return (
    <Notice tone={resume.error ? "bad" : "warn"} action={button}>
      {resume.error?.message ?? t("This session stopped before it was done. It can go on from where it was.")}
    </Notice>
  );
}

function Homeless({ session, start }: { session: string; start: string }) {
  const button = (
    <Button
      kind="primary"
      icon={FolderOpen}
      onClick={() => openDialog(<MoveSession session={session} start={start} />)}
    >
      {t("Pick a folder")}
    </Button>
  );
  return (
    <Notice tone="warn" action={button}>
      {t("This session was imported, or its folder is gone. It needs a folder to go on in.")}
    </Notice>
  );
}

interface ControlsProps {
  session: string;
  view?: SessionView;
  /** It is given only while a question waits. */
  onAnswer?: AnswerWith;
}

function Controls({ session, view, onAnswer }: ControlsProps) {
  const { data: home, isSuccess: canLook } = useCall("home/get", {});
  const defaults = home?.defaults;
  const machine = useListing(session)?.machine;
  const isHere = canLook && view && !machine;
  const { error } = useCall("workspace/folders", isHere ? { path: view.workspace } : null);
  const isHomeless = error !== null && !(error instanceof Unreachable);
  const configure = (options: Options) => act("session/configure", { session, options });
  const chat = view?.chat;
  const model = chat?.model ?? defaults?.model ?? "";
  const busy = isBusy(view?.status);
  const commanding = useUnsent(session).some(isCommand);

  const allows = async (killedBy: string) => !chat?.jobs.length || mayKillJobs({ session, killedBy });
  const ifAllowed = async (command: string, run: () => unknown) => (await allows(command)) && run();

  async function submit(draft: Draft, steer: boolean) {
    if (runOnPage(session, draft.text)) restore(session, "", draft.images);
    else if (isCommand(draft) && !(await allows(draft.text))) restore(session, draft.text, draft.images);
    else if (onAnswer && !isCommand(draft) && draft.images.length === 0) onAnswer(draft.text);
    else if (busy && !steer && !runsAtOnce(draft.text)) queue(session, draft);
    else void send({ session, ...draft, steer });
  }

  return (
    <>
      {isHomeless ? (
        <Homeless session={session} start={home?.cwd ?? "~"} />
      ) : (
        view?.status === "interrupted" && <Resume session={session} />
      )}
      <Queue session={session} queued={chat?.queued ?? []} busy={busy} />
      <Unsent box={session} />
      <Composer
        box={session}
        workspace={view?.workspace ?? ""}
        placeholder={
          onAnswer
            ? t("Answer the question above")
            : busy
              ? t("Steer this turn, or queue the next")
              : t("Reply. @ names a file, / runs a command")
        }
        answers={onAnswer !== undefined}
        onSend={submit}
        onUndo={() => openUndo(session)}
        onStop={busy || commanding ? () => act("session/stop", { session }) : undefined}
      >
        {chat && defaults && (
          <>
            <ModelPicker value={model} onPick={(model) => configure({ model })} />
            <EffortPicker
              model={model}
              value={chat.effort}
              onPick={(effort) => configure({ model, effort })}
            />
            <ModePicker
              planning={chat.planning}
              onPick={(planning) => {
                const text = planning ? "/plan" : "/plan off";
                void ifAllowed(text, () => send({ session, text }));
              }}
            />
            <PermissionPicker
              value={chat.permission ?? defaults.permission}
              onPick={(permission) => ifAllowed(`/permission ${permission}`, () => configure({ permission }))}
              network={chat.network ?? defaults.network}
              onNetwork={(network) =>
                ifAllowed(`/permission ${network ? "network" : "no-network"}`, () => configure({ network }))
              }
            />
          </>
        )}
      </Composer>
    </>
  );
}

function Dock({ feed }: { feed: Feed }) {
  const { session } = feed;
  const view = useFed(feed, (state) => state.view);
  const asks = useServer((server) => server.asks).filter(
    (ask) => ask.root === session || ask.session === session,
  );
  const root = rootOf(session);
  const answerWith = useRef<AnswerWith>(null);
  const onAnswer =
    asks[0]?.body.type === "questions" ? (words: string) => answerWith.current?.(words) : undefined;
  const damage = useListing(root)?.error;
  const writable = root === session && view?.holder !== "elsewhere";
  useHotkeys(
    `${ANSWER_KEY}+b`,
    () => {
      const { items } = feed.store.getState();
      if (items.some(({ body }) => body.type === "tool" && isForeground(body)))
        runCommand(session, "/background");
    },
    { ...EVEN_WHILE_TYPING, enabled: writable },
  );
  return (
    <div className="dock column">
      {damage && <Notice tone="bad">{damage}</Notice>}
      {view && <Progress session={session} chat={view.chat} writable={writable} />}
      {asks[0] && <AskCard key={asks[0].id} ask={asks[0]} others={asks.length - 1} ref={answerWith} />}
      {/* Nothing of a plugin's is drawn around the editor while a question is open. */}
      {!asks[0] && <Lines place="above" />}
      {!asks[0] && <Words place="border" />}
      {writable ? (
        <Controls session={session} view={view} onAnswer={onAnswer} />
      ) : root === session ? (
        <Notice tone="accent">
          {t("Another process has this session open. You are following it live.")}
        </Notice>
      ) : (
        <Notice
          action={
            <Link className="button" to={chatPath(root)}>
              {t("Back to the main session")}
            </Link>
          }
        >
          {t("A subagent takes its orders from its parent.")}
        </Notice>
      )}
      {!asks[0] && <Lines place="below" />}
      <div className="figures row">
        {view && <Figures session={session} view={view} writable={writable} />}
        <Words place="status" />
        {writable && <BoundKeys session={session} />}
      </div>
    </div>
  );
}

export function Chat({ feed }: { feed: Feed }) {
  return (
    <div className="chat">
      <div className="conversation">
        <div className="column">
          <Lines place="header" />
        </div>
        <Transcript feed={feed} />
        <Dock feed={feed} />
      </div>
      <Panels session={feed.session} revision={useFed(feed, (state) => state.panels)} />
    </div>
  );
}
