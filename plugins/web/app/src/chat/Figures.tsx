// Context, tokens, cache rate, cost and budget, always in view under the message box.
import { Folder, Wallet } from "lucide-react";
import { useState } from "react";
import { useAction } from "../api/calls";
import type { ChatStatus, Limits, SessionView } from "../api/types";
import { t } from "../i18n";
import {
  cost,
  dollars,
  duration,
  isNothing,
  percent,
  promptTokens,
  short,
  tokensAndCost,
  whole,
} from "../i18n/figures";
import { folderName } from "../shell/routes";
import { Dialog } from "../ui/Dialog";
import { Field } from "../ui/fields";

/** `unit` is what 1 in the form stands for. */
const accounts = ({ spent }: ChatStatus) =>
  [
    { limit: "maxCost", label: t("US dollars"), spent: spent.cost, show: dollars, unit: 1 },
    { limit: "maxTokens", label: t("Tokens"), spent: spent.tokens, show: short, unit: 1 },
    { limit: "maxSteps", label: t("Steps"), spent: spent.steps, show: whole, unit: 1 },
    { limit: "maxTimeMs", label: t("Minutes"), spent: spent.time_ms, show: duration, unit: 60_000 },
  ] as const;

/** Says which sessions the tokens and the cost cover. */
export const coverage = ({ subagentSpend, inheritedSpend }: ChatStatus) =>
  [
    t("This session and its subagents"),
    !isNothing(subagentSpend) && t("Of that, subagents: {{spend}}", { spend: tokensAndCost(subagentSpend) }),
    !isNothing(inheritedSpend) &&
      t("Not counted, from before the fork: {{spend}}", { spend: tokensAndCost(inheritedSpend) }),
  ]
    .filter(Boolean)
    .join("\n");

function Gauge({ label, used, most }: { label: string; used: number; most: number }) {
  return (
    <meter aria-label={label} value={used} max={most} data-tone={used > most * 0.8 ? "warn" : "accent"} />
  );
}

function BudgetDialog({
  session,
  chat,
  onClose,
}: {
  session: string;
  chat: ChatStatus;
  onClose: () => void;
}) {
  const [limits, setLimits] = useState<Limits>({});
  const save = useAction("session/configure", onClose);
  return (
    <Dialog
      title={t("Budget")}
      onClose={onClose}
      action={{ label: t("Save"), run: () => save.mutate({ session, options: { limits } }) }}
      progress={save}
    >
      <p>{t("The most that this session and its subagents may spend in all. At a limit, they stop.")}</p>
      <div className="budget">
        {accounts(chat).map(({ limit, label, spent, show, unit }) => (
          <Field
            key={limit}
            label={label}
            hint={
              limit === "maxTimeMs" && chat.limits[limit] == null
                ? t("Counted from when it is set")
                : t("{{amount}} so far", { amount: show(spent) })
            }
          >
            <input
              className="input"
              type="number"
              min={0}
              step={limit === "maxCost" ? "any" : 1}
              placeholder={t("No limit")}
              // A limit can be changed, but not taken away.
              required={chat.limits[limit] != null}
              defaultValue={chat.limits[limit] == null ? "" : chat.limits[limit] / unit}
              onChange={({ target }) =>
                setLimits({ ...limits, [limit]: target.value ? target.valueAsNumber * unit : undefined })
              }
            />
          </Field>
        ))}
      </div>
    </Dialog>
  );
}

export function Figures({
  session,
  view: { chat, workspace },
  writable,
}: {
  session: string;
  view: SessionView;
  writable: boolean;
}) {
  const [editing, setEditing] = useState(false);
  const { usage } = chat.spend;
  const limited = accounts(chat).flatMap(({ limit, ...account }) =>
    chat.limits[limit] == null ? [] : { ...account, most: chat.limits[limit] },
  );
  return (
    <>
      <span className="row grow wide-only" title={workspace}>
        <Folder /> <span className="clip">{folderName(workspace)}</span>
      </span>
      <span className="row">
        {t("Context")} <b>{short(chat.contextTokens)}</b>
        {chat.contextWindow != null && (
          <span className="row wide-only">
            / {short(chat.contextWindow)}
            <Gauge label={t("Context")} used={chat.contextTokens} most={chat.contextWindow} />
          </span>
        )}
      </span>
      <span className="row" title={`${t("Tokens read and written")}\n${coverage(chat)}`}>
        ↑ <b>{short(promptTokens(usage))}</b> ↓ <b>{short(usage.outputTokens)}</b>
      </span>
      {chat.cacheRate != null && (
        <span className="row">
          {t("Cache")} <b>{percent(chat.cacheRate)}</b>
        </span>
      )}
      {!isNothing(chat.spend) && chat.limits.maxCost == null && (
        <b title={coverage(chat)}>{cost(chat.spend)}</b>
      )}
      {!isNothing(chat.inheritedSpend) && (
        <span className="wide-only" title={coverage(chat)}>
          {t("since the fork")}
        </span>
      )}
      <button
        type="button"
        className="row"
        disabled={!writable}
        title={t("Budget")}
        onClick={() => setEditing(true)}
      >
        <Wallet />
        {limited.length === 0 && <span className="wide-only">{t("No limit")}</span>}
        {limited.map(({ label, spent, most, show }) => (
          <span key={label} className="row" title={label}>
            <b>{show(spent)}</b> / {show(most)} <Gauge label={label} used={spent} most={most} />
          </span>
        ))}
      </button>
      {editing && <BudgetDialog session={session} chat={chat} onClose={() => setEditing(false)} />}
    </>
  );
}
