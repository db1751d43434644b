// Sets up one provider: its key or address, then one of its models.
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { act, call, refetch, useAction, useCall } from "../api/calls";
import type { Provider } from "../api/types";
import { t } from "../i18n";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Field, Form } from "../ui/fields";
import { Failure, Notice } from "../ui/notices";
import { announce } from "../ui/toasts";
import { ChooseModel } from "./ChooseModel";
import { brandOf, isLocal, isShipped } from "./providers";
import { judge } from "./verdicts";

/** Takes back all that the user has set for it. */
function Remove({ provider, onRemoved }: { provider: Provider; onRemoved: () => void }) {
  const isChanged = useCall("home/get", {}).data?.defaults.providers[provider.name] != null;
  const [confirming, setConfirming] = useState(false);
  const remove = useAction("model/remove", () => {
    setConfirming(false);
    judge(provider.name);
    refetch("home/get", "model/providers");
    onRemoved();
  });
  const label = isShipped(provider) ? t("Reset") : t("Remove");
  if (!isChanged) return null;
  return (
    <>
      <Button kind="quiet" onClick={() => setConfirming(true)}>
        {label}
      </Button>
      {confirming && (
        <Dialog
          title={`${label}: ${brandOf(provider)}`}
          onClose={() => setConfirming(false)}
          action={{ label, run: () => remove.mutate({ provider: provider.name }), danger: true }}
          progress={remove}
        >
          <p>
            {t("Your settings for it are deleted, and so is a key that you gave for an address of your own.")}
          </p>
        </Dialog>
      )}
    </>
  );
}

/** Without a provider, it adds a server that speaks OpenAI's protocol. */
export function Connect({
  provider,
  onDone,
  onRemoved,
}: {
  provider?: Provider;
  onDone: () => void;
  onRemoved: () => void;
}) {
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
      judge(name);
      refetch("model/providers");
      // Some providers list no models, and one can still be named.
      return call("model/discover", { provider: name }).then(
        (found) => ({
          models: [...new Set([...known, ...found.map((model) => model.id)])],
          problem: undefined,
        }),
        (error: Error) => {
          judge(name, "fails");
          return { models: known, problem: error.message };
        },
      );
    },
  });
  const lacking = provider?.missing.filter((variable) => variable !== provider.keyName) ?? [];
  const forgetKey = () =>
    act("model/connect", { provider: name, key: "" }, () => {
      judge(name);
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
          {provider && <Remove provider={provider} onRemoved={onRemoved} />}
        </div>
        {connect.data?.problem && <Notice tone="warn">{connect.data.problem}</Notice>}
      </Form>
      {connect.data && <ChooseModel provider={name} models={connect.data.models} onDone={onDone} />}
    </div>
  );
}
