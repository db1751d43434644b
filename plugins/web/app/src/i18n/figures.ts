// Numbers, money and times as people read them.
import { locale, t } from ".";
import type { Spend, Usage } from "../api/types";

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const grouped = new Intl.NumberFormat("en");
const clockTime = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });

/** All that the model read, from the cache or not. */
export const promptTokens = (usage: Usage) =>
  usage.inputTokens + (usage.cacheReadTokens ?? 0) + (usage.cacheWriteTokens ?? 0);
export const allTokens = (usage: Usage) => promptTokens(usage) + usage.outputTokens;

export const short = (count: number) => compact.format(count);
export const whole = (count: number) => grouped.format(count);
export const percent = (share: number) => `${Math.round(share * 100)}%`;
export const dollars = (usd: number) => `$${usd.toFixed(usd > 0 && usd < 0.1 ? 4 : 2)}`;

/** A cost that is not known is never shown as nothing. */
export function cost({ usage, unpriced }: { usage: Pick<Usage, "cost"> } & Pick<Spend, "unpriced">) {
  if (unpriced === 0) return dollars(usage.cost ?? 0);
  return usage.cost ? t("{{known}} + unknown", { known: dollars(usage.cost) }) : t("cost unknown");
}

export const isNothing = ({ usage, unpriced }: Spend) => allTokens(usage) + unpriced === 0 && !usage.cost;

export const tokensAndCost = (spend: Spend) =>
  `${t("{{n}} tokens", { n: short(allTokens(spend.usage)) })} · ${cost(spend)}`;

export const clock = (time: number) => clockTime.format(time);
export const moment = (time: number) => new Date(time).toLocaleString(locale());

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 59_950) return `${(ms / 1000).toFixed(1)} s`;
  const seconds = Math.round(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes}m ${seconds % 60}s` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

export function age(time: number, now: number): string {
  const minutes = Math.floor((now - time) / 60_000);
  if (minutes < 1) return t("now");
  if (minutes < 60) return t("{{n}}m", { n: minutes });
  if (minutes < 24 * 60) return t("{{n}}h", { n: Math.floor(minutes / 60) });
  return t("{{n}}d", { n: Math.floor(minutes / (24 * 60)) });
}
