// What plugins draw in and beside a session. Their HTML gets a frame with no scripts and no origin.
import "./plugins.css";
import { useEffect, useState } from "react";
import { useCall } from "../api/calls";
import { keyed } from "../api/key";
import type { Leaving, PanelPlace, PanelView } from "../api/types";
import { t } from "../i18n";
import { Fold } from "../ui/Fold";
import { Notice, Spinner } from "../ui/notices";
import { PanelForm } from "./controls";
import { focusIfAwaited, passKey, takeKey } from "./cues";
import { useFreshDrawings, usePlaced, useWords } from "./drawings";

const FRAME_MS = 100;

/** On a phone an open panel would crowd out the chat. */
const hasRoom = () => matchMedia("(min-width: 761px)").matches;

function Runs({ view: { text, spans } }: { view: PanelView }) {
  if (spans.length === 0) return text;
  return spans.map(({ text, color, bold }, place) => (
    <span key={place} data-tint={color ?? undefined} data-bold={bold || undefined}>
      {text}
    </span>
  ));
}

export function Words({ place }: { place: "status" | "border" }) {
  return usePlaced(place).map((view) => (
    <span key={view.id} className={`clip plugin-${place}`} title={view.title}>
      <Runs view={view} />
    </span>
  ));
}

export function Lines({ place }: { place: PanelPlace }) {
  return usePlaced(place).map((view) => (
    <pre key={view.id} className="plain plugin-lines" title={view.title}>
      <Runs view={view} />
    </pre>
  ));
}

/** The usual spinner, unless a plugin has frames for it. */
export function WorkingMark() {
  const frames = useWords("spinner")?.split("\n");
  const count = frames?.length ?? 0;
  const [tick, setTick] = useState(0);
  useEffect(() => {
    if (count < 2) return undefined;
    const timer = setInterval(() => setTick((tick) => tick + 1), FRAME_MS);
    return () => clearInterval(timer);
  }, [count]);
  return frames ? <span className="mono clip">{frames[tick % count]}</span> : <Spinner />;
}

export function LeavingWarnings({ session, how }: { session: string; how: Leaving }) {
  const reactions = useCall("session/gesture", { session, gesture: { type: "leave", how } }).data ?? [];
  return reactions
    .flatMap(({ warning }) => warning ?? [])
    .map((warning) => (
      <Notice key={warning} tone="warn">
        {warning}
      </Notice>
    ));
}

/* oxlint-disable jsx-a11y/no-noninteractive-element-interactions, jsx-a11y/no-noninteractive-tabindex -- The role "application" is for a region that handles its own keys. */
function Board({ session, view }: { session: string; view: PanelView }) {
  const { id, title, html, takesKeys } = view;
  const drawn = html ? (
    <iframe key={html} title={title} sandbox="" src={keyed("/api/panel", { session, id })} />
  ) : (
    <pre className="plain">
      <Runs view={view} />
    </pre>
  );
  if (!takesKeys) return drawn;
  return (
    <div
      id={`keys-${id}`}
      ref={(element) => focusIfAwaited(id, element)}
      className="takes-keys"
      role="application"
      aria-label={title}
      tabIndex={0}
      onKeyDown={(event) => takeKey(session, id, event)}
      onBlur={() => passKey(session, id, "escape")}
    >
      {drawn}
      <small className="faint">{t("It takes keys while it has the focus. Esc leaves it.")}</small>
    </div>
  );
}

/* oxlint-enable jsx-a11y/no-noninteractive-element-interactions, jsx-a11y/no-noninteractive-tabindex */

export function Panels({ session, revision }: { session: string; revision: number }) {
  useFreshDrawings(session, revision);
  const panels = usePlaced("panel");
  if (panels.length === 0) return null;
  return (
    <aside className="panels" aria-label={t("Plugin panels")}>
      {panels.map((view) => (
        <Fold
          key={view.id}
          className="card"
          open={hasRoom()}
          summary={<h3 className="clip grow">{view.title}</h3>}
        >
          <Board session={session} view={view} />
          <PanelForm session={session} id={view.id} controls={view.controls} />
        </Fold>
      ))}
    </aside>
  );
}
