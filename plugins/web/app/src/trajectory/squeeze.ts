// A time axis on which idle stretches take little room, so that a day's pause does not hide a minute's work.
import { sort, sum } from "d3-array";
import { scaleLinear } from "d3-scale";
import type { Span, Timeline } from "../api/types";

/** A pause is squeezed to this share of the working time, if it is longer than that and than a second. */
const PAUSE_SHARE = 0.02;

const isWait = (span: Span) => span.kind === "wait";

/** Waiting for the user is no work, and nor is the call around it: a question, or a subagent that asks. */
function workOf(lanes: Timeline["lanes"]) {
  const anyones = lanes.flatMap((lane) => lane.spans.filter(isWait));
  return lanes.flatMap(({ spans }) => {
    const own = spans.filter(isWait);
    const holdsWait = ({ kind, label, count, start, end }: Span) =>
      kind === "tool" &&
      count === 1 &&
      (label.startsWith("subagent") ? anyones : own).some((wait) => start <= wait.start && wait.end <= end);
    return spans.filter((span) => !isWait(span) && !holdsWait(span));
  });
}

export function squeeze({ start, end, lanes }: Timeline) {
  const work = sort(workOf(lanes), (span) => span.start);
  const gaps: [number, number][] = [];
  let reached = start;
  for (const span of [...work, { start: end, end }]) {
    if (span.start - reached > 1000) gaps.push([reached, span.start]);
    reached = Math.max(reached, span.end);
  }
  const room = Math.max(1, (end - start - sum(gaps, ([from, to]) => to - from)) * PAUSE_SHARE);
  const pauses = gaps.filter(([from, to]) => to - from > room);
  const times = [start - 1];
  const places = [-1];
  const reach = (time: number, most = Infinity) => {
    places.push((places.at(-1) ?? 0) + Math.min(most, time - (times.at(-1) ?? time)));
    times.push(time);
  };
  for (const [from, to] of pauses) {
    reach(from);
    reach(to, room);
  }
  reach(Math.max(end, reached) + 1);
  return { place: scaleLinear(times, places), length: places.at(-1) ?? 1, pauses };
}
