// Sets up one provider: its key or address, then one of its models, which is tested before it is used.
import { useMutation } from "@tanstack/react-query";
import { useId, useState } from "react";
import { act, call, refetch } from "../api/calls";
import type { Provider } from "../api/types";
import { t } from "../i18n";
import { duration } from "../i18n/figures";
import { Button } from "../ui/Button";
import { Field, Form } from "../ui/fields";
import { Failure, Notice } from "../ui/notices";
import { announce } from "../ui/toasts";
import { isLocal } from "./providers";

function ChooseModel({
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
  const use = useMutation({
    mutationFn: async () => {
      const model = `${provider}/${id.trim()}`;
      const { durationMs } = await call("model/test", { model });
      await call("settings/set", { model: { model } });
      announce(
        t("{{model}} answered in {{time}}. New sessions will use it.", { model, time: duration(durationMs) }),
      );
      refetch("home/get");
      onDone();
    },
  });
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
        <span className="faint">{t("Sends one short request.")}</span>
      </div>
    </Form>
  );
}

/** Without a provider, it adds a server that speaks OpenAI's protocol. */
export function Connect({ provider, onDone }: { provider?: Provider; onDone: () => void }) {
  const [name, setName] = useState(provider?.name ?? "");
  const [key, setKey] = useState("");
  const [address, setAddress] = useState<string>();
  const [added, setAdded] = useState<string>();
  const needsKey = provider?.keyName != null && provider.missing.includes(provider.keyName);
  const keyless = !provider || isLocal(provider);
  const known = provider?.models.map((model) => model.id) ?? [];
  const connect = useMutation({
    mutationFn: async () => {
      if (key.trim() || address)
        await call("model/connect", {
          provider: name,
          key: key.trim() || null,
          baseUrl: address?.trim() || null,
          isNew: !provider && name !== added,
        });
      if (address) setAdded(name);
      setKey("");
      refetch("model/providers");
      // Some providers list no models, and one can still be named.
      return call("model/discover", { provider: name }).then(
        (found) => ({
          models: [...new Set([...known, ...found.map((model) => model.id)])],
          problem: undefined,
        }),
        (error: Error) => ({ models: known, problem: error.message }),
      );
    },
  });
  const lacking = provider?.missing.filter((variable) => variable !== provider.keyName) ?? [];
  const forgetKey = () =>
    act("model/connect", { provider: name, key: "" }, () => {
      announce(t("No key is kept for it now."));
      refetch("model/providers");
    });
  return (
    <div className="stack">
      <Form className="stack" onSubmit={() => connect.mutate()}>
        {!provider && (
          <Field label={t("Name")}>
            <input
              className="input"
              required
              pattern="[a-z0-9\-]+"
              title={t("Small letters, digits and hyphens")}
              placeholder="my-server"
              value={name}
              onChange={(event) => setName(event.target.value)}
            />
          </Field>
        )}
        <Field
          label={keyless ? t("API key (optional)") : t("API key")}
          hint={t("It is kept on the machine that runs dsh, and never shown again.")}
        >
          <input
            className="input mono"
            type="password"
            autoComplete="off"
            required={needsKey}
            placeholder={needsKey || keyless ? "" : t("Leave empty to keep the present key")}
            value={key}
            onChange={(event) => setKey(event.target.value)}
          />
        </Field>
        <Field label={provider?.baseUrl ? t("Base URL (optional)") : t("Base URL")}>
          <input
            className="input mono"
            type="url"
            required={!provider}
            placeholder={provider?.baseUrl ?? "http://localhost:8000/v1"}
            value={address ?? ""}
            onChange={(event) => setAddress(event.target.value)}
          />
        </Field>
        {lacking.length > 0 && (
          <Notice tone="warn">
            {t("It also needs {{names}} in the environment of dsh web.", { names: lacking.join(", ") })}
          </Notice>
        )}
        <Failure error={connect.error} />
        <div className="row">
          <Button type="submit" kind={connect.data ? "plain" : "primary"} busy={connect.isPending}>
            {t("Connect")}
          </Button>
          {provider && !needsKey && (
            <Button kind="quiet" onClick={forgetKey}>
              {t("Forget the key")}
            </Button>
          )}
        </div>
        {connect.data?.problem && <Notice tone="warn">{connect.data.problem}</Notice>}
      </Form>
      {connect.data && <ChooseModel provider={name} models={connect.data.models} onDone={onDone} />}
    </div>
  );
}
