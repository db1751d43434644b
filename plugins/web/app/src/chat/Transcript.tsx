// The conversation as a virtual list that follows its end, and pages in what came before.
import { useVirtualizer } from "@tanstack/react-virtual";
import { ArrowDown } from "lucide-react";
import { useCallback, useEffect, useEffectEvent, useLayoutEffect, useMemo, useRef, useState } from "react";
import { t } from "../i18n";
import { useWords } from "../plugins/drawings";
import { WorkingMark } from "../plugins/Panels";
import { type Feed, keyText, useFed } from "../session/feed";
import { IconButton } from "../ui/Button";
import { Item } from "./Item";
import { linesOf } from "./lines";

/** Within this many pixels of the end, the reader is following it. */
const NEAR_END = 60;
/** Within this many items of the start, the page before is fetched. */
const NEAR_START = 15;

function Activity({ feed }: { feed: Feed }) {
  const activity = useFed(feed, ({ view }) => (view?.status === "running" ? view.chat.activity : undefined));
  const drafting = useFed(feed, (state) => state.drafting);
  const own = useWords("working");
  if (activity !== "thinking" && activity !== "compacting") return null;
  const thinking = drafting ? t("Writing a call to {{tool}}", { tool: drafting }) : (own ?? t("Working"));
  return (
    <output className="row faint activity">
      <WorkingMark /> {activity === "compacting" ? t("Compacting the history") : thinking}
    </output>
  );
}

export function Transcript({ feed }: { feed: Feed }) {
  const all = useFed(feed, (state) => state.items);
  const items = useMemo(() => linesOf(all), [all]);
  const older = useFed(feed, (state) => state.older);
  const scroller = useRef<HTMLDivElement>(null);
  const lastTop = useRef(0);
  const [following, setFollowing] = useState(true);
  const list = useVirtualizer({
    count: items.length,
    getScrollElement: () => scroller.current,
    getItemKey: useCallback((place: number) => (items[place] ? keyText(items[place].key) : place), [items]),
    estimateSize: () => 40,
    anchorTo: "end",
    followOnAppend: true,
    scrollEndThreshold: NEAR_END,
    overscan: 6,
    paddingStart: 16,
    paddingEnd: 44,
    // It opens at the end, so the first items are never drawn.
    initialOffset: () => items.length * 40,
  });
  const shown = list.getVirtualItems();
  const nearStart = (shown[0]?.index ?? 0) < NEAR_START;
  const height = list.scrollRect?.height;
  const length = list.getTotalSize();

  // Items grow as they are measured and written, and the dock under the list grows and shrinks.
  const keepUp = useEffectEvent(() => following && list.scrollToEnd());
  useLayoutEffect(() => void keepUp(), [height, length]);
  useEffect(() => {
    if (nearStart && older !== null) void feed.loadOlder();
  }, [feed, nearStart, older]);

  /** The reader leaves the end only by scrolling up, not by the end moving away. */
  function scrolled({ scrollTop, scrollHeight, clientHeight }: Element) {
    if (scrollHeight - scrollTop - clientHeight <= NEAR_END) setFollowing(true);
    else if (scrollTop < lastTop.current) setFollowing(false);
    lastTop.current = scrollTop;
  }

  return (
    <div className="transcript">
      <div
        ref={scroller}
        className="scroller"
        role="log"
        tabIndex={0}
        aria-label={t("Conversation")}
        aria-live="off"
        onScroll={({ currentTarget }) => scrolled(currentTarget)}
      >
        <div className="column" style={{ height: length }}>
          {shown.map(({ key, index, start }) => {
            const item = items[index];
            return (
              item && (
                <div
                  key={key}
                  ref={list.measureElement}
                  data-index={index}
                  className="item"
                  data-type={item.body.type}
                  style={{ top: start }}
                >
                  <Item item={item} feed={feed} />
                </div>
              )
            );
          })}
          <Activity feed={feed} />
        </div>
      </div>
      {!following && (
        <IconButton
          kind="plain"
          className="to-end"
          icon={ArrowDown}
          label={t("Go to the end")}
          onClick={() => list.scrollToEnd()}
        />
      )}
    </div>
  );
}
