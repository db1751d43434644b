// What the user has typed and the server has not yet taken. It outlives a reload, and is sent again until
// it is answered: each message has an id, so the server counts it once.
import { nanoid } from "nanoid";
import { create } from "zustand";
import { createJSONStorage, persist } from "zustand/middleware";
import { call, Unreachable } from "../api/calls";
import { onLink } from "../api/socket";
import type { Attachment, Options, Send } from "../api/types";
import { reportFailure } from "../ui/toasts";

export interface Draft {
  text: string;
  images: Attachment[];
}

export const BLANK: Draft = { text: "", images: [] };
/** A box is where a draft is typed: a session's id, or this. */
export const NEW_SESSION = "";
const RETRY_MS = 2000;

interface Outbox {
  drafts: Record<string, Draft>;
  /** What has been picked for the next new session. */
  start: { options: Options; plan: boolean };
  unsent: Send[];
  /** These messages are not sent until their session's turn has ended. */
  held: Send[];
}

export const NOTHING_PICKED = { options: {}, plan: false };

export const useOutbox = create<Outbox>()(
  persist((): Outbox => ({ drafts: {}, start: NOTHING_PICKED, unsent: [], held: [] }), {
    name: "dsh.outbox",
    storage: createJSONStorage(() => sessionStorage),
  }),
);

const boxOf = (message: Send) => (message.create ? NEW_SESSION : message.session);

export const useUnsent = (box: string) =>
  useOutbox((outbox) => outbox.unsent).filter((message) => boxOf(message) === box);

/** The server answers a slash command only once it has run. */
export const isCommand = ({ text }: Pick<Send, "text">) => text.startsWith("/");

export function editDraft(box: string, edit: (draft: Draft) => Partial<Draft>) {
  useOutbox.setState(({ drafts }) => {
    const draft = drafts[box] ?? BLANK;
    return { drafts: { ...drafts, [box]: { ...draft, ...edit(draft) } } };
  });
}

/** Puts a message back in its box, before whatever has been typed there since. */
export function restore(box: string, text: string, images: Attachment[] = []) {
  editDraft(box, (draft) => ({
    text: [text, draft.text].filter(Boolean).join("\n"),
    images: [...images, ...draft.images],
  }));
}

function nextChance() {
  return new Promise<void>((resolve) => {
    const now = () => {
      stop();
      resolve();
    };
    const stop = onLink(now);
    setTimeout(now, RETRY_MS);
  });
}

export async function untilAnswered<Answer>(ask: () => Promise<Answer>): Promise<Answer> {
  try {
    return await ask();
  } catch (error) {
    if (error instanceof Unreachable) return nextChance().then(() => untilAnswered(ask));
    throw error;
  }
}

async function deliver(message: Send): Promise<boolean> {
  try {
    const sent = await untilAnswered(() => call("session/send", message));
    // What a command had no use for goes back into the box.
    if (sent !== "taken") restore(message.session, sent === "failed" ? message.text : "", message.images);
    return true;
  } catch (error) {
    reportFailure(error);
    restore(boxOf(message), message.text, message.images);
    return false;
  }
}

/** The last delivery to each session. The next waits for it, so that messages arrive in order. */
const lines = new Map<string, Promise<boolean>>();

function enqueue(message: Send) {
  const delivery = Promise.resolve(lines.get(message.session))
    .then(() => deliver(message))
    .finally(() =>
      useOutbox.setState(({ unsent }) => ({ unsent: unsent.filter(({ id }) => id !== message.id) })),
    );
  lines.set(message.session, delivery);
  return delivery;
}

/** Resolves once the server has taken the message, or has refused it. */
export function send(content: Omit<Send, "id">) {
  const message = { ...content, id: nanoid() };
  // It is sent before it is stored, so that it goes even if it is too long for the browser to keep.
  const delivery = enqueue(message);
  useOutbox.setState(({ unsent }) => ({ unsent: [...unsent, message] }));
  return delivery;
}

for (const message of useOutbox.getState().unsent) void enqueue(message);
