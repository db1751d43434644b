// Picks one of a provider's models, which is tested before it is used.
import { useMutation } from "@tanstack/react-query";
import { useId, useRef, useState } from "react";
import { call, refetch } from "../api/calls";
import { t } from "../i18n";
import { duration } from "../i18n/figures";
import { Button } from "../ui/Button";
import { Field, Form } from "../ui/fields";
import { Failure } from "../ui/notices";
import { announce } from "../ui/toasts";
import { isLocal } from "./providers";
import { judge } from "./verdicts";

/** A server that lists more is a router, whose models would drown the picker. */
const MOST_KEPT_MODELS = 40;

/** Names these models in the provider's settings, so that every picker offers them from now on. */
async function keepModels(name: string, ids: string[]) {
  const [{ defaults }, providers] = await Promise.all([call("home/get", {}), call("model/providers", {})]);
  const known = providers.find((provider) => provider.name === name)?.models.map(({ id }) => id) ?? [];
  const added = [...new Set(ids)].filter((id) => !known.includes(id)).map((id) => ({ id }));
  const { models = [] } = (defaults.providers[name] ?? {}) as { models?: unknown[] };
  if (added.length > 0)
    await call("settings/set", { provider: { name, change: { models: [...models, ...added] } } });
}

export function ChooseModel({
  provider,
  models,
  onDone,
}: {
  provider: string;
  models: string[];
  onDone: () => void;
}) {
  const [typed, setTyped] = useState<string>();
  const id = typed ?? models[0] ?? "";
  const listId = useId();
  const test = useRef<AbortController>(undefined);
  const use = useMutation({
    mutationFn: async () => {
      const model = `${provider}/${id.trim()}`;
      const { signal } = (test.current = new AbortController());
      const { durationMs } = await call("model/test", { model }, signal).catch((error) => {
        if (!signal.aborted) judge(provider, "fails");
        throw error;
      });
      judge(provider, "works");
      const keepsAll = isLocal({ name: provider }) && models.length <= MOST_KEPT_MODELS;
      await keepModels(provider, [...(keepsAll ? models : []), id.trim()]);
      await call("settings/set", { model: { model } });
      announce(
        t("{{model}} answered in {{time}}. New sessions will use it.", { model, time: duration(durationMs) }),
      );
      refetch("home/get", "model/providers");
      onDone();
    },
  });
  const cancel = () => {
    test.current?.abort();
    use.reset();
  };
  const matching = models.includes(id)
    ? models
    : models.filter((model) => model.toLowerCase().includes(id.toLowerCase()));
  return (
    <Form className="stack choose-model" onSubmit={() => use.mutate()}>
      <Field label={t("Model")}>
        <input
          className="input mono"
          required
          spellCheck={false}
          value={id}
          onChange={(event) => setTyped(event.target.value)}
        />
      </Field>
      {matching.length > 0 && (
        <div className="card offered" role="radiogroup" aria-label={t("Models")}>
          {matching.map((model) => (
            <label key={model} className="option mono">
              <input type="radio" name={listId} checked={model === id} onChange={() => setTyped(model)} />{" "}
              {model}
            </label>
          ))}
        </div>
      )}
      <Failure error={use.error} />
      <div className="row">
        <Button type="submit" kind="primary" busy={use.isPending}>
          {t("Test and use")}
        </Button>
        {use.isPending && <Button onClick={cancel}>{t("Cancel")}</Button>}
        <span className="faint">{t("Sends one short request.")}</span>
      </div>
    </Form>
  );
}
