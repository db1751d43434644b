// Who did what when: a lane for the session and one for each subagent, with zoom and pan.
import { pairs } from "d3-array";
import { scaleLinear } from "d3-scale";
import { select } from "d3-selection";
import { zoom, zoomIdentity } from "d3-zoom";
import { Maximize2, ZoomIn, ZoomOut } from "lucide-react";
import { type KeyboardEvent, memo, useEffect, useMemo, useState } from "react";
import { useDebounce } from "use-debounce";
import { Link } from "wouter";
import { navigate } from "wouter/use-browser-location";
import { useCall } from "../api/calls";
import type { Span } from "../api/types";
import { t, term } from "../i18n";
import { clock, duration } from "../i18n/figures";
import { trajectoryPath } from "../shell/routes";
import { IconButton } from "../ui/Button";
import { squeeze } from "./squeeze";
import { useWidth } from "./width";

const LANE = 24;
const AXIS = 20;
const LETTER = 6;
/** This zoom is enough to tell one millisecond from the next in a run of an hour. */
const DEEPEST_ZOOM = 100_000;
const MOST_SPANS = 400;

function Bar({
  span,
  x,
  width,
  selected,
}: {
  span: Span;
  x: (time: number) => number;
  width: number;
  selected: boolean;
}) {
  // Bars are clipped, as browsers misdraw shapes that are millions of pixels wide.
  const at = (time: number) => Math.max(-4, Math.min(width + 4, x(time)));
  const left = at(span.start);
  const length = Math.max(2, at(span.end) - left - 1);
  const words = span.kind === "model" ? duration(span.end - span.start) : term(span.label);
  return (
    <>
      <rect
        x={left}
        y={4}
        width={length}
        height={LANE - 8}
        rx={Math.min(3, length / 3)}
        className={selected ? "selected" : undefined}
      />
      {span.firstChunk != null && (
        <rect
          className="latency"
          x={left}
          y={4}
          width={Math.max(0, Math.min(length, at(span.firstChunk) - left))}
          height={LANE - 8}
        />
      )}
      {span.count === 1 && words.length * LETTER + 8 < length && (
        <text x={Math.max(0, left) + 5} y={LANE / 2 + 3.5}>
          {words}
        </text>
      )}
    </>
  );
}

function describe({ label, kind, count, start, end, firstChunk }: Span) {
  const latency = firstChunk == null ? [] : `${t("First token")} ${duration(firstChunk - start)}`;
  return [count > 1 ? `${term(kind)} × ${count}` : label, clock(start), duration(end - start)]
    .concat(latency)
    .join(" · ");
}

