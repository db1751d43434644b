// The plugins that the user has installed, and the dialogs that add and remove one.
import { Plus, Trash2 } from "lucide-react";
import { useState } from "react";
import { refetch, useAction, useCall } from "../api/calls";
import type { PluginCard } from "../api/types";
import { t } from "../i18n";
import { closeDialog, openDialog } from "../shell/overlay";
import { Button, IconButton } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Field } from "../ui/fields";
import { Failure } from "../ui/notices";

function About({ card: { description, from, may } }: { card: PluginCard }) {
  return (
    <>
      {description && <p>{description}</p>}
      <p className="faint mono">{from}</p>
      <p>{may.length > 0 ? t("It may:") : t("It asks for no files, hosts, commands or keys.")}</p>
      <ul className="rights">
        {[...new Set(may)].map((right) => (
          <li key={right}>{right}</li>
        ))}
      </ul>
    </>
  );
}

function Offer({ card }: { card: PluginCard }) {
  const install = useAction("plugin/install", () => refetch("plugin/installed"));
  return (
    <section className="card offer stack" aria-label={card.name}>
      <h3>{card.name}</h3>
      <About card={card} />
      <Failure error={install.error} />
      <Button
        kind="primary"
        busy={install.isPending}
        disabled={install.isSuccess}
        onClick={() => install.mutate({ hash: card.hash })}
      >
        {install.isSuccess ? t("Installed") : t("Trust and install")}
      </Button>
    </section>
  );
}

function AddPlugin() {
  const [source, setSource] = useState("");
  const review = useAction("plugin/review");
  const lookUp = { label: t("Look it up"), run: () => review.mutate({ source }), disabled: !source.trim() };
  return (
    <Dialog
      wide
      title={t("Install a plugin")}
      onClose={closeDialog}
      action={review.data ? undefined : lookUp}
      progress={review}
    >
      <Field
        label={t("Where it is")}
        hint={t("A path, a git URL or npm:NAME. Claude Code plugins and marketplaces work too.")}
      >
        <input
          className="input mono"
          value={source}
          spellCheck={false}
          onChange={(event) => {
            setSource(event.target.value);
            review.reset();
          }}
        />
      </Field>
      {review.data?.map((card) => (
        <Offer key={card.name + card.hash} card={card} />
      ))}
    </Dialog>
  );
}

function RemovePlugin({ card }: { card: PluginCard }) {
  const remove = useAction("plugin/remove", () => {
    refetch("plugin/installed");
    closeDialog();
  });
  return (
    <Dialog
      title={t("Remove {{name}}, and all that it has stored?", { name: card.name })}
      onClose={closeDialog}
      action={{ label: t("Remove"), danger: true, run: () => remove.mutate({ name: card.name }) }}
      progress={remove}
    >
      <About card={card} />
    </Dialog>
  );
}

export function Installed() {
  const { data, error } = useCall("plugin/installed", {});
  return (
    <section className="installed stack" aria-label={t("Installed")}>
      <div className="row">
        <h3 className="grow">{t("Installed")}</h3>
        <Button icon={Plus} onClick={() => openDialog(<AddPlugin />)}>
          {t("Install a plugin")}
        </Button>
      </div>
      <Failure error={error} />
      {data?.map((card) => (
        <div key={card.name} className="card row">
          <span className="mono">{card.name}</span>
          <span className="clip grow faint">{card.description || card.from}</span>
          <IconButton
            label={t("Remove {{name}}", { name: card.name })}
            icon={Trash2}
            onClick={() => openDialog(<RemovePlugin card={card} />)}
          />
        </div>
      ))}
    </section>
  );
}
