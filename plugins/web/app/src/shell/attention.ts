// Tells a user who is looking elsewhere that a session needs them or has finished.
import { navigate } from "wouter/use-browser-location";
import { create } from "zustand";
import { useServer } from "../api/socket";
import { t } from "../i18n";
import { isBusy } from "../sessions/StatusMark";
import { reportFailure } from "../ui/toasts";
import { prefer, usePreferences } from "./preferences";
import { chatPath } from "./routes";

/** Whether a session has finished since the user last looked. The tab's title shows it. */
export const useFinished = create(() => false);

export const canNotify = () => "Notification" in window;

export async function wantNotifications(wanted: boolean) {
  const notifies = wanted && (await Notification.requestPermission()) === "granted";
  if (wanted && !notifies) reportFailure(t("The browser does not let this page show notifications."));
  prefer({ notifies });
}

function notify(session: string, title: string, body: string) {
  if (!usePreferences.getState().notifies || !canNotify()) return;
  try {
    // With one tag, the notifications of several tabs count as one.
    new Notification(title || t("Untitled"), { body, tag: session }).addEventListener("click", () => {
      window.focus();
      navigate(chatPath(session));
    });
  } catch {
    // A phone lets only a service worker notify. The title still tells.
  }
}

export function watchForNews() {
  addEventListener("focus", () => useFinished.setState(false, true));
  useServer.subscribe(({ sessions = [] }, before) => {
    if (sessions === before.sessions || document.hasFocus()) return;
    const earlier = new Map(before.sessions?.map(({ id, status }) => [id, status]));
    for (const { id, title, status } of sessions) {
      if (!before.sessions || status === earlier.get(id)) continue;
      if (status === "waiting") notify(id, title, t("Needs you"));
      if (isBusy(status) || !isBusy(earlier.get(id))) continue;
      useFinished.setState(true, true);
      notify(id, title, status === "idle" ? t("Finished") : t("Interrupted"));
    }
  });
}
