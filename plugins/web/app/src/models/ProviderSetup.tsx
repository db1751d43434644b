// The providers, beside the form of the one that is chosen.
import "./models.css";
import { Check, KeyRound, Plus, TriangleAlert } from "lucide-react";
import { useState } from "react";
import type { Provider } from "../api/types";
import { t } from "../i18n";
import { Awaiting } from "../ui/notices";
import { Connect } from "./Connect";
import { brandOf, isLocal, useProviders } from "./providers";
import { useVerdicts } from "./verdicts";

const ANOTHER = "";

function Standing({ provider }: { provider: Provider }) {
  const verdict = useVerdicts((verdicts) => verdicts[provider.name]);
  if (verdict === "works") return <Check aria-label={t("Ready")} />;
  if (verdict === "fails") return <TriangleAlert aria-label={t("Failed")} />;
  return provider.missing.length === 0 && !isLocal(provider) && <KeyRound aria-label={t("A key is set")} />;
}

export function ProviderSetup({ first, onDone }: { first: string; onDone: () => void }) {
  const { providers, error } = useProviders();
  const [chosen, choose] = useState(first);
  if (!providers) return <Awaiting error={error} />;
  const provider = providers.find(({ name }) => name === chosen);
  const option = (each: Provider) => (
    <button
      type="button"
      key={each.name}
      className="place"
      aria-pressed={each === provider}
      onClick={() => choose(each.name)}
    >
      <span className="clip grow">{brandOf(each)}</span>
      <Standing provider={each} />
    </button>
  );
  return (
    <div className="card setup">
      <nav aria-label={t("Providers")}>
        <h3 className="caption">{t("Hosted")}</h3>
        {providers.filter((each) => !isLocal(each)).map(option)}
        <h3 className="caption">{t("Your own server")}</h3>
        {providers.filter(isLocal).map(option)}
        <button type="button" className="place" aria-pressed={!provider} onClick={() => choose(ANOTHER)}>
          <span className="grow">{t("Another")}</span> <Plus />
        </button>
      </nav>
      <section className="stack">
        <h2>{provider ? brandOf(provider) : t("A server with OpenAI's API")}</h2>
        <Connect key={chosen} provider={provider} onDone={onDone} onRemoved={() => choose(first)} />
      </section>
    </div>
  );
}
