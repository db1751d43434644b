// A command acts as soon as the server has it. So one that is queued waits here for the turn to end,
// and so does whatever is queued after it.
import { nanoid } from "nanoid";
import { call } from "../api/calls";
import type { Send } from "../api/types";
import { reportFailure } from "../ui/toasts";
import { type Draft, isCommand, restore, send, untilAnswered, useOutbox } from "./outbox";

const heldFor = (session: string) => useOutbox.getState().held.filter((held) => held.session === session);

export const useHeld = (session: string) =>
  useOutbox((outbox) => outbox.held).filter((held) => held.session === session);

export function unhold({ id }: Send) {
  useOutbox.setState(({ held }) => ({ held: held.filter((other) => other.id !== id) }));
}

export function giveBack(message: Send) {
  unhold(message);
  restore(message.session, message.text, message.images);
}

const releasing = new Set<string>();

async function release(session: string) {
  if (releasing.has(session)) return;
  releasing.add(session);
  for (let first; (first = heldFor(session)[0]);) {
    const mayGo =
      !isCommand(first) ||
      (await untilAnswered(() => call("session/wait", { session })).catch(reportFailure));
    // After a stop or a failure, nothing starts unasked.
    if (!mayGo) heldFor(session).reverse().forEach(giveBack);
    if (heldFor(session)[0]?.id !== first.id) continue;
    unhold(first);
    await send(first);
  }
  releasing.delete(session);
}

/** Takes a message that is to wait for the running turn. */
export function queue(session: string, draft: Draft) {
  if (!isCommand(draft) && heldFor(session).length === 0) return void send({ session, ...draft });
  useOutbox.setState(({ held }) => ({ held: [...held, { session, ...draft, id: nanoid() }] }));
  void release(session);
}

for (const { session } of useOutbox.getState().held) void release(session);
