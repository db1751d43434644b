// The trajectory debugger: a timeline and a chart, over the list of events and the inspector.
import "./drawings.css";
import "./trajectory.css";
import { useEffect, useMemo, useRef, useState } from "react";
import { useHotkeys } from "react-hotkeys-hook";
import { useDebounce, useThrottledCallback } from "use-debounce";
import { navigate } from "wouter/use-browser-location";
import type { EventSource } from "../api/types";
import { t } from "../i18n";
import { whole } from "../i18n/figures";
import { type Feed, useFed } from "../session/feed";
import { trajectoryPath } from "../shell/routes";
import { AS_TYPED } from "../shell/Shortcuts";
import { SearchField, Segments } from "../ui/fields";
import { Awaiting, Spinner } from "../ui/notices";
import { Chart } from "./Chart";
import { EventList } from "./EventList";
import { Inspector } from "./Inspector";
import { useIndex } from "./journal";
import { SOURCES, sourceNames, USUAL_SOURCES } from "./sources";
import { Timeline } from "./Timeline";

/** The journal's length, at most once a second: the timeline and the chart are fetched whole. */
function useRevision(end: number) {
  const [revision, setRevision] = useState(end);
  const revise = useThrottledCallback(setRevision, 1000);
  useEffect(() => void revise(end), [revise, end]);
  return revision;
}

function Sources({
  chosen,
  onChange,
}: {
  chosen: EventSource[];
  onChange: (sources: EventSource[]) => void;
}) {
  const names = sourceNames();
  const toggle = (source: EventSource, alone: boolean) =>
    onChange(alone ? [source] : SOURCES.filter((each) => chosen.includes(each) !== (each === source)));
  return (
    <fieldset className="row grow sources" aria-label={t("Filter by source")}>
      {SOURCES.map((source) => (
        <button
          type="button"
          key={source}
          data-source={source}
          aria-pressed={chosen.includes(source)}
          title={t("With Shift: only this")}
          onClick={(event) => toggle(source, event.shiftKey)}
        >
          {names[source]}
        </button>
      ))}
    </fieldset>
  );
}

export function Trajectory({ feed, seq }: { feed: Feed; seq?: number }) {
  const { session } = feed;
  const end = useFed(feed, (state) => state.cursor?.next ?? 0);
  const revision = useRevision(end);
  const [sources, setSources] = useState(USUAL_SOURCES);
  const [typed, setTyped] = useState("");
  const [query] = useDebounce(typed.trim(), 200);
  const filter = useMemo(() => ({ sources, query }), [sources, query]);
  const { index, error, whole: complete } = useIndex(session, filter, end);
  const [overview, setOverview] = useState<"timeline" | "chart">("timeline");
  const search = useRef<HTMLInputElement>(null);
  const select = (seq?: number) => navigate(trajectoryPath(session, seq), { replace: true });
  useHotkeys("/", () => search.current?.focus(), AS_TYPED);
  const count = index?.seqs.length ?? 0;
  return (
    <div className="trajectory">
      <div className="narrow-only switcher">
        <Segments
          label={t("Overview")}
          value={overview}
          choices={[
            ["timeline", t("Timeline")],
            ["chart", t("Context and cost")],
          ]}
          onPick={setOverview}
        />
      </div>
      <div className="overview" data-shown={overview}>
        <Timeline session={session} revision={revision} selected={seq} />
        <Chart session={session} revision={revision} selected={seq} />
      </div>
      <div className="filters row">
        <SearchField ref={search} label={t("Search the whole journal")} value={typed} onSearch={setTyped} />
        <Sources chosen={sources} onChange={setSources} />
        <output className="faint figure wide-only">
          {error ? null : !complete ? (
            <Spinner />
          ) : query ? (
            t("{{count}} matches", { count })
          ) : (
            t("{{shown}} of {{all}} events", { shown: whole(count), all: whole(end) })
          )}
        </output>
      </div>
      <div className="ledger">
        {index && !error ? (
          <EventList
            key={index.filter.query}
            session={session}
            index={index}
            selected={seq}
            onSelect={select}
          />
        ) : (
          <Awaiting error={error} />
        )}
        {seq !== undefined && (
          <Inspector session={session} seq={seq} revision={revision} onClose={() => select()} />
        )}
      </div>
    </div>
  );
}
