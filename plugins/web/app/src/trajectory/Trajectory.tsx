// The trajectory debugger: a timeline and a chart, over the list of events and the inspector.
import "./drawings.css";
import "./trajectory.css";
import { CircleAlert, ScanSearch } from "lucide-react";
import { useEffect, useMemo, useRef, useState } from "react";
import { useHotkeys } from "react-hotkeys-hook";
import { useDebounce, useThrottledCallback } from "use-debounce";
import { navigate } from "wouter/use-browser-location";
import { create } from "zustand";
import type { EventSource } from "../api/types";
import { t } from "../i18n";
import { whole } from "../i18n/figures";
import { RolloutCurve } from "../report/RolloutCurve";
import { type Feed, useFed } from "../session/feed";
import { openDialog } from "../shell/overlay";
import { rootOf, trajectoryPath } from "../shell/routes";
import { AS_TYPED } from "../shell/Shortcuts";
import { Button } from "../ui/Button";
import { SearchField, Segments } from "../ui/fields";
import { Awaiting, Spinner } from "../ui/notices";
import { BisectDialog, useBisection } from "./BisectDialog";
import { Chart } from "./Chart";
import { EventList } from "./EventList";
import { Inspector } from "./Inspector";
import { useIndex } from "./journal";
import { Relatives } from "./Relatives";
import { SOURCES, sourceNames, USUAL_SOURCES } from "./sources";
import { Timeline } from "./Timeline";

const UNFILTERED = { sources: USUAL_SOURCES, typed: "", failures: false };

/** The filter holds from one session of a tree to the next, so that a search can be followed into a subagent. */
const useChoices = create(() => ({ tree: "", ...UNFILTERED }));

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
  const tree = rootOf(session);
  const choices = useChoices((choices) => (choices.tree === tree ? choices : UNFILTERED));
  const choose = (change: Partial<typeof UNFILTERED>) => useChoices.setState({ ...choices, ...change, tree });
  const { sources, typed, failures } = choices;
  const chat = useFed(feed, (state) => state.view?.chat);
  const [query] = useDebounce(typed.trim(), 200);
  const filter = useMemo(() => ({ sources, query, failures }), [sources, query, failures]);
  const { index, error, whole: complete } = useIndex(session, filter, end);
  const [overview, setOverview] = useState<"timeline" | "chart">("timeline");
  const search = useRef<HTMLInputElement>(null);
  const select = (seq?: number) => navigate(trajectoryPath(session, seq), { replace: true });
  useHotkeys("/", () => search.current?.focus(), AS_TYPED);
  const bisecting = useBisection(tree).data?.state.is === "running";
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
        <Chart session={session} revision={revision} selected={seq} chat={chat} />
      </div>
      {chat?.curve && chat.curve.points.length > 0 && <RolloutCurve session={session} curve={chat.curve} />}
      <div className="filters row">
        <SearchField
          ref={search}
          label={t("Search the whole journal")}
          value={typed}
          onSearch={(typed) => choose({ typed })}
        />
        <Button
          kind="quiet"
          icon={CircleAlert}
          aria-pressed={failures}
          onClick={() => choose({ failures: !failures })}
        >
          {t("Failures")}
        </Button>
        <Button
          kind="quiet"
          aria-label={t("Bisect")}
          onClick={() => openDialog(<BisectDialog session={tree} />)}
        >
          {bisecting ? <Spinner /> : <ScanSearch />}
          <span className="wide-only">{t("Bisect")}</span>
        </Button>
        <Sources chosen={sources} onChange={(sources) => choose({ sources })} />
        <output className="faint figure wide-only">
          {error ? null : !complete ? (
            <Spinner />
          ) : query || failures ? (
            t("{{count}} matches", { count })
          ) : (
            t("{{shown}} of {{all}} events", { shown: whole(count), all: whole(end) })
          )}
        </output>
      </div>
      {(query || failures) && <Relatives session={session} filter={filter} />}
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
