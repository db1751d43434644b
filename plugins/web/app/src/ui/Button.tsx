// Buttons: with words, with an icon alone, and the one that copies.
import "./controls.css";
import { Check, Copy, LoaderCircle, type LucideIcon } from "lucide-react";
import { type ComponentProps, useState } from "react";
import { t } from "../i18n";
import { reportFailure } from "./toasts";

type Props = ComponentProps<"button"> & {
  kind?: "plain" | "primary" | "quiet" | "danger";
  icon?: LucideIcon;
  /** Whether the action that the button began is still under way. */
  busy?: boolean;
};

export function Button({
  kind = "plain",
  icon: Icon,
  busy,
  disabled,
  className = "",
  children,
  ...rest
}: Props) {
  return (
    <button type="button" className={`button ${kind} ${className}`} disabled={busy || disabled} {...rest}>
      {busy ? <LoaderCircle className="spinner" /> : Icon && <Icon />}
      {children}
    </button>
  );
}

export function IconButton({ label, className = "", ...rest }: Props & { label: string }) {
  return <Button kind="quiet" className={`square ${className}`} aria-label={label} title={label} {...rest} />;
}

export function CopyButton({
  text,
  label = t("Copy"),
  icon = Copy,
}: {
  text: string;
  label?: string;
  icon?: LucideIcon;
}) {
  const [copied, setCopied] = useState(false);
  const copy = async () => {
    if (!isSecureContext) throw new Error(t("The browser lets a page copy only over HTTPS or on localhost."));
    await navigator.clipboard.writeText(text);
    setCopied(true);
    setTimeout(() => setCopied(false), 1200);
  };
  return (
    <IconButton label={label} icon={copied ? Check : icon} onClick={() => copy().catch(reportFailure)} />
  );
}
