// The models screen: the default model, and the providers.
import { act, useCall } from "../api/calls";
import { EffortPicker, ModelPicker } from "../composer/pickers";
import { t } from "../i18n";
import { Page } from "../shell/Page";
import { Awaiting } from "../ui/notices";
import { Demo } from "./FirstRun";
import { ProviderSetup } from "./ProviderSetup";

export function Models() {
  const { data: home, error, refetch } = useCall("home/get", {});
  const set = (model: string, effort?: string) => act("settings/set", { model: { model, effort } });
  if (!home)
    return (
      <Page title={t("Models")}>
        <Awaiting error={error} />
      </Page>
    );
  const { model, effort } = home.defaults;
  return (
    <Page title={t("Models")}>
      <div className="card list">
        <div className="row wrap setting">
          <div className="grow">{t("Model for new sessions")}</div>
          <ModelPicker value={model} onPick={(model) => set(model)} />
          <EffortPicker model={model} value={effort} onPick={(effort) => set(model, effort)} />
        </div>
      </div>
      <ProviderSetup first={model.split("/")[0] ?? ""} onDone={refetch} />
      <Demo />
    </Page>
  );
}
