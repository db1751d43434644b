// The size of the context and the cost, step by step.
import { bisectLeft, max, sum } from "d3-array";
import { scaleLinear } from "d3-scale";
import { area, curveStepAfter } from "d3-shape";
import { memo, type MouseEvent, useState } from "react";
import { navigate } from "wouter/use-browser-location";
import { useCall } from "../api/calls";
import type { ChartPoint } from "../api/types";
import { t } from "../i18n";
import { dollars, short } from "../i18n/figures";
import { trajectoryPath } from "../shell/routes";
import { useWidth } from "./width";

const HEIGHT = 100;
const COST_HEIGHT = 26;
const LABELS = 54;
const MOST_POINTS = 160;

function describe({ turn, step, contextTokens, cost, cacheBreak }: ChartPoint) {
  return [
    `${turn}.${step}`,
    t("{{n}} tokens", { n: short(contextTokens) }),
    cost != null && dollars(cost),
    cacheBreak,
  ]
    .filter(Boolean)
    .join(" · ");
}

function Plot({ points, width, marked }: { points: ChartPoint[]; width: number; marked?: number }) {
  const dearest = max(points, (point) => point.cost) ?? 0;
  const floor = dearest > 0 ? HEIGHT - COST_HEIGHT - 8 : HEIGHT - 1;
  const x = scaleLinear([0, points.length], [0, width]);
  const tokens = scaleLinear([0, max(points, (point) => point.contextTokens) || 1], [floor, 6]).nice(2);
  const cost = scaleLinear([0, dearest || 1], [0, COST_HEIGHT]);
  // The last point comes twice, to give its step an end.
  const steps = points.concat(points.slice(-1));
  const shape = (of: (point: ChartPoint) => number) =>
    area<ChartPoint>()
      .curve(curveStepAfter)
      .x((_, place) => x(place))
      .y0(floor)
      .y1((point) => tokens(of(point)));
  const context = shape((point) => point.contextTokens);
  const gap = Math.min(2, x(1) / 4);
  return (
    <>
      {tokens
        .ticks(2)
        .filter(Boolean)
        .map((tick) => (
          <g key={tick} className="tick" transform={`translate(0 ${tokens(tick)})`}>
            <line x2={width} />
            <text x={width + 5} y={3.5}>
              {short(tick)}
            </text>
          </g>
        ))}
      <path className="context" d={context(steps) ?? ""} />
      <path className="context" d={shape((point) => point.cachedTokens)(steps) ?? ""} />
      <path className="outline" d={context.lineY1()(steps) ?? ""} />
      {points.map((point, place) => (
        <g key={point.seq}>
          {point.cost != null && (
            <rect
              className="cost"
              x={x(place) + gap / 2}
              width={x(1) - gap}
              y={HEIGHT - cost(point.cost)}
              height={cost(point.cost)}
            />
          )}
          {(point.compacted || point.cacheBreak) && (
            <circle className="break" cx={x(place + 0.5)} cy={tokens(point.contextTokens)} r={2.5} />
          )}
        </g>
      ))}
      {dearest > 0 && (
        <g className="tick">
          <text x={width + 5} y={HEIGHT - COST_HEIGHT + 8}>
            {dollars(dearest)}
          </text>
        </g>
      )}
      {marked !== undefined && marked < points.length && (
        <rect className="marked" x={x(marked)} width={Math.max(1.5, x(1))} height={HEIGHT} />
      )}
    </>
  );
}

export const Chart = memo(function Chart({
  session,
  revision,
  selected,
}: {
  session: string;
  revision: number;
  selected?: number;
}) {
  const [plot, outerWidth] = useWidth();
  const [hovered, hover] = useState<number>();
  const { data } = useCall("trajectory/chart", { session, most: MOST_POINTS }, { revision });
  const points = data ?? [];
  const counted = points.some((point) => point.contextTokens > 0);
  const width = Math.max(1, outerWidth - LABELS);
  const marked =
    hovered ??
    (selected === undefined
      ? undefined
      : bisectLeft(
          points.map((point) => point.seq),
          selected,
        ));
  const point = hovered === undefined ? undefined : points[hovered];
  const total = points.at(-1)?.totalCost;
  const placeOf = (event: MouseEvent) =>
    Math.floor(((event.clientX - event.currentTarget.getBoundingClientRect().left) / width) * points.length);
  const open = (event: MouseEvent) => {
    const seq = points[placeOf(event)]?.seq;
    if (seq !== undefined) navigate(trajectoryPath(session, seq), { replace: true });
  };
  const summary = [
    t("{{count}} steps", { count: sum(points, (each) => each.steps) }),
    total && dollars(total),
  ]
    .filter(Boolean)
    .join(" · ");
  return (
    <section className="chart" aria-label={t("Context and cost")}>
      <header className="row">
        {!point && <h2 className="caption grow">{t("Context and cost")}</h2>}
        <span className="clip figure">{point ? describe(point) : summary}</span>
      </header>
      <div ref={plot}>
        <svg
          width={outerWidth}
          height={HEIGHT}
          aria-hidden
          onPointerMove={(event) => hover(placeOf(event))}
          onPointerLeave={() => hover(undefined)}
          onClick={open}
        >
          {counted ? (
            <Plot points={points} width={width} marked={marked} />
          ) : (
            data && (
              <g className="tick">
                <text y={HEIGHT / 2}>{t("No model has reported token counts.")}</text>
              </g>
            )
          )}
        </svg>
      </div>
    </section>
  );
});
