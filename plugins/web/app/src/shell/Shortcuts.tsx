// The keys that work on every screen, and the list of all keys.
import { Fragment } from "react";
import { useHotkeys } from "react-hotkeys-hook";
import { navigate } from "wouter/use-browser-location";
import { t } from "../i18n";
import { Palette } from "../sessions/Palette";
import { Dialog } from "../ui/Dialog";
import { closeDialog, openDialog } from "./overlay";
import { prefer, usePreferences } from "./preferences";

const APPLE = /Mac|iPhone|iPad/.test(navigator.userAgent);
export const MODIFIER = APPLE ? "⌘" : "Ctrl";
/** This key is held with a digit or with B. A Mac uses Ctrl, as Option and a digit types a sign there. */
export const ANSWER_KEY = APPLE ? "Ctrl" : "Alt";

export const EVEN_WHILE_TYPING = { enableOnFormTags: true, preventDefault: true };
/** With these options a sign counts, whichever keys make it on the user's keyboard. */
export const AS_TYPED = { useKey: true, ignoreModifiers: true, preventDefault: true };

export function ShortcutList() {
  const keys = [
    [`${MODIFIER} K`, t("Search")],
    [`${MODIFIER} Shift O`, t("New session")],
    [`${MODIFIER} B`, t("Show or hide the sidebar")],
    [`${MODIFIER} .`, t("Switch between chat and trajectory")],
    ["Enter", t("Send")],
    ["Shift Enter", t("New line")],
    [`${MODIFIER} Enter`, t("While a turn runs: steer instead of queue, or the reverse")],
    ["Esc", t("Stop, or close the details")],
    ["Esc Esc", t("Take the files and the conversation back to before a message")],
    [`${ANSWER_KEY} B`, t("Send to the background")],
    [`${ANSWER_KEY} 1…9`, t("Answer an approval or a question")],
    ["/", t("Go to the message box, or search the trajectory")],
    ["↑ ↓ Home End", t("Move through events, plugins and sessions")],
    ["+ − 0 ← →", t("Zoom, reset and pan the timeline")],
    ["?", t("Keyboard shortcuts")],
  ];
  return (
    <dl className="facts shortcuts">
      {keys.map(([key, meaning]) => (
        <Fragment key={key}>
          <dt>
            <kbd>{key}</kbd>
          </dt>
          <dd>{meaning}</dd>
        </Fragment>
      ))}
    </dl>
  );
}

export function useShortcuts() {
  useHotkeys("mod+k", () => openDialog(<Palette />), EVEN_WHILE_TYPING);
  useHotkeys("mod+shift+o", () => navigate("/"), EVEN_WHILE_TYPING);
  useHotkeys("mod+b", () => prefer({ sidebar: !usePreferences.getState().sidebar }), EVEN_WHILE_TYPING);
  useHotkeys(
    "?",
    () =>
      openDialog(
        <Dialog title={t("Keyboard shortcuts")} onClose={closeDialog}>
          <ShortcutList />
        </Dialog>,
      ),
    AS_TYPED,
  );
}
