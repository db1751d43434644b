// How often the model still passed when it was let finish from each step that `dsh bisect --rollouts` tried.
import "./report.css";
import { scaleLinear } from "d3-scale";
import { line } from "d3-shape";
import { Link } from "wouter";
import type { Curve, CurvePoint } from "../api/types";
import { t } from "../i18n";
import { percent } from "../i18n/figures";
import { trajectoryPath } from "../shell/routes";
import { useWidth } from "../trajectory/width";
import { AXIS_WIDTH, RateAxis } from "./RateAxis";

const HEIGHT = 96;

export function RolloutCurve({ session, curve }: { session: string; curve: Curve }) {
  const [plot, width] = useWidth();
  const { points, fall, steps } = curve;
  const x = scaleLinear([0, steps], [AXIS_WIDTH + 8, Math.max(AXIS_WIDTH + 8, width - 16)]);
  const y = scaleLinear([0, 1], [HEIGHT - 22, 8]);
  const rate = (point: CurvePoint) => y(point.passed / point.runs);
  return (
    <section className="rates curve" aria-label={t("Pass rate of rollouts")}>
      <header className="row">
        <h2 className="caption">{t("Pass rate of rollouts")}</h2>
        <code className="grow clip faint">{curve.command}</code>
        {fall && (
          <Link className="link" to={trajectoryPath(session, fall.seq)} replace>
            {t("It falls at step {{step}}, {{chance}} sure", {
              step: fall.step,
              chance: percent(Math.min(0.99, Math.floor(100 * fall.confidence) / 100)),
            })}
          </Link>
        )}
      </header>
      <div ref={plot}>
        <svg width={width} height={HEIGHT}>
          <RateAxis y={y} width={width} />
          {fall && (
            <rect className="fall" x={x(fall.step - 1)} width={x(1) - x(0)} y={y(1)} height={y(0) - y(1)} />
          )}
          {x
            .ticks(Math.min(steps, width / 60))
            .filter(Number.isInteger)
            .map((step) => (
              <g key={step} className="tick">
                <text x={x(step)} y={HEIGHT - 5} textAnchor="middle">
                  {step}
                </text>
              </g>
            ))}
          <path d={line((point: CurvePoint) => x(point.step), rate)(points) ?? ""} />
          {points.map((point) => (
            <Link key={point.step} to={trajectoryPath(session, point.seq)} replace>
              <title>
                {t("After step {{step}}, {{passed}} of {{runs}} pass", {
                  step: point.step,
                  passed: point.passed,
                  runs: point.runs,
                })}
              </title>
              <circle cx={x(point.step)} cy={rate(point)} r={5} />
            </Link>
          ))}
        </svg>
      </div>
    </section>
  );
}
