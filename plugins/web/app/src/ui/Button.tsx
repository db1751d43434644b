// Buttons: with words, with an icon alone, and the one that copies.
import "./controls.css";
import { Check, Copy, type LucideIcon } from "lucide-react";
import { type ComponentProps, useState } from "react";
import { t } from "../i18n";
import { reportFailure } from "./toasts";

type Props = ComponentProps<"button"> & {
  kind?: "plain" | "primary" | "quiet" | "danger";
  icon?: LucideIcon;
};

export function Button({ kind = "plain", icon: Icon, className = "", children, ...rest }: Props) {
  return (
    <button type="button" className={`button ${kind} ${className}`} {...rest}>
      {Icon && <Icon />}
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
    await navigator.clipboard.writeText(text);
    setCopied(true);
    setTimeout(() => setCopied(false), 1200);
  };
  return (
    <IconButton label={label} icon={copied ? Check : icon} onClick={() => copy().catch(reportFailure)} />
  );
}
