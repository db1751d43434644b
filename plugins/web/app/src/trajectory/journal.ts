// Reads a journal for the event list: the numbers of all events that pass the filter, and the rows in view.
import { useEffect, useRef, useState } from "react";
import { call } from "../api/calls";
import { useLinked } from "../api/socket";
import type { EventRow, EventSource } from "../api/types";

/** How many of the last events are listed first, so that a long session opens as fast as a short one. */
const TAIL = 400;
const MOST_KEPT_ROWS = 4000;

export interface Filter {
  sources: EventSource[];
  query: string;
  failures: boolean;
}

export interface Index {
  filter: Filter;
  seqs: number[];
  /** The events from `from` up to `next` have been looked at. */
  from: number;
  next: number;
}

/** Until a new filter's index has come, this is the previous filter's. `end` is the journal's length. */
export function useIndex(session: string, filter: Filter, end: number) {
  const [index, setIndex] = useState<Index>();
  const [error, setError] = useState<Error>();
  const linked = useLinked();
  const known = index?.filter === filter ? index : undefined;
  const tail = filter.query || filter.failures ? 0 : Math.max(0, end - TAIL);
  // Only one call is under way at a time, however often the journal grows.
  const asking = useRef<Filter>(undefined);
  useEffect(() => {
    if (!linked || asking.current === filter || (known?.from === 0 && known.next >= end)) return;
    asking.current = filter;
    const grows = known?.from === 0;
    const from = !known ? tail : grows ? known.next : 0;
    const settle = (outcome: () => void) => {
      if (asking.current !== filter) return;
      asking.current = undefined;
      outcome();
    };
    call("trajectory/index", { session, ...filter, from }).then(
      ({ seqs, next }) =>
        settle(() => {
          setError(undefined);
          if (!grows) setIndex({ filter, seqs, from, next });
          else if (next > known.next)
            setIndex({ ...known, next, seqs: seqs.length > 0 ? known.seqs.concat(seqs) : known.seqs });
        }),
      (failure) => settle(() => setError(failure)),
    );
  }, [session, filter, known, end, tail, linked]);
  return { index, error: known ? undefined : error, whole: known?.from === 0 };
}

/** The component must be keyed by the query, which changes what a row says. */
export function useRows(session: string, query: string, wanted: number[], ahead: number[]) {
  const [rows, setRows] = useState(new Map<number, EventRow | undefined>());
  const linked = useLinked();
  const asking = useRef(false);
  useEffect(() => {
    if (!linked || asking.current || wanted.every((seq) => rows.has(seq))) return;
    asking.current = true;
    const kept = rows.size > MOST_KEPT_ROWS ? new Map() : rows;
    const seqs = ahead.filter((seq) => !kept.has(seq));
    call("trajectory/rows", { session, seqs, query: query || null })
      .finally(() => (asking.current = false))
      .then(
        (found) =>
          setRows(
            new Map([
              ...kept,
              ...seqs.map((seq) => [seq, undefined] as const),
              ...found.map((row) => [row.seq, row] as const),
            ]),
          ),
        // The rows stay blank, and are asked for again when the list next moves or the link comes back.
        () => {},
      );
  });
  return rows;
}
