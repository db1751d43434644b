// Brings in a session that was exported as an archive.
import { useMutation } from "@tanstack/react-query";
import { Upload } from "lucide-react";
import { useRef } from "react";
import { navigate } from "wouter/use-browser-location";
import { uploadArchive } from "../api/calls";
import { t } from "../i18n";
import { showDrawer } from "../shell/overlay";
import { chatPath } from "../shell/routes";
import { IconButton } from "../ui/Button";
import { announce, reportFailure } from "../ui/toasts";

export function ImportButton() {
  const chooser = useRef<HTMLInputElement>(null);
  const upload = useMutation({
    mutationFn: uploadArchive,
    onError: reportFailure,
    onSuccess: ({ id, isNew, withheld }) => {
      if (!isNew) announce(t("This session was imported before."));
      else if (withheld.length > 0)
        announce(t("Imported without its {{powers}}.", { powers: withheld.join(", ") }), { lasting: true });
      showDrawer(false);
      navigate(chatPath(id));
    },
  });
  return (
    <>
      <IconButton
        icon={Upload}
        label={t("Import a session")}
        busy={upload.isPending}
        onClick={() => chooser.current?.click()}
      />
      <input
        ref={chooser}
        type="file"
        hidden
        onChange={({ target }) => {
          if (target.files?.[0]) upload.mutate(target.files[0]);
          target.value = "";
        }}
      />
    </>
  );
}
