// The tab's one socket: it keeps the lists of sessions and asks fresh, and carries the watches of sessions.
import ReconnectingSocket from "partysocket/ws";
import { create } from "zustand";
import { forBrowser } from "../i18n/advice";
import { announce } from "../ui/toasts";
import { answers, call, refetch, Unreachable } from "./calls";
import { keyed } from "./key";
import type { Ask, ClientMessage, Listing, ServerMessage } from "./types";

export type SessionMessage = Extract<ServerMessage, { session: string }>;

interface Server {
  link: "connecting" | "open" | "lost";
  /** Why a server that is up does not let this tab in. */
  refusal?: string;
  sessions?: Listing[];
  asks: Ask[];
}

export const useServer = create<Server>(() => ({ link: "connecting", asks: [] }));

export const useLinked = () => useServer((server) => server.link !== "lost");

export const useListing = (id: string) =>
  useServer((server) => server.sessions?.find((listing) => listing.id === id));

const address = () => keyed(`${location.origin.replace(/^http/, "ws")}/api/socket`);

const socket = new ReconnectingSocket(address, [], {
  minReconnectionDelay: 250,
  maxReconnectionDelay: 3000,
  // A watch that was queued while the link was down would carry an old cursor.
  maxEnqueuedMessages: 0,
});

const watchers = new Map<string, (message: SessionMessage) => void>();

export const tell = (message: ClientMessage) => socket.send(JSON.stringify(message));

/** Passes on what the server says of a session, until the returned function is called. */
export function listen(session: string, hear: (message: SessionMessage) => void) {
  watchers.set(session, hear);
  return () => watchers.delete(session);
}

/** Runs `reconnected` each time that the link opens, until the returned function is called. */
export function onLink(reconnected: () => void) {
  socket.addEventListener("open", reconnected);
  return () => socket.removeEventListener("open", reconnected);
}

onLink(() => {
  if (useServer.getState().link === "lost") void answers.invalidateQueries();
  useServer.setState({ link: "open", refusal: undefined });
});

socket.addEventListener("close", () => {
  useServer.setState({ link: "lost" });
  // A browser does not say why a socket was refused, but a call gets the same answer in words.
  void call("session/list", {})
    .then(
      () => undefined,
      (error: Error) => (error instanceof Unreachable ? undefined : error.message),
    )
    .then((refusal) => useServer.setState({ refusal }));
});

socket.addEventListener("message", ({ data }) => {
  const message: ServerMessage = JSON.parse(data);
  switch (message.type) {
    case "sessions":
      return useServer.setState({ sessions: message.sessions });
    case "asks":
      return useServer.setState({ asks: message.asks });
    case "configuration":
      return refetch(
        "home/get",
        "model/providers",
        "plugin/installed",
        "plugin/keys",
        "plugin/list",
        "workspace/commands",
        "workspace/folders",
        "workspace/trust",
        "session/panels",
      );
    case "warning":
      return announce(forBrowser(message.text));
    default:
      return watchers.get(message.session)?.(message);
  }
});
