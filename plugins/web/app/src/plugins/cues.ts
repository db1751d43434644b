// What a plugin asks of the page, and the keys that the page passes to its panels.
import type { KeyboardEvent } from "react";
import { flushSync } from "react-dom";
import { navigate } from "wouter/use-browser-location";
import { call } from "../api/calls";
import type { Cue } from "../api/types";
import { editDraft, NEW_SESSION, restore } from "../composer/outbox";
import { reportFailure } from "../ui/toasts";
import { redraw } from "./drawings";

const NAMES: Record<string, string> = {
  ArrowUp: "up",
  ArrowDown: "down",
  ArrowLeft: "left",
  ArrowRight: "right",
  Enter: "enter",
  Backspace: "backspace",
};
/** Keys that a slow plugin has not taken beyond this many are dropped. */
const WAITING_KEYS = 64;

const editor = () => document.querySelector<HTMLTextAreaElement>(".composer textarea");

/** A panel may be drawn only after the cue to focus it has come. */
let awaited: string | undefined;

export function focusIfAwaited(panel: string, element: HTMLElement | null) {
  if (!element || awaited !== panel) return;
  awaited = undefined;
  element.closest("details")?.setAttribute("open", "");
  element.focus();
}

export function obey(session: string, cue: Cue) {
  switch (cue.type) {
    case "draft":
      return restore(session, cue.text);
    case "focus":
      awaited = cue.panel;
      return focusIfAwaited(cue.panel, document.getElementById(`keys-${cue.panel}`));
    case "new-session":
      restore(NEW_SESSION, cue.text);
      return navigate("/");
    case "quit":
      return navigate("/");
  }
}

async function pass(session: string, panel: string, key: string) {
  const field = editor();
  const text = field?.value ?? "";
  const draft = { text, cursor: Array.from(text.slice(0, field?.selectionStart)).length };
  const [reaction] = await call("session/gesture", { session, gesture: { type: "key", panel, key, draft } });
  redraw();
  const edited = reaction?.draft;
  // What the user has typed since leaving the panel is not written over.
  if (edited && field?.value === text) {
    flushSync(() => editDraft(session, () => ({ text: edited.text })));
    const caret = Array.from(edited.text).slice(0, edited.cursor).join("").length;
    field.setSelectionRange(caret, caret);
  }
  if (key !== "escape" && (reaction?.close ?? true)) field?.focus();
}

let passing = Promise.resolve();
let waiting = 0;

/** Each key waits for the one before it, so that it sees the draft as that one left it. */
export function passKey(session: string, panel: string, key: string) {
  if (waiting >= WAITING_KEYS) return;
  waiting++;
  passing = passing
    .then(() => pass(session, panel, key))
    .catch(reportFailure)
    .then(() => void waiting--);
}

export function takeKey(session: string, panel: string, event: KeyboardEvent<HTMLElement>) {
  const { key, ctrlKey, metaKey, altKey, currentTarget } = event;
  const leaves = key === "Escape" || (ctrlKey && key === "c");
  const name = NAMES[key] ?? (Array.from(key).length === 1 ? key : undefined);
  if (!leaves && (name === undefined || ctrlKey || metaKey || altKey)) return;
  event.preventDefault();
  event.stopPropagation();
  if (leaves) {
    currentTarget.blur();
    editor()?.focus();
  } else if (name) passKey(session, panel, name);
}
