// The parts of forms.
import "./controls.css";
import { Switch as BaseSwitch } from "@base-ui/react/switch";
import { Search } from "lucide-react";
import { type ComponentProps, type ReactNode, useId } from "react";

export function Form({ onSubmit, ...rest }: ComponentProps<"form"> & { onSubmit: () => void }) {
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        // A dialog's events bubble to the form that opened it.
        event.stopPropagation();
        onSubmit();
      }}
      {...rest}
    />
  );
}

export function Field({ label, hint, children }: { label: string; hint?: string; children: ReactNode }) {
  return (
    <div className="field">
      <label>
        <span>{label}</span>
        {children}
      </label>
      {hint && <small>{hint}</small>}
    </div>
  );
}

export function SearchField({
  label,
  onSearch,
  ...rest
}: ComponentProps<"input"> & { label: string; onSearch: (text: string) => void }) {
  return (
    <div className="search">
      <Search />
      <input
        type="search"
        aria-label={label}
        placeholder={label}
        onChange={(event) => onSearch(event.target.value)}
        {...rest}
      />
    </div>
  );
}

export function Switch({
  label,
  ...rest
}: {
  label: string;
  checked: boolean;
  disabled?: boolean;
  tabIndex?: number;
  onCheckedChange: (on: boolean) => void;
}) {
  return (
    <BaseSwitch.Root className="switch" aria-label={label} {...rest}>
      <BaseSwitch.Thumb />
    </BaseSwitch.Root>
  );
}

interface SegmentsProps<Value> {
  label: string;
  value: Value;
  choices: [Value, string][];
  onPick: (value: Value) => void;
}

export function Segments<Value extends string>({ label, value, choices, onPick }: SegmentsProps<Value>) {
  const name = useId();
  return (
    <div className="segments" role="radiogroup" aria-label={label}>
      {choices.map(([choice, text]) => (
        <label key={choice}>
          <input type="radio" name={name} checked={choice === value} onChange={() => onPick(choice)} />
          {text}
        </label>
      ))}
    </div>
  );
}
