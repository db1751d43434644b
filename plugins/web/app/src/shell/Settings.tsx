// The settings screen: this browser's preferences, and the defaults of new sessions.
import type { ReactNode } from "react";
import { act, useCall } from "../api/calls";
import type { Setting } from "../api/types";
import { PermissionPicker, PresetPicker } from "../composer/pickers";
import { t } from "../i18n";
import { Segments, Switch } from "../ui/fields";
import { canNotify, wantNotifications } from "./attention";
import { LanguageChoice } from "./LanguageChoice";
import { Page } from "./Page";
import { prefer, usePreferences } from "./preferences";
import { ShortcutList } from "./Shortcuts";

function Line({ label, hint, children }: { label: string; hint?: string; children: ReactNode }) {
  return (
    <div className="row wrap setting">
      <div className="grow">
        {label}
        {hint && <p className="faint">{hint}</p>}
      </div>
      {children}
    </div>
  );
}

const set = (setting: Setting) => act("settings/set", setting);

export function Settings() {
  const { theme, busyEnter, notifies } = usePreferences();
  const home = useCall("home/get", {}).data;
  return (
    <Page title={t("Settings")}>
      <h2>{t("This browser")}</h2>
      <div className="card list">
        <Line label={t("Theme")}>
          <Segments
            label={t("Theme")}
            value={theme}
            choices={[
              ["system", t("System")],
              ["light", t("Light")],
              ["dark", t("Dark")],
            ]}
            onPick={(theme) => prefer({ theme })}
          />
        </Line>
        <Line label={t("Language")}>
          <LanguageChoice />
        </Line>
        <Line
          label={t("Enter while a turn runs")}
          hint={t("A queued message waits for the turn to end. Steering joins its next step.")}
        >
          <Segments
            label={t("Enter while a turn runs")}
            value={busyEnter}
            choices={[
              ["queue", t("Queue")],
              ["steer", t("Steer")],
            ]}
            onPick={(busyEnter) => prefer({ busyEnter })}
          />
        </Line>
        <Line
          label={t("Notifications")}
          hint={t("When a session needs you or finishes while you look elsewhere.")}
        >
          <Switch
            label={t("Notifications")}
            checked={notifies}
            disabled={!canNotify()}
            onCheckedChange={wantNotifications}
          />
        </Line>
      </div>
      {home && (
        <>
          <h2>{t("New sessions")}</h2>
          <div className="card list">
            <Line label={t("Permission")} hint={t("What commands and file tools may change without asking.")}>
              <PermissionPicker
                value={home.defaults.permission}
                onPick={(permission) => set({ permission })}
              />
            </Line>
            <Line label={t("Network")} hint={t("Whether commands may use the network without asking.")}>
              <Switch
                label={t("Network")}
                checked={home.defaults.network}
                onCheckedChange={(network) => set({ network })}
              />
            </Line>
            <Line label={t("Preset")} hint={t("The prompt and the tools that a session starts with.")}>
              <PresetPicker
                presets={home.presets}
                value={home.defaults.preset}
                onPick={(preset) => set({ preset })}
              />
            </Line>
          </div>
        </>
      )}
      <h2>{t("Keyboard shortcuts")}</h2>
      <div className="card list">
        <ShortcutList />
      </div>
      <p className="faint">dsh {home?.version}</p>
    </Page>
  );
}