export const Timeline = memo(function Timeline({
  session,
  revision,
  selected,
}: {
  session: string;
  revision: number;
  selected?: number;
}) {
  const [plot, width] = useWidth();
  const [transform, setTransform] = useState(zoomIdentity);
  const [hovered, hover] = useState<Span>();
  const { data: run, error } = useCall("trajectory/timeline", { session, most: MOST_SPANS }, { revision });
  const axis = useMemo(() => run && squeeze(run), [run]);
  const placeToX = transform.rescaleX(scaleLinear([0, axis?.length ?? 1], [0, width]));
  const x = (time: number) => placeToX(axis?.place(time) ?? 0);
  const timeAt = (pixel: number) => axis?.place.invert(placeToX.invert(pixel)) ?? 0;

  // Spans that were merged come apart as the view closes in. A screen's width is fetched on each side.
  const merged = transform.k > 1 && run?.lanes.some((lane) => lane.spans.some((span) => span.count > 1));
  const [from] = useDebounce(Math.floor(timeAt(-width)), 120);
  const [to] = useDebounce(Math.ceil(timeAt(2 * width)), 120);
  const close = useCall("trajectory/timeline", merged ? { session, from, to, most: MOST_SPANS * 3 } : null, {
    revision,
  }).data;
  const lanes = (run?.lanes ?? []).map(
    (lane) => close?.lanes.find((near) => near.member === lane.member) ?? lane,
  );

  const zooming = useMemo(
    () =>
      zoom<HTMLDivElement, unknown>()
        .scaleExtent([1, DEEPEST_ZOOM])
        .on("zoom", (event) => setTransform(event.transform)),
    [],
  );
  useEffect(() => {
    const extent: [[number, number], [number, number]] = [
      [0, 0],
      [width, 0],
    ];
    if (plot.current) select(plot.current).call(zooming.extent(extent).translateExtent(extent));
  }, [plot, zooming, width]);
  const scale = (factor: number) => plot.current && zooming.scaleBy(select(plot.current), factor);
  const pan = (share: number) =>
    plot.current && zooming.translateBy(select(plot.current), (share * width) / transform.k, 0);
  const reset = () => scale(1 / DEEPEST_ZOOM);

  function press(event: KeyboardEvent) {
    const keys: Record<string, () => void> = {
      "+": () => scale(2),
      "=": () => scale(2),
      "-": () => scale(0.5),
      "0": reset,
      ArrowLeft: () => pan(0.2),
      ArrowRight: () => pan(-0.2),
    };
    if (!event.ctrlKey && !event.metaKey) keys[event.key]?.();
  }

  const height = AXIS + lanes.length * LANE;
  const ticks =
    run && axis
      ? placeToX.ticks(width / 110).map((place) => ({
          at: placeToX(place),
          elapsed: Math.max(0, axis.place.invert(place) - run.start),
        }))
      : [];
  const fine = pairs(ticks).some(([a, b]) => b.elapsed - a.elapsed < 999);
  return (
    <section className="timeline" aria-label={t("Timeline")}>
      <header className="row" role="toolbar" tabIndex={-1} data-repeats onKeyDown={press}>
        <h2 className="caption">{t("Timeline")}</h2>
        {hovered || error ? (
          <span className="clip grow figure">{hovered ? describe(hovered) : error?.message}</span>
        ) : (
          <span className="row grow legend">
            {(["model", "tool", "wait", "compaction"] as const).map((kind) => (
              <span key={kind} data-span={kind}>
                {term(kind)}
              </span>
            ))}
          </span>
        )}
        <IconButton icon={ZoomIn} label={t("Zoom in")} onClick={() => scale(2)} />
        <IconButton icon={ZoomOut} label={t("Zoom out")} onClick={() => scale(0.5)} />
        <IconButton icon={Maximize2} label={t("Show the whole run")} onClick={reset} />
      </header>
      <div className="lanes">
        <ul>
          {lanes.map((lane) => (
            <li key={lane.member}>
              <Link
                className="clip"
                to={trajectoryPath(lane.session)}
                title={lane.label}
                aria-current={lane.session === session}
                data-nested={lane.parent != null}
              >
                {lane.parent == null ? t("Main") : lane.label || `#${lane.member}`}
              </Link>
            </li>
          ))}
        </ul>
        <div ref={plot} className="plot">
          <svg width={width} height={height} aria-hidden>
            {ticks.map(({ at, elapsed }) => (
              <g key={at} className="tick" transform={`translate(${at})`}>
                <line y1={4} y2={height} />
                {at < width - 50 && (
                  <text x={4} y={13}>
                    {fine && elapsed >= 1000 ? `${Number((elapsed / 1000).toFixed(3))} s` : duration(elapsed)}
                  </text>
                )}
              </g>
            ))}
            {lanes.map((lane, place) => (
              <g key={lane.member} transform={`translate(0 ${AXIS + place * LANE})`}>
                {lane.spans
                  .filter((span) => x(span.end) > -2 && x(span.start) < width)
                  .map((span, number) => (
                    <g
                      key={number}
                      className="span"
                      data-span={span.failed ? "failed" : span.kind}
                      onPointerEnter={() => hover(span)}
                      onPointerLeave={() => hover(undefined)}
                      onClick={() =>
                        navigate(trajectoryPath(lane.session, span.seq), {
                          replace: lane.session === session,
                        })
                      }
                    >
                      <Bar
                        span={span}
                        x={x}
                        width={width}
                        selected={lane.session === session && span.seq === selected}
                      />
                    </g>
                  ))}
              </g>
            ))}
            {axis?.pauses.map(([start, end]) => (
              <line
                key={start}
                className="pause"
                x1={(x(start) + x(end)) / 2}
                x2={(x(start) + x(end)) / 2}
                y1={AXIS}
                y2={height}
              >
                <title>{t("Idle for {{time}}", { time: duration(end - start) })}</title>
              </line>
            ))}
          </svg>
        </div>
      </div>
    </section>
  );
});
