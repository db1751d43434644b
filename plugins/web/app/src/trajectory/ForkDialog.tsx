// Starts a new session from an event of another.
import { useState } from "react";
import { navigate } from "wouter/use-browser-location";
import { useAction, useCall } from "../api/calls";
import { useListing } from "../api/socket";
import type { EventRef, Forked } from "../api/types";
import { ModelPicker } from "../composer/pickers";
import { t } from "../i18n";
import { forBrowser } from "../i18n/advice";
import { LeavingWarnings } from "../plugins/Panels";
import { closeDialog } from "../shell/overlay";
import { chatPath, rootOf } from "../shell/routes";
import { Dialog } from "../ui/Dialog";
import { Field } from "../ui/fields";
import { announce } from "../ui/toasts";

export function openFork({ id, notes }: Forked) {
  closeDialog();
  navigate(chatPath(id));
  if (notes.length > 0) announce(forBrowser(notes.join("\n")), { lasting: true });
}

/** A bare name means a folder beside the workspace. */
function placed(typed: string, workspace: string) {
  if (!typed || /^[/~]/.test(typed)) return typed;
  return workspace.replace(/[^/]+\/*$/, "") + typed.replace(/^\.\.?\//, "");
}

export function ForkDialog({ session, seq }: EventRef) {
  const [model, setModel] = useState<string>();
  const [into, setInto] = useState("");
  const own = useListing(session)?.model;
  const isSubagent = rootOf(session) !== session;
  const usual = useCall("home/get", {}).data?.defaults.model;
  const folder = placed(into.trim(), useListing(rootOf(session))?.cwd ?? "");
  const fork = useAction("session/fork", openFork);
  const run = () => fork.mutate({ session, seq, options: { model }, into: folder || null });
  return (
    <Dialog
      title={t("Fork at #{{seq}}", { seq })}
      onClose={closeDialog}
      action={{ label: t("Fork"), run }}
      progress={fork}
    >
      <p>{t("A new session starts with everything up to this event. This one stays as it is.")}</p>
      {isSubagent && <p>{t("It is a copy of the whole tree: the main session and all its subagents.")}</p>}
      <LeavingWarnings session={rootOf(session)} how="fork" />
      <Field
        label={t("New folder for the files (optional)")}
        hint={t(
          "It gets the files as they were at this event. Without it, the fork works on the workspace as it is now.",
        )}
      >
        <input
          className="input mono"
          value={into}
          spellCheck={false}
          onChange={(event) => setInto(event.target.value)}
        />
      </Field>
      {folder && <output className="mono plain">{folder}</output>}
      {!isSubagent && (
        <div className="row">
          <b className="grow">{t("Model")}</b>
          <ModelPicker value={model ?? own ?? usual ?? ""} onPick={setModel} />
        </div>
      )}
    </Dialog>
  );
}
