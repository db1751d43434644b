// Messages that the model has not seen yet: those on their way to the server, and those in the session's inbox.
import "./composer.css";
import { Clock, CornerDownRight, Pencil, X } from "lucide-react";
import { act } from "../api/calls";
import { useLinked } from "../api/socket";
import type { ChatStatus } from "../api/types";
import { t } from "../i18n";
import { IconButton } from "../ui/Button";
import { Badge, Spinner } from "../ui/notices";
import { isCommand, restore, useUnsent } from "./outbox";

export function Unsent({ box }: { box: string }) {
  const linked = useLinked();
  return useUnsent(box).map(({ id, text }) => (
    <div key={id} className="queued unsent row">
      <Spinner />
      <span className="clip grow">{text}</span>
      <Badge>{linked && isCommand({ text }) ? t("Running") : t("Sending")}</Badge>
    </div>
  ));
}

export function Queue({ session, queued }: { session: string; queued: ChatStatus["queued"] }) {
  return queued.map(({ id, text, steers }) => (
    <div key={id} className="queued row">
      {steers ? <CornerDownRight /> : <Clock />}
      <span className="clip grow" title={text}>
        {text || t("Image")}
      </span>
      <Badge tone={steers ? "accent" : "neutral"}>{steers ? t("Next step") : t("Queued")}</Badge>
      {!steers && (
        <IconButton
          icon={CornerDownRight}
          label={t("Steer with it now")}
          onClick={() => act("session/unqueue", { session, id, steer: true })}
        />
      )}
      <IconButton
        icon={Pencil}
        label={t("Edit")}
        onClick={() => act("session/unqueue", { session, id }, (images) => restore(session, text, images))}
      />
      <IconButton icon={X} label={t("Remove")} onClick={() => act("session/unqueue", { session, id })} />
    </div>
  ));
}
