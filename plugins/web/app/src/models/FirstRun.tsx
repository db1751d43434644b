// What a new user sees: connect a model, or watch the demo without one.
import "./models.css";
import { Play } from "lucide-react";
import { navigate } from "wouter/use-browser-location";
import { useAction } from "../api/calls";
import { t } from "../i18n";
import { LanguageChoice } from "../shell/LanguageChoice";
import { chatPath } from "../shell/routes";
import { Button } from "../ui/Button";
import { Failure } from "../ui/notices";
import { ProviderSetup } from "./ProviderSetup";

export function Demo() {
  const demo = useAction("demo/start", ({ session }) => navigate(chatPath(session)));
  return (
    <>
      <div className="card row wrap demo">
        <div className="grow">
          <h3>{t("No key at hand?")}</h3>
          <p className="faint">
            {t("Watch a scripted agent fix a bug in a scratch project, then take its run apart.")}
          </p>
        </div>
        <Button icon={Play} busy={demo.isPending} onClick={() => demo.mutate({})}>
          {t("Try the demo")}
        </Button>
      </div>
      <Failure error={demo.error} />
    </>
  );
}

export function FirstRun({ onDone }: { onDone: () => void }) {
  return (
    <div className="page">
      <div className="stack">
        <header className="welcome">
          <div className="row">
            <h1 className="grow">{t("Welcome to dsh")}</h1>
            <LanguageChoice />
          </div>
          <p>{t("A coding agent whose runs are never lost. Connect a model to begin.")}</p>
        </header>
        <Demo />
        <ProviderSetup first="deepseek" onDone={onDone} />
      </div>
    </div>
  );
}
