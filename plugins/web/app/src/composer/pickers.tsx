// The choices that shape a run: model, effort, mode, permission and preset.
import {
  Cpu,
  Gauge,
  Globe,
  GlobeLock,
  Hammer,
  Layers,
  Map,
  Settings2,
  Shield,
  ShieldOff,
} from "lucide-react";
import { useState } from "react";
import { navigate } from "wouter/use-browser-location";
import { useCall } from "../api/calls";
import type { PresetInfo, SandboxMode } from "../api/types";
import { t, term } from "../i18n";
import { Dialog } from "../ui/Dialog";
import { MenuItem, Picker } from "../ui/Menu";

function useModels() {
  const providers = useCall("model/providers", {}).data ?? [];
  return providers
    .filter(({ missing }) => missing.length === 0)
    .flatMap(({ name, models }) => models.map((model) => ({ ...model, name: `${name}/${model.id}` })));
}

export function ModelPicker({ value, onPick }: { value: string; onPick: (model: string) => void }) {
  const preferred = useCall("home/get", {}).data?.defaults.model;
  const names = new Set([value, preferred ?? value, ...useModels().map((model) => model.name)]);
  const choices = [...names].map((name) => ({
    value: name,
    label: name.slice(name.indexOf("/") + 1),
    detail: name.split("/")[0],
  }));
  return (
    <Picker label={t("Model")} icon={Cpu} value={value} choices={choices} onPick={onPick}>
      <MenuItem icon={Settings2} onClick={() => navigate("/models")}>
        {t("Set up models")}
      </MenuItem>
    </Picker>
  );
}

export function EffortPicker({
  model,
  value,
  onPick,
}: {
  model: string;
  value?: string | null;
  onPick: (effort: string) => void;
}) {
  const efforts = useModels().find(({ name }) => name === model)?.reasoningEfforts ?? [];
  if (efforts.length === 0) return null;
  return (
    <Picker
      label={t("Effort")}
      icon={Gauge}
      value={value ?? ""}
      choices={efforts.map((effort) => ({ value: effort, label: term(effort) }))}
      onPick={onPick}
    />
  );
}

export function ModePicker({ planning, onPick }: { planning: boolean; onPick: (planning: boolean) => void }) {
  const choices = [
    { value: "act", label: t("Act"), detail: t("Gets on with the task.") },
    { value: "plan", label: t("Plan"), detail: t("Changes nothing until you approve a plan.") },
  ];
  return (
    <Picker
      label={t("Mode")}
      icon={planning ? Map : Hammer}
      tone={planning ? "accent" : undefined}
      value={planning ? "plan" : "act"}
      choices={choices}
      onPick={(mode) => onPick(mode === "plan")}
    />
  );
}

interface PermissionProps {
  value: SandboxMode;
  onPick: (mode: SandboxMode) => void;
  network?: boolean;
  onNetwork?: (allowed: boolean) => void;
}

export function PermissionPicker({ value, onPick, network, onNetwork }: PermissionProps) {
  const [confirming, setConfirming] = useState(false);
  const full = value === "danger-full-access";
  const choices = [
    { value: "read-only", label: t("Read only"), detail: t("Asks before it changes any file.") },
    {
      value: "workspace-write",
      label: t("Workspace"),
      detail: t("Changes files in the workspace, and asks for anything more."),
    },
    { value: "danger-full-access", label: t("Full access"), detail: t("No sandbox, and no questions.") },
  ];
  const confirm = () => {
    setConfirming(false);
    onPick("danger-full-access");
  };
  return (
    <>
      <Picker
        label={t("Permission")}
        icon={full ? ShieldOff : network ? Globe : Shield}
        tone={full ? "warn" : undefined}
        value={value}
        choices={choices}
        onPick={(mode) => (mode === "danger-full-access" ? setConfirming(true) : onPick(mode as SandboxMode))}
      >
        {onNetwork && !full && (
          <MenuItem icon={network ? GlobeLock : Globe} onClick={() => onNetwork(!network)}>
            {network ? t("Block the network") : t("Allow the network")}
          </MenuItem>
        )}
      </Picker>
      {confirming && (
        <Dialog
          title={t("Give full access?")}
          onClose={() => setConfirming(false)}
          action={{ label: t("Give full access"), run: confirm, danger: true }}
        >
          <p>
            {t(
              "Commands will run as you, outside the sandbox. They can read your credentials, change any of your files and use the network.",
            )}
          </p>
        </Dialog>
      )}
    </>
  );
}

export function PresetPicker({
  presets,
  value,
  onPick,
}: {
  presets: PresetInfo[];
  value: string;
  onPick: (preset: string) => void;
}) {
  const choices = presets.map(({ name, description, problem }) => ({
    value: name,
    label: name,
    detail: problem ?? term(description),
  }));
  return <Picker label={t("Preset")} icon={Layers} value={value} choices={choices} onPick={onPick} />;
}
