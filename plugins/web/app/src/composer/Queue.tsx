// Messages that the model has not seen yet: those on their way to the server, and those that wait their turn.
import "./composer.css";
import { Clock, CornerDownRight, Pencil, X } from "lucide-react";
import { act } from "../api/calls";
import { useLinked } from "../api/socket";
import type { Attachment, QueuedMessage } from "../api/types";
import { t } from "../i18n";
import { IconButton } from "../ui/Button";
import { Badge, Spinner } from "../ui/notices";
import { giveBack, unhold, useHeld } from "./held";
import { isCommand, restore, send, useUnsent } from "./outbox";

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

interface LineProps {
  text: string;
  steers?: boolean;
  onSteer?: () => void;
  onEdit: () => void;
  onRemove: () => void;
}

function Line({ text, steers, onSteer, onEdit, onRemove }: LineProps) {
  return (
    <div className="queued row">
      {steers ? <CornerDownRight /> : <Clock />}
      <span className="clip grow" title={text}>
        {text || t("Image")}
      </span>
      <Badge tone={steers ? "accent" : "neutral"}>{steers ? t("Next step") : t("Queued")}</Badge>
      {onSteer && <IconButton icon={CornerDownRight} label={t("Steer with it now")} onClick={onSteer} />}
      <IconButton icon={Pencil} label={t("Edit")} onClick={onEdit} />
      <IconButton icon={X} label={t("Remove")} onClick={onRemove} />
    </div>
  );
}

export function Queue({
  session,
  queued,
  busy,
}: {
  session: string;
  queued: QueuedMessage[];
  busy: boolean;
}) {
  const held = useHeld(session);
  const withdraw = (id: string, then?: (images: Attachment[]) => void) =>
    act("session/unqueue", { session, id }, then);
  // With no turn to join, it is sent anew, which starts one.
  const steer = ({ id, text }: QueuedMessage) =>
    busy
      ? act("session/unqueue", { session, id, steer: true })
      : withdraw(id, (images) => void send({ session, text, images, steer: true }));
  return (
    <>
      {queued.map((message) => (
        <Line
          key={message.id}
          {...message}
          onSteer={busy && message.steers ? undefined : () => steer(message)}
          onEdit={() => withdraw(message.id, (images) => restore(session, message.text, images))}
          onRemove={() => withdraw(message.id)}
        />
      ))}
      {held.map((message) => (
        <Line
          key={message.id}
          text={message.text}
          onSteer={() => {
            unhold(message);
            void send({ ...message, steer: true });
          }}
          onEdit={() => giveBack(message)}
          onRemove={() => unhold(message)}
        />
      ))}
    </>
  );
}
