// The keys that work on every screen, and the list of all keys.
import { Fragment } from "react";
import { useHotkeys } from "react-hotkeys-hook";
import { navigate } from "wouter/use-browser-location";
import { t } from "../i18n";
import { Palette } from "../sessions/Palette";
import { Dialog } from "../ui/Dialog";
import { closeDialog, openDialog } from "./overlay";
import { prefer, usePreferences } from "./preferences";

export const MODIFIER = /Mac|iPhone|iPad/.test(navigator.userAgent) ? "⌘" : "Ctrl";

export const EVEN_WHILE_TYPING = { enableOnFormTags: true, preventDefault: true };

export function ShortcutList() {
  const keys = [
    [`${MODIFIER} K`, t("Search")],
    [`${MODIFIER} Shift O`, t("New session")],
    [`${MODIFIER} B`, t("Show or hide the sidebar")],
    [`${MODIFIER} .`, t("Switch between chat and trajectory")],
    ["Enter", t("Send")],
    ["Shift Enter", t("New line")],
    [`${MODIFIER} Enter`, t("While a turn runs: steer instead of queue, or the reverse")],
    ["Esc", t("Stop")],
    ["Alt 1…9", t("Answer an approval or a question")],
    ["/", t("Go to the message box, or search the trajectory")],
    ["↑ ↓ Home End", t("Move through events")],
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
  useHotkeys("shift+slash", () =>
    openDialog(
      <Dialog title={t("Keyboard shortcuts")} onClose={closeDialog}>
        <ShortcutList />
      </Dialog>,
    ),
  );
}
