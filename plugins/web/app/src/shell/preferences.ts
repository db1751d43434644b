// What this browser remembers of the user's choices.
import { create } from "zustand";
import { persist } from "zustand/middleware";

type Theme = "system" | "light" | "dark";
type Language = "en" | "zh";

interface Preferences {
  theme: Theme;
  language: Language;
  /** What Enter does while a turn runs. With Ctrl or ⌘ it does the other. */
  busyEnter: "queue" | "steer";
  sidebar: boolean;
  /** Whether the desktop is told when a session needs the user or has finished. */
  notifies: boolean;
  /** The folder in which a session was last started. */
  workspace?: string;
}

export const usePreferences = create<Preferences>()(
  persist(
    (): Preferences => ({
      theme: "system",
      language: navigator.language.startsWith("zh") ? "zh" : "en",
      busyEnter: "queue",
      sidebar: true,
      notifies: false,
    }),
    { name: "dsh.preferences" },
  ),
);

/** All tabs share the one stored copy, so each reads it before it writes. */
export function prefer(change: Partial<Preferences>) {
  void usePreferences.persist?.rehydrate();
  usePreferences.setState(change);
}

addEventListener("storage", () => void usePreferences.persist?.rehydrate());

function applyToPage({ theme, language }: Preferences) {
  document.documentElement.dataset.theme = theme;
  document.documentElement.lang = language === "zh" ? "zh-CN" : "en";
}
applyToPage(usePreferences.getState());
usePreferences.subscribe(applyToPage);
