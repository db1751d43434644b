// The lines and labels of a pass rate's axis.
import { percent } from "../i18n/figures";

export const AXIS_WIDTH = 44;

export function RateAxis({ y, width }: { y: (rate: number) => number; width: number }) {
  return [0, 0.5, 1].map((rate) => (
    <g key={rate} className="tick" transform={`translate(0 ${y(rate)})`}>
      <line x1={AXIS_WIDTH - 6} x2={width} />
      <text x={AXIS_WIDTH - 10} y={3.5} textAnchor="end">
        {percent(rate)}
      </text>
    </g>
  ));
}
