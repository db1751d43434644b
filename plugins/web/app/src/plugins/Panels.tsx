// What plugins show beside a session. Their HTML gets a frame with no scripts and no origin.
import "./plugins.css";
import { useCall } from "../api/calls";
import { keyed } from "../api/key";
import { t } from "../i18n";
import { Fold } from "../ui/Fold";

/** On a phone an open panel would crowd out the chat. */
const hasRoom = () => matchMedia("(min-width: 761px)").matches;

export function Panels({ session, revision }: { session: string; revision: number }) {
  const panels = useCall("session/panels", { session }, { revision }).data ?? [];
  if (panels.length === 0) return null;
  return (
    <aside className="panels" aria-label={t("Plugin panels")}>
      {panels.map(({ id, title, text, html }) => (
        <Fold key={id} className="card" open={hasRoom()} summary={<h3 className="clip grow">{title}</h3>}>
          {html ? (
            <iframe key={html} title={title} sandbox="" src={keyed("/api/panel", { session, id })} />
          ) : (
            <pre className="plain">{text}</pre>
          )}
        </Fold>
      ))}
    </aside>
  );
}
