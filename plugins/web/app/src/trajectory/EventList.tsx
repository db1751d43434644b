// The events as a virtual list, which follows the journal's end until the reader leaves it.
import { useVirtualizer } from "@tanstack/react-virtual";
import { bisectLeft } from "d3-array";
import { SearchX } from "lucide-react";
import { type KeyboardEvent, memo, useEffectEvent, useLayoutEffect, useRef, useState } from "react";
import type { EventRow } from "../api/types";
import { t, term } from "../i18n";
import { clock, duration } from "../i18n/figures";
import { trajectoryPath } from "../shell/routes";
import { Marked } from "../text/Marked";
import { Button } from "../ui/Button";
import { Empty } from "../ui/notices";
import { type Index, useRows } from "./journal";

const ROW = 26;
/** Firefox draws no element taller than 17.8 million pixels, so a longer list is shown a stretch at a time. */
const STRETCH = 400_000;
/** How many rows beyond those in view are fetched with them, on each side. */
const AHEAD = 40;

const Cells = memo(function Cells({ row, query }: { row: EventRow; query: string }) {
  return (
    <>
      <span className="when">{clock(row.time)}</span>
      <span className="node" data-source={row.source} />
      <span className="kind clip" data-source={row.source} title={row.kind}>
        {term(row.label)}
      </span>
      <span className="summary clip">
        <Marked text={row.summary} query={query} lead={12} />
      </span>
      <span className="took">{row.durationMs != null && duration(row.durationMs)}</span>
    </>
  );
});

interface Props {
  session: string;
  index: Index;
  selected?: number;
  onSelect: (seq?: number) => void;
}

export function EventList({ session, index: { seqs, filter, from }, selected, onSelect }: Props) {
  const scroller = useRef<HTMLDivElement>(null);
  const following = useRef(selected === undefined && !filter.query);
  const place = selected === undefined ? undefined : bisectLeft(seqs, selected);
  const lastStretch = Math.max(0, seqs.length - STRETCH);
  const [turnedTo, turnTo] = useState<{ selected?: number; first: number }>();
  const around =
    place === undefined ? lastStretch : Math.max(0, Math.floor(place / (STRETCH / 2) - 0.5) * (STRETCH / 2));
  const first = Math.min(lastStretch, turnedTo && turnedTo.selected === selected ? turnedTo.first : around);
  const count = Math.min(STRETCH, seqs.length);
  const list = useVirtualizer({
    count,
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW,
    overscan: 8,
    initialOffset: following.current ? count * ROW : 0,
  });
  const shown = list.getVirtualItems();
  const top = first + (shown[0]?.index ?? 0);
  const bottom = top + shown.length;
  const rows = useRows(
    session,
    filter.query,
    seqs.slice(top, bottom),
    seqs.slice(Math.max(0, top - AHEAD), bottom + AHEAD),
  );

  const reveal = useEffectEvent(() => {
    if (place === undefined) return;
    following.current = false;
    list.scrollToIndex(Math.min(place - first, count - 1), {
      align: place < top || place > bottom ? "center" : "auto",
    });
  });
  const follow = useEffectEvent(() => following.current && list.scrollToOffset(count * ROW));
  // The arrow keys work at once, unless the list was drawn anew for a search that is being typed.
  useLayoutEffect(() => {
    if (!document.activeElement?.matches("input")) scroller.current?.focus({ preventScroll: true });
  }, []);
  useLayoutEffect(() => reveal(), [selected, filter, from]);
  useLayoutEffect(() => void follow(), [seqs]);

  function move(event: KeyboardEvent) {
    const here = place ?? Math.min(bottom, seqs.length);
    const next = place !== undefined && seqs[place] === selected ? here + 1 : here;
    const page = Math.floor((scroller.current?.clientHeight ?? 0) / ROW);
    const targets: Record<string, number> = {
      ArrowDown: next,
      j: next,
      ArrowUp: here - 1,
      k: here - 1,
      PageDown: here + page,
      PageUp: here - page,
      Home: 0,
      End: seqs.length,
    };
    const target = targets[event.key];
    if (target === undefined || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    onSelect(seqs[Math.max(0, Math.min(target, seqs.length - 1))]);
  }

  function turn(by: number) {
    following.current = false;
    const to = Math.max(0, Math.min(first + by, lastStretch));
    turnTo({ selected, first: to });
    scroller.current?.scrollBy(0, (first - to) * ROW);
  }

  if (seqs.length === 0) return <Empty icon={SearchX} title={t("Nothing matches")} />;
  return (
    <div className="events">
      {first > 0 && top === first && (
        <Button className="earlier" onClick={() => turn(-STRETCH / 2)}>
          {t("Earlier events")}
        </Button>
      )}
      <div
        ref={scroller}
        className="scroller"
        role="listbox"
        data-opener
        tabIndex={0}
        aria-label={t("Events")}
        aria-activedescendant={selected === undefined ? undefined : `event-${selected}`}
        onKeyDown={move}
        onScroll={({ currentTarget: { scrollTop, scrollHeight, clientHeight } }) =>
          (following.current = first === lastStretch && scrollHeight - scrollTop - clientHeight < ROW)
        }
      >
        <div style={{ height: list.getTotalSize() }}>
          {shown.map(({ index, start }) => {
            const seq = seqs[first + index] ?? 0;
            const row = rows.get(seq);
            return (
              <a
                key={seq}
                id={`event-${seq}`}
                className="event"
                href={trajectoryPath(session, seq)}
                role="option"
                tabIndex={-1}
                aria-selected={seq === selected}
                aria-posinset={first + index + 1}
                aria-setsize={seqs.length}
                data-says={row?.tone}
                style={{ top: start }}
                onClick={(event) => {
                  if (event.ctrlKey || event.metaKey) return;
                  event.preventDefault();
                  scroller.current?.focus();
                  onSelect(seq);
                }}
              >
                <span className="seq">{seq}</span>
                {row && <Cells row={row} query={filter.query} />}
              </a>
            );
          })}
        </div>
      </div>
      {first < lastStretch && bottom === first + count && (
        <Button className="later" onClick={() => turn(STRETCH / 2)}>
          {t("Later events")}
        </Button>
      )}
    </div>
  );
}
