// A pane of details beside a list. Esc closes it, and the focus goes back to the list.
import { type ReactNode, useEffect, useRef } from "react";
import { useHotkeys } from "react-hotkeys-hook";

interface Props {
  label: string;
  /** Takes the focus as it opens. */
  focused?: boolean;
  onClose: () => void;
  children: ReactNode;
}

export function Pane({ label, focused, onClose, children }: Props) {
  const pane = useRef<HTMLElement>(null);
  useEffect(() => {
    if (focused) pane.current?.focus({ preventScroll: true });
  }, [focused]);
  const close = ({ target }: KeyboardEvent) => {
    if (target instanceof Element && target.closest("[role=dialog], [role=menu], input[type=search]")) return;
    pane.current?.parentElement?.querySelector<HTMLElement>("[data-opener]")?.focus();
    onClose();
  };
  useHotkeys("escape", close, { enableOnFormTags: true }, [onClose]);
  return (
    <aside ref={pane} className="inspector" aria-label={label} tabIndex={-1}>
      {children}
    </aside>
  );
}
