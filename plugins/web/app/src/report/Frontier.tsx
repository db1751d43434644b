// Each group's pass rate against what a run of it takes: dollars if every price is known, else tokens.
import { max } from "d3-array";
import { scaleLinear } from "d3-scale";
import type { Group } from "../api/types";
import { t } from "../i18n";
import { dollars, short } from "../i18n/figures";
import { useWidth } from "../trajectory/width";
import { AXIS_WIDTH, RateAxis } from "./RateAxis";

const HEIGHT = 220;
/** With more groups, their names would cover each other, and show only under the pointer. */
const MOST_NAMED = 12;

interface Props {
  groups: Group[];
  name: (group: Group) => string;
}

function Plot({ groups, name }: Props) {
  const [plot, width] = useWidth();
  const isPriced = groups.every((group) => group.cost);
  const amount = (group: Group) => (isPriced ? (group.cost ?? 0) : group.tokens) / group.runs;
  const x = scaleLinear(
    [0, 1.15 * (max(groups, amount) || 1)],
    [AXIS_WIDTH, Math.max(AXIS_WIDTH, width - 24)],
  );
  const y = scaleLinear([0, 1], [HEIGHT - 26, 12]);
  const title = isPriced ? t("Pass rate against cost per run") : t("Pass rate against tokens per run");
  return (
    <section className="card rates frontier" aria-label={title}>
      <h3>{title}</h3>
      <div ref={plot}>
        <svg width={width} height={HEIGHT} aria-hidden>
          <RateAxis y={y} width={width} />
          {x.ticks(width / 160).map((tick) => (
            <g key={tick} className="tick">
              <text x={x(tick)} y={HEIGHT - 6} textAnchor="middle">
                {isPriced ? dollars(tick) : short(tick)}
              </text>
            </g>
          ))}
          {groups.map((group, place) => {
            const [low, high] = group.interval ?? [0, 1];
            return (
              <g key={place} transform={`translate(${x(amount(group))} 0)`}>
                <title>{name(group)}</title>
                <line className="interval" y1={y(low)} y2={y(high)} />
                <circle cy={y(group.passRate ?? 0)} r={5} />
                {groups.length <= MOST_NAMED && (
                  <text className="name" x={10} y={y(group.passRate ?? 0) + 4}>
                    {name(group)}
                  </text>
                )}
              </g>
            );
          })}
        </svg>
      </div>
    </section>
  );
}

export function Frontier({ groups, name }: Props) {
  const scored = groups.filter((group) => group.passRate !== null);
  return scored.length > 1 && <Plot groups={scored} name={name} />;
}
