// A modal dialog, open for as long as it is mounted.
import "./overlays.css";
import { Dialog as Base } from "@base-ui/react/dialog";
import { type ReactNode, useEffect } from "react";
import { t } from "../i18n";
import { Button } from "./Button";
import { Form } from "./fields";
import { Failure } from "./notices";

interface Props {
  title: string;
  onClose: () => void;
  /** What Enter and the main button do. Without it the dialog only informs. */
  action?: { label: string; run: () => void; danger?: boolean; disabled?: boolean };
  /** Whether the action is under way, and any error of it. */
  progress?: { isPending: boolean; error: Error | null };
  wide?: boolean;
  children: ReactNode;
}

export function Modal({
  className,
  onClose,
  children,
}: Pick<Props, "onClose" | "children"> & { className: string }) {
  // Back and Forward lead to another screen, which the dialog is not about.
  useEffect(() => {
    addEventListener("popstate", onClose);
    return () => removeEventListener("popstate", onClose);
  }, [onClose]);
  return (
    <Base.Root open onOpenChange={onClose}>
      <Base.Portal>
        <Base.Backdrop className="backdrop" />
        <Base.Popup className={className}>{children}</Base.Popup>
      </Base.Portal>
    </Base.Root>
  );
}

export const ModalTitle = Base.Title;

export function Dialog({ title, onClose, action, progress, wide, children }: Props) {
  return (
    <Modal className={wide ? "dialog wide" : "dialog"} onClose={onClose}>
      <Form onSubmit={() => action?.run()}>
        <Base.Title>{title}</Base.Title>
        <div className="stack dialog-body">{children}</div>
        <Failure error={progress?.error} />
        <footer className="row">
          <Button onClick={onClose}>{action ? t("Cancel") : t("Close")}</Button>
          {action && (
            <Button
              type="submit"
              kind={action.danger ? "danger" : "primary"}
              busy={progress?.isPending}
              disabled={action.disabled}
            >
              {action.label}
            </Button>
          )}
        </footer>
      </Form>
    </Modal>
  );
}
