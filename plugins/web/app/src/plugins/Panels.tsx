// What plugins show beside a session. Their HTML gets a frame with no scripts and no origin.
import "./plugins.css";
import { useCall } from "../api/calls";
import { keyed } from "../api/key";
import type { PanelPlace } from "../api/types";
import { t } from "../i18n";
import { Fold } from "../ui/Fold";
import { PanelForm } from "./controls";

/** On a phone an open panel would crowd out the chat. */
const hasRoom = () => matchMedia("(min-width: 761px)").matches;

interface Props {
  session: string;
  revision: number;
}

const usePlaced = (place: PanelPlace, { session, revision }: Props) =>
  (useCall("session/panels", { session }, { revision }).data ?? []).filter((it) => it.place === place);

export function StatusItems(props: Props) {
  return usePlaced("status", props).map(({ id, title, text }) => (
    <span key={id} className="clip" title={title}>
      {text}
    </span>
  ));
}

export function Panels({ session, revision }: Props) {
  const panels = usePlaced("panel", { session, revision });
  if (panels.length === 0) return null;
  return (
    <aside className="panels" aria-label={t("Plugin panels")}>
      {panels.map(({ id, title, text, html, controls }) => (
        <Fold key={id} className="card" open={hasRoom()} summary={<h3 className="clip grow">{title}</h3>}>
          {html ? (
            <iframe key={html} title={title} sandbox="" src={keyed("/api/panel", { session, id })} />
          ) : (
            <pre className="plain">{text}</pre>
          )}
          <PanelForm session={session} id={id} controls={controls} />
        </Fold>
      ))}
    </aside>
  );
}
