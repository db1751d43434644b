// Ways to say what state something is in.
import "./controls.css";
import { CircleAlert, CircleCheck, Info, LoaderCircle, type LucideIcon, TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";
import { t } from "../i18n";

type Tone = "neutral" | "accent" | "good" | "warn" | "bad";

const icons = { neutral: Info, accent: Info, good: CircleCheck, warn: TriangleAlert, bad: CircleAlert };

export function Notice({
  tone = "neutral",
  action,
  children,
}: {
  tone?: Tone;
  action?: ReactNode;
  children: ReactNode;
}) {
  const Icon = icons[tone];
  return (
    <div className="notice" data-tone={tone} role={tone === "bad" ? "alert" : "status"}>
      <Icon />
      <div className="grow plain">{children}</div>
      {action}
    </div>
  );
}

export function Failure({ error }: { error?: Error | null }) {
  return error && <Notice tone="bad">{error.message}</Notice>;
}

export function Badge({ tone = "neutral", children }: { tone?: Tone; children: ReactNode }) {
  return (
    <span className="badge" data-tone={tone}>
      {children}
    </span>
  );
}

export const Spinner = () => <LoaderCircle className="spinner" aria-label={t("Working")} />;

export function Empty({ icon: Icon, title }: { icon: LucideIcon; title: string }) {
  return (
    <div className="empty">
      <Icon />
      <h3>{title}</h3>
    </div>
  );
}

/** Stands in for an answer that has not come: a spinner, or why it failed. */
export function Awaiting({ error }: { error?: Error | null }) {
  return <div className="empty awaiting">{error ? <Failure error={error} /> : <Spinner />}</div>;
}
