// Where passing messages appear.
import "./overlays.css";
import { Toast } from "@base-ui/react/toast";
import { X } from "lucide-react";
import { t } from "../i18n";
import { IconButton } from "./Button";
import { toasts } from "./toasts";

function List() {
  return Toast.useToastManager().toasts.map((toast) => (
    <Toast.Root key={toast.id} toast={toast} className="toast">
      <Toast.Description className="grow plain" />
      <Toast.Close render={<IconButton label={t("Close")} icon={X} />} />
    </Toast.Root>
  ));
}

export function Toaster() {
  return (
    <Toast.Provider toastManager={toasts}>
      <Toast.Portal>
        <Toast.Viewport className="toasts" aria-label={t("Notifications")}>
          <List />
        </Toast.Viewport>
      </Toast.Portal>
    </Toast.Provider>
  );
}
