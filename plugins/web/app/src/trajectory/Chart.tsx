// The size of the context and the cost, step by step.
import { bisectRight, max, sum } from "d3-array";
import { scaleLinear } from "d3-scale";
import { area, curveStepAfter } from "d3-shape";
import { memo, type MouseEvent, useState } from "react";
import { navigate } from "wouter/use-browser-location";
import { useCall } from "../api/calls";
import type { ChartPoint, ChatStatus } from "../api/types";
import { coverage } from "../chat/Figures";
import { t } from "../i18n";
import { cost as costText, dollars, isNothing, short } from "../i18n/figures";
import { trajectoryPath } from "../shell/routes";
import { useWidth } from "./width";

const HEIGHT = 100;
const COST_HEIGHT = 26;
const LABELS = 54;
const MOST_POINTS = 160;

function describe({ turn, step, steps, contextTokens, cost, unpriced, inherited, cacheBreak }: ChartPoint) {
  const [at, n, paid] = [`${turn}.${step}`, short(contextTokens), costText({ usage: { cost }, unpriced })];
  return [
    steps > 1
      ? t("{{steps}} steps to {{at}} · {{paid}} in all · up to {{n}} tokens", { steps, at, paid, n })
      : `${at} · ${t("{{n}} tokens", { n })} · ${paid}`,
    inherited && t("before the fork"),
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
              data-inherited={point.inherited}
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
      {marked !== undefined && marked >= 0 && marked < points.length && (
        <rect className="marked" x={x(marked)} width={Math.max(1.5, x(1))} height={HEIGHT} />
      )}
    </>
  );
}

export const Chart = memo(function Chart({
  session,
  revision,
  selected,
  chat,
}: {
  session: string;
  revision: number;
  selected?: number;
  chat?: ChatStatus;
}) {
  const [plot, outerWidth] = useWidth();
  const [hovered, hover] = useState<number>();
  const { data } = useCall("trajectory/chart", { session, most: MOST_POINTS }, { revision });
  const points = data ?? [];
  const counted = points.some((point) => point.contextTokens > 0);
  const width = Math.max(1, outerWidth - LABELS);
  const starts = points.map((point) => point.from);
  const marked = hovered ?? (selected === undefined ? undefined : bisectRight(starts, selected) - 1);
  const point = hovered === undefined ? undefined : points[hovered];
  const placeOf = (event: MouseEvent) =>
    Math.floor(((event.clientX - event.currentTarget.getBoundingClientRect().left) / width) * points.length);
  const open = (event: MouseEvent) => {
    const seq = points[placeOf(event)]?.seq;
    if (seq !== undefined) navigate(trajectoryPath(session, seq), { replace: true });
  };
  const summary = [
    t("{{count}} steps", { count: sum(points, (each) => each.steps) }),
    chat &&
      !isNothing(chat.spend) &&
      `${costText(chat.spend)} ${isNothing(chat.inheritedSpend) ? "" : t("since the fork")}`.trim(),
  ]
    .filter(Boolean)
    .join(" · ");
  return (
    <section className="chart" aria-label={t("Context and cost")}>
      <header className="row">
        {!point && <h2 className="caption grow clip">{t("Context and cost")}</h2>}
        <span className="clip figure" title={chat && coverage(chat)}>
          {point ? describe(point) : summary}
        </span>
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
