// One open session: the tail of its chat, kept up to date by event number across reconnections.
import { useEffect, useState } from "react";
import { createStore, useStore } from "zustand";
import { call, Unreachable } from "../api/calls";
import { listen, onLink, type SessionMessage, tell } from "../api/socket";
import type { ChatItem, ChatUpdate, Cursor, ItemKey, SessionView } from "../api/types";
import { obey } from "../plugins/cues";
import { reportFailure } from "../ui/toasts";

interface FeedState {
  items: ChatItem[];
  /** Where the page before the first item ends. */
  older: number | null;
  cursor?: Cursor;
  view?: SessionView;
  /** What running commands have printed, by call. */
  outputs: Record<string, string>;
  /** The tool whose arguments the model is writing. */
  drafting: string | null;
  /** Counts the times that plugins' panels may have changed. */
  panels: number;
  /** Counts the times that the journal's end was lost, after which its event numbers mean other events. */
  resets: number;
  error?: Error;
}

export const keyText = ({ seq, part }: ItemKey) => `${seq}.${part}`;

function updated(before: ChatItem[], updates: ChatUpdate[]): ChatItem[] {
  if (updates.length === 0) return before;
  const items = [...before];
  for (const update of updates) {
    if (update.op === "add") {
      items.push(update.item);
      continue;
    }
    const { seq, part } = update.op === "append" ? update.key : update.item.key;
    const place = items.findLastIndex(({ key }) => key.seq === seq && key.part === part);
    const item = items[place];
    if (!item) continue;
    if (update.op === "change") items[place] = update.item;
    else if ("abandoned" in item.body)
      items[place] = { ...item, body: { ...item.body, text: item.body.text + update.text } };
  }
  return items;
}

function createFeed(session: string) {
  const store = createStore<FeedState>(() => ({
    items: [],
    older: null,
    outputs: {},
    drafting: null,
    panels: 0,
    resets: 0,
  }));
  let open = false;
  /** Whether the items can be carried on from the cursor. */
  let current = false;
  let loadingOlder = false;

  function watch() {
    const { cursor } = store.getState();
    if (open && cursor) tell({ type: "watch", session, cursor });
  }

  async function load() {
    current = false;
    try {
      const page = await call("session/chat", { session });
      store.setState(({ cursor, resets }) => ({
        ...page,
        error: undefined,
        resets: cursor ? resets + 1 : resets,
      }));
      current = true;
      watch();
    } catch (error) {
      if (error instanceof Error && !(error instanceof Unreachable)) store.setState({ error });
    }
  }

  function hear(message: SessionMessage) {
    const state = store.getState();
    switch (message.type) {
      case "events": {
        // Events that come before the chat is read, or that it has already, are from an earlier watch.
        if (!current || message.cursor.next <= (state.cursor?.next ?? 0)) return;
        if (message.from !== state.cursor?.next) return void load();
        const { cursor, drafting, updates } = message;
        const items = updated(state.items, updates);
        const finished = updates.some(
          (update) => update.op === "change" && !update.item.open && update.item.body.type === "tool",
        );
        return store.setState({
          cursor,
          drafting,
          items,
          panels: state.panels + Number(message.panels),
          outputs: finished ? {} : state.outputs,
        });
      }
      case "status":
        return store.setState({ view: message.view });
      case "output":
        return store.setState({ outputs: { ...state.outputs, [message.callId]: message.text } });
      case "cue":
        return obey(session, message.cue);
      case "reset":
        return void load();
      case "failed":
        // This makes the next link read the chat afresh, which clears the error.
        current = false;
        return store.setState({ error: new Error(message.error) });
    }
  }

  async function loadOlder() {
    const before = store.getState().older;
    if (before === null || loadingOlder) return;
    loadingOlder = true;
    const page = await call("session/chat", { session, before }).catch(reportFailure);
    loadingOlder = false;
    const { older, items } = store.getState();
    if (page && older === before) store.setState({ items: [...page.items, ...items], older: page.older });
  }

  function start() {
    open = true;
    const stops = [
      listen(session, hear),
      onLink(() => (current ? watch() : loading.then(() => (current ? undefined : load())))),
    ];
    const loading = load();
    return () => {
      open = false;
      for (const stop of stops) stop();
      tell({ type: "unwatch", session });
    };
  }

  return { session, store, start, loadOlder };
}

export type Feed = ReturnType<typeof createFeed>;

/** The component must be keyed by the session. */
export function useFeed(session: string): Feed {
  const [feed] = useState(() => createFeed(session));
  useEffect(() => feed.start(), [feed]);
  return feed;
}

export const useFed = <Part>(feed: Feed, pick: (state: FeedState) => Part) => useStore(feed.store, pick);
