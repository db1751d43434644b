// The start screen: pick a workspace and say what to do. Until a model is set up, the first run.
import "./session.css";
import { Folder, FolderPlus, ListChecks } from "lucide-react";
import { customAlphabet } from "nanoid";
import { useState } from "react";
import { navigate } from "wouter/use-browser-location";
import { act, refetch, useCall } from "../api/calls";
import { useServer } from "../api/socket";
import type { FolderTrust, Home, Options } from "../api/types";
import { Composer } from "../composer/Composer";
import { type Draft, NEW_SESSION, NOTHING_PICKED, send, useOutbox, useUnsent } from "../composer/outbox";
import { EffortPicker, ModelPicker, ModePicker, PermissionPicker, PresetPicker } from "../composer/pickers";
import { Unsent } from "../composer/Queue";
import { t } from "../i18n";
import { FirstRun } from "../models/FirstRun";
import { AddWorkspace } from "../sessions/FolderDialog";
import { folderOf } from "../sessions/lineage";
import { openDialog } from "../shell/overlay";
import { TopBar } from "../shell/Page";
import { prefer, usePreferences } from "../shell/preferences";
import { chatPath, folderName } from "../shell/routes";
import { Button } from "../ui/Button";
import { MenuItem, Picker } from "../ui/Menu";
import { Awaiting, Notice } from "../ui/notices";
import { WorktreePicker } from "./Worktree";

const newSessionId = customAlphabet("0123456789abcdef", 12);

function TrustQuestion({ folder, brings, changes }: FolderTrust) {
  const answer = (trusted: boolean) =>
    act("workspace/set-trust", { path: folder, trusted }, () => refetch("workspace/trust"));
  const buttons = (
    <>
      <Button onClick={() => answer(false)}>{t("Ignore them")}</Button>
      <Button kind="primary" onClick={() => answer(true)}>
        {t("Trust this folder")}
      </Button>
    </>
  );
  return (
    <Notice tone="warn" action={buttons}>
      {t("This folder brings settings that can run programs: {{files}}", { files: brings.join(", ") })}
      {changes && <pre className="plain">{changes}</pre>}
    </Notice>
  );
}

function Start({ home }: { home: Home }) {
  const sessions = useServer((server) => server.sessions) ?? [];
  const preferred = usePreferences((preferences) => preferences.workspace);
  const folders = [...new Set([home.cwd, ...home.workspaces, ...sessions.map(folderOf(sessions))])];
  const workspace = folders.find((folder) => folder === preferred) ?? home.cwd;
  const { options: chosen, plan } = useOutbox((outbox) => outbox.start);
  const choose = (change: Options) =>
    useOutbox.setState({ start: { plan, options: { ...chosen, ...change } } });
  const trust = useCall("workspace/trust", { path: workspace }).data;
  const undecided = trust && trust.trusted !== false && trust.brings.length > 0;
  const starting = useUnsent(NEW_SESSION).length > 0;
  const model = chosen.model ?? home.defaults.model;

  async function start({ text, images }: Draft) {
    const session = newSessionId();
    if (!(await send({ session, text, images, plan, create: { ...chosen, workspace } }))) return;
    useOutbox.setState({ start: NOTHING_PICKED });
    if (location.pathname === "/") navigate(chatPath(session));
  }

  return (
    <div className="start">
      <div className="stack">
        <h1>{t("What should we work on?")}</h1>
        <div className="row wrap where">
          <Picker
            label={t("Workspace")}
            icon={Folder}
            value={workspace}
            choices={folders.map((folder) => ({
              value: folder,
              label: folderName(folder, folders),
              detail: folder,
            }))}
            onPick={(workspace) => prefer({ workspace })}
          >
            <MenuItem icon={FolderPlus} onClick={() => openDialog(<AddWorkspace start={workspace} />)}>
              {t("Add a workspace")}
            </MenuItem>
          </Picker>
          <WorktreePicker value={chosen.worktree ?? false} onPick={(worktree) => choose({ worktree })} />
          <PresetPicker
            presets={home.presets}
            value={chosen.preset ?? home.defaults.preset}
            onPick={(preset) => choose({ preset })}
          />
        </div>
        {undecided && <TrustQuestion {...trust} />}
        <Unsent box={NEW_SESSION} />
        <Composer
          box={NEW_SESSION}
          workspace={workspace}
          placeholder={t("Describe a task. @ names a file, / runs a command")}
          disabled={undecided || starting}
          onSend={start}
        >
          <ModelPicker value={model} onPick={(model) => choose({ model, effort: null })} />
          <EffortPicker
            model={model}
            value={chosen.effort ?? (chosen.model ? null : home.defaults.effort)}
            onPick={(effort) => choose({ model, effort })}
          />
          <ModePicker
            planning={plan}
            onPick={(plan) => useOutbox.setState({ start: { options: chosen, plan } })}
          />
          <PermissionPicker
            value={chosen.permission ?? home.defaults.permission}
            onPick={(permission) => choose({ permission })}
            network={chosen.network ?? home.defaults.network}
            onNetwork={(network) => choose({ network })}
          />
        </Composer>
        <p className="row faint promise">
          <ListChecks />{" "}
          {t("Every step is recorded, so any run can be resumed, explained, rewound and forked.")}
        </p>
      </div>
    </div>
  );
}

export function NewSession() {
  const { data: home, error } = useCall("home/get", {});
  const [done, setDone] = useState(false);
  const [firstRun, setFirstRun] = useState(false);
  // Saving a key makes the server ready, but the first run goes on until a model is chosen.
  if (home && !home.ready && !firstRun) setFirstRun(true);
  return (
    <>
      <TopBar title={t("New session")} />
      {!home ? (
        <Awaiting error={error} />
      ) : firstRun && !done ? (
        <FirstRun onDone={() => setDone(true)} />
      ) : (
        <Start home={home} />
      )}
    </>
  );
}
