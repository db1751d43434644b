// A session's chat: the conversation, and under it all that waits for the user.
import "./chat.css";
import "./dock.css";
import { Play } from "lucide-react";
import { Link } from "wouter";
import { act, useAction, useCall } from "../api/calls";
import { useListing, useServer } from "../api/socket";
import type { Options, SessionView } from "../api/types";
import { Composer } from "../composer/Composer";
import { isCommand, send, useUnsent } from "../composer/outbox";
import { EffortPicker, ModelPicker, ModePicker, PermissionPicker } from "../composer/pickers";
import { Queue, Unsent } from "../composer/Queue";
import { t } from "../i18n";
import { Panels } from "../plugins/Panels";
import { type Feed, useFed } from "../session/feed";
import { isBusy } from "../sessions/StatusMark";
import { chatPath, rootOf } from "../shell/routes";
import { Button } from "../ui/Button";
import { Notice } from "../ui/notices";
import { AskCard } from "./AskCard";
import { Figures } from "./Figures";
import { Progress } from "./Progress";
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

function Controls({ session, view }: { session: string; view?: SessionView }) {
  const defaults = useCall("home/get", {}).data?.defaults;
  const configure = (options: Options) => act("session/configure", { session, options });
  const chat = view?.chat;
  const model = chat?.model ?? defaults?.model ?? "";
  const busy = isBusy(view?.status);
  const commanding = useUnsent(session).some(isCommand);
  return (
    <>
      {view?.status === "interrupted" && <Resume session={session} />}
      <Queue session={session} queued={chat?.queued ?? []} />
      <Unsent box={session} />
      <Composer
        box={session}
        workspace={view?.workspace ?? ""}
        placeholder={
          busy ? t("Steer this turn, or queue the next") : t("Reply. @ names a file, / runs a command")
        }
        onSend={(draft, steer) => send({ session, ...draft, steer })}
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
              onPick={(planning) => send({ session, text: planning ? "/plan" : "/plan off" })}
            />
            <PermissionPicker
              value={chat.permission ?? defaults.permission}
              onPick={(permission) => configure({ permission })}
              network={chat.network ?? defaults.network}
              onNetwork={(network) => configure({ network })}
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
  const damage = useListing(root)?.error;
  const writable = root === session && view?.holder !== "elsewhere";
  return (
    <div className="dock column">
      {damage && <Notice tone="bad">{damage}</Notice>}
      {view && <Progress session={session} chat={view.chat} writable={writable} />}
      {asks[0] && <AskCard key={asks[0].id} ask={asks[0]} others={asks.length - 1} />}
      {writable ? (
        <Controls session={session} view={view} />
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
      <div className="figures row">
        {view && <Figures session={session} view={view} writable={writable} />}
      </div>
    </div>
  );
}

export function Chat({ feed }: { feed: Feed }) {
  return (
    <div className="chat">
      <div className="conversation">
        <Transcript feed={feed} />
        <Dock feed={feed} />
      </div>
      <Panels session={feed.session} revision={useFed(feed, (state) => state.panels)} />
    </div>
  );
}
