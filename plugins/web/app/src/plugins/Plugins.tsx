// The plugins screen: the live supervision tree, and what waits for the user's approval.
import "./plugins.css";
import { SearchX } from "lucide-react";
import { useMemo, useState } from "react";
import { Link, useLocation } from "wouter";
import { useCall } from "../api/calls";
import { useServer } from "../api/socket";
import type { RowInfo } from "../api/types";
import { AskCard, reviewsPlugin } from "../chat/AskCard";
import { t } from "../i18n";
import { TopBar } from "../shell/Page";
import { arrowsAmong } from "../ui/arrows";
import { SearchField, Segments } from "../ui/fields";
import { Awaiting, Badge, Empty, Notice } from "../ui/notices";
import { Installed } from "./Installed";
import { RowDetails } from "./RowDetails";
import { rowPath, RowSwitch, stateName, stateTones } from "./RowState";
import { type Branch, supervisionTree } from "./supervision";

const views = {
  all: () => true,
  troubled: (row: RowInfo) => row.state === "failed" || row.state === "waiting" || row.restarts > 0,
  off: (row: RowInfo) => !row.enabled,
};

const reveal = (item: Element | null) => void item?.scrollIntoView({ block: "nearest" });

interface RowProps extends Branch {
  selected: boolean;
  /** Tab stops at one row, and the arrow keys lead to the others. */
  isTabStop: boolean;
  onFocus: () => void;
}

function Row({ row, depth, selected, isTabStop, onFocus }: RowProps) {
  const seams = row.provides.filter((seam) => seam !== row.id);
  const trouble = row.state === "failed" ? row.error : row.waitsFor;
  return (
    <li className="row" data-state={row.state} aria-current={selected} ref={selected ? reveal : undefined}>
      <Link
        className="row grow"
        to={rowPath(row.id)}
        replace
        tabIndex={isTabStop ? 0 : -1}
        data-opener={selected || undefined}
        onFocus={onFocus}
        onKeyDown={arrowsAmong("ul", "li > a")}
      >
        <span className="guides" style={{ width: depth * 18 }} />
        <span className="light" data-tone={stateTones[row.state]} />
        <span className="mono name clip">{row.id}</span>
        <span className="clip grow faint">
          {trouble ?? (seams.length > 0 && t("provides {{seams}}", { seams: seams.join(", ") }))}
        </span>
        {row.restarts > 0 && <Badge tone="warn">{t("{{count}} restarts", { count: row.restarts })}</Badge>}
        <span className="state" data-tone={stateTones[row.state]}>
          {stateName(row)}
        </span>
      </Link>
      <RowSwitch row={row} tabIndex={isTabStop ? 0 : -1} />
    </li>
  );
}

export function Plugins() {
  // The router decodes only some of an address, so the address itself is compared.
  useLocation();
  const [focused, setFocused] = useState<string>();
  const { data, error } = useCall("plugin/list", {});
  const approvals = useServer((server) => server.asks).filter(
    ({ body }) => body.type === "questions" && body.questions.some(reviewsPlugin),
  );
  const [query, setQuery] = useState("");
  const [view, setView] = useState<keyof typeof views>("all");
  const rows = useMemo(() => data?.rows ?? [], [data]);
  const tree = useMemo(() => supervisionTree(rows), [rows]);
  const shown = tree.filter(
    ({ row }) =>
      views[view](row) &&
      `${row.id} ${row.plugin} ${row.provides} ${data?.tools[row.id] ?? ""}`.includes(
        query.trim().toLowerCase(),
      ),
  );
  const chosen = rows.find((row) => rowPath(row.id) === location.pathname);
  const tabStop = shown.find(({ row }) => row.id === (focused ?? chosen?.id)) ?? shown[0];
  const choice = (name: keyof typeof views, label: string): [keyof typeof views, string] => [
    name,
    `${label} ${rows.filter(views[name]).length}`,
  ];
  return (
    <>
      <TopBar title={t("Plugins")} />
      <div className="plugins">
        <div className="tree" tabIndex={-1}>
          <div className="stack">
            {approvals[0] && (
              <AskCard key={approvals[0].id} ask={approvals[0]} others={approvals.length - 1} />
            )}
            {data?.problem && <Notice tone="bad">{data.problem}</Notice>}
            <Installed />
            <div className="row wrap">
              <SearchField label={t("Find a plugin")} value={query} onSearch={setQuery} />
              <Segments
                label={t("Show")}
                value={view}
                choices={[
                  choice("all", t("All")),
                  choice("troubled", t("Troubled")),
                  choice("off", t("Off")),
                ]}
                onPick={setView}
              />
            </div>
            <p className="faint">
              {t(
                "Each plugin is under the one that it needs, and restarts with it. Changes take effect between steps.",
              )}
            </p>
            {!data ? (
              <Awaiting error={error} />
            ) : shown.length === 0 ? (
              <Empty icon={SearchX} title={t("Nothing matches")} />
            ) : (
              <ul className="card" aria-label={t("Plugins")}>
                {shown.map(({ row, depth }) => (
                  <Row
                    key={row.id}
                    row={row}
                    depth={shown.length === tree.length ? depth : 0}
                    selected={row === chosen}
                    isTabStop={row === tabStop?.row}
                    onFocus={() => setFocused(row.id)}
                  />
                ))}
              </ul>
            )}
          </div>
        </div>
        {chosen && (
          <RowDetails key={chosen.id} row={chosen} rows={rows} tools={data?.tools[chosen.id] ?? []} />
        )}
      </div>
    </>
  );
}
