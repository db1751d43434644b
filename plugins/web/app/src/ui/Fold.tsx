// A disclosure whose content costs nothing until it is opened.
import "./controls.css";
import { ChevronRight } from "lucide-react";
import { type ReactNode, useState } from "react";

/** What the user chose for the folds that a virtual list takes down and puts up again. */
const remembered = new Map<string | undefined, boolean>();

interface Props {
  id?: string;
  summary: ReactNode;
  /** Whether it is open until the user says otherwise. */
  open?: boolean;
  /** What stands under the summary while it is closed. */
  folded?: ReactNode;
  className?: string;
  children: ReactNode;
}

export function Fold({ id, summary, open = false, folded, className = "", children }: Props) {
  const [chosen, choose] = useState(remembered.get(id));
  const shown = chosen ?? open;
  const toggle = () => {
    if (id) remembered.set(id, !shown);
    choose(!shown);
  };
  return (
    <div className={`fold ${className}`}>
      <button type="button" className="row" aria-expanded={shown} onClick={toggle}>
        {summary}
        <ChevronRight className="chevron" />
      </button>
      {shown && <div className="fold-body">{children}</div>}
      {!shown && folded && <div className="fold-body">{folded}</div>}
    </div>
  );
}
