// A row's state, and the switch that changes it.
import { refetch, useAction } from "../api/calls";
import type { RowInfo } from "../api/types";
import { t } from "../i18n";
import { Switch } from "../ui/fields";
import { reportFailure } from "../ui/toasts";
import { mayKillJobs } from "../work/jobs";

export const stateTones = { running: "good", waiting: "warn", failed: "bad", unloaded: "neutral" } as const;

export const stateName = ({ state }: RowInfo) =>
  ({ running: t("Running"), waiting: t("Waiting"), failed: t("Failed"), unloaded: t("Off") })[state];

export const rowPath = (id: string) => `/plugins/${encodeURIComponent(id)}`;

export function RowSwitch({ row, tabIndex }: { row: RowInfo; tabIndex: number }) {
  const enable = useAction("plugin/enable", () => refetch("plugin/list"));
  return (
    <Switch
      label={row.id}
      tabIndex={tabIndex}
      checked={enable.isPending ? enable.variables.enabled : row.enabled}
      disabled={row.essential}
      onCheckedChange={async (enabled) => {
        if (enabled || (await mayKillJobs({})))
          enable.mutate({ row: row.id, enabled }, { onError: reportFailure });
      }}
    />
  );
}
