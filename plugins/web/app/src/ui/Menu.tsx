// Drop-down menus: of actions, and of one choice among several.
import "./overlays.css";
import { Menu as Base } from "@base-ui/react/menu";
import { Check, ChevronDown, type LucideIcon } from "lucide-react";
import type { ReactElement, ReactNode } from "react";
import { Button } from "./Button";

export function Menu({
  trigger,
  align = "start",
  children,
}: {
  trigger: ReactElement;
  align?: "start" | "end";
  children: ReactNode;
}) {
  return (
    <Base.Root>
      <Base.Trigger render={trigger} />
      <Base.Portal>
        <Base.Positioner sideOffset={4} align={align} collisionPadding={8}>
          <Base.Popup className="menu">{children}</Base.Popup>
        </Base.Positioner>
      </Base.Portal>
    </Base.Root>
  );
}

export function MenuItem({
  icon: Icon,
  danger,
  onClick,
  children,
}: {
  icon?: LucideIcon;
  danger?: boolean;
  onClick: () => void;
  children: ReactNode;
}) {
  return (
    <Base.Item className={danger ? "option danger" : "option"} onClick={onClick}>
      {Icon && <Icon />}
      {children}
    </Base.Item>
  );
}

interface Choice {
  value: string;
  label: string;
  detail?: string | null;
}

interface PickerProps {
  label: string;
  icon: LucideIcon;
  value: string;
  choices: Choice[];
  onPick: (value: string) => void;
  /** The colour of a choice that should not go unnoticed. */
  tone?: "warn" | "accent";
  /** Actions under the choices. */
  children?: ReactNode;
}

export function Picker({ label, icon, value, choices, onPick, tone, children }: PickerProps) {
  const shown = choices.find((choice) => choice.value === value)?.label ?? (value || label);
  const trigger = (
    <Button
      kind="quiet"
      className="picker"
      data-tone={tone}
      icon={icon}
      title={label}
      aria-label={`${label}: ${shown}`}
    >
      <span className="clip">{shown}</span>
      <ChevronDown />
    </Button>
  );
  return (
    <Menu trigger={trigger}>
      <Base.RadioGroup value={value} onValueChange={onPick}>
        <Base.GroupLabel className="caption">{label}</Base.GroupLabel>
        {choices.map((choice) => (
          <Base.RadioItem
            key={choice.value}
            value={choice.value}
            label={choice.label}
            className="option"
            closeOnClick
          >
            <span className="grow">
              {choice.label}
              {choice.detail && <small>{choice.detail}</small>}
            </span>
            <Base.RadioItemIndicator render={<Check />} />
          </Base.RadioItem>
        ))}
      </Base.RadioGroup>
      {children && <Base.Separator className="separator" />}
      {children}
    </Menu>
  );
}
