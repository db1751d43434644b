// Type to go somewhere: to a screen, a session, a line in any journal, or a run to compare with.
import "./sessions.css";
import { Autocomplete } from "@base-ui/react/autocomplete";
import { sort, sum } from "d3-array";
import {
  Blocks,
  Cpu,
  GitBranch,
  type LucideIcon,
  MessageSquare,
  Search,
  Settings2,
  SquarePen,
  TextSearch,
} from "lucide-react";
import { useState } from "react";
import { useDebounce } from "use-debounce";
import { navigate } from "wouter/use-browser-location";
import { useCall } from "../api/calls";
import { useServer } from "../api/socket";
import type { Listing } from "../api/types";
import { t } from "../i18n";
import { moment } from "../i18n/figures";
import { closeDialog } from "../shell/overlay";
import { chatPath, comparePath, folderName, rootOf, trajectoryPath } from "../shell/routes";
import { Marked } from "../text/Marked";
import { Modal, ModalTitle } from "../ui/Dialog";
import { Spinner } from "../ui/notices";

const MOST_SESSIONS = 30;
/** The server stops searching at this many matches. */
const MOST_HITS = 100;

interface Destination {
  path: string;
  icon: LucideIcon;
  label: string;
  detail?: string;
}

interface Props {
  title: string;
  query: string;
  onQuery: (query: string) => void;
  destinations: Destination[];
  busy?: boolean;
  error?: Error | null;
  /** How much was found, and how much of it is not listed. */
  tally?: string;
}

function Destinations({ title, query, onQuery, destinations, busy, error, tally }: Props) {
  const go = (path: string) => {
    closeDialog();
    navigate(path);
  };
  return (
    <Modal className="dialog wide palette" onClose={closeDialog}>
      <ModalTitle hidden>{title}</ModalTitle>
      <Autocomplete.Root
        open
        inline
        mode="none"
        items={destinations}
        value={query}
        onValueChange={onQuery}
        itemToStringValue={() => query}
        autoHighlight="always"
        keepHighlight
      >
        <header className="row">
          {busy ? <Spinner /> : <Search />}
          <Autocomplete.Input className="grow" aria-label={title} placeholder={title} />
        </header>
        <Autocomplete.List className="destinations">
          {(destination: Destination) => (
            <Autocomplete.Item
              key={destination.path}
              value={destination}
              className="option"
              onClick={() => go(destination.path)}
            >
              <destination.icon />
              <span className="grow clip">
                <Marked text={destination.label} query={query} />
              </span>
              <small className="clip">{destination.detail}</small>
            </Autocomplete.Item>
          )}
        </Autocomplete.List>
        {destinations.length === 0 && !busy && (
          <p className="empty">{error?.message ?? t("Nothing matches")}</p>
        )}
      </Autocomplete.Root>
      {tally && <output className="faint">{tally}</output>}
    </Modal>
  );
}

const holds = (query: string, text: string) =>
  query
    .toLowerCase()
    .split(/[\s"]+/)
    .every((word) => text.toLowerCase().includes(word));

function useSessions(query: string) {
  const sessions = useServer((server) => server.sessions) ?? [];
  const matching = sessions.filter(
    ({ title, id, cwd, blank }) => !blank && holds(query, `${title} ${id} ${folderName(cwd)}`),
  );
  return sort(matching, (listing) => -listing.updatedAt);
}

const toSession = (listing: Listing, path: string): Destination => ({
  path,
  icon: listing.forkedFrom ? GitBranch : MessageSquare,
  label: listing.title || t("Untitled"),
  detail: `${folderName(listing.cwd)} · ${moment(listing.updatedAt)}`,
});

export function Palette() {
  const [query, setQuery] = useState("");
  const [settled] = useDebounce(query.trim(), 200);
  const search = useCall("session/search", settled ? { query: settled } : null);
  const titled = useSessions(query);
  const sessions = titled
    .slice(0, query ? MOST_SESSIONS : 6)
    .map((listing) => toSession(listing, chatPath(listing.id)));
  const screens = [
    { path: "/", icon: SquarePen, label: t("New session") },
    { path: "/models", icon: Cpu, label: t("Models") },
    { path: "/plugins", icon: Blocks, label: t("Plugins") },
    { path: "/settings", icon: Settings2, label: t("Settings") },
  ].filter((screen) => holds(query, screen.label));
  const hits = (search.data ?? []).flatMap(({ session, title, hits }) =>
    hits.map((hit) => ({
      path: trajectoryPath(session, hit.seq),
      icon: TextSearch,
      label: hit.excerpt,
      detail: rootOf(session) === session ? title : `${t("Subagents")} · ${title}`,
    })),
  );
  const shown = sessions.length + hits.length;
  const found = titled.length + hits.length + sum(search.data ?? [], ({ more }) => more);
  const tally =
    hits.length >= MOST_HITS
      ? t("The newest {{shown}} matches. Add a word to find older ones.", { shown })
      : found > shown
        ? t("{{shown}} of {{found}} matches", { shown, found })
        : t("{{count}} matches", { count: found });
  return (
    <Destinations
      title={t("Search sessions and all that was said in them")}
      query={query}
      onQuery={setQuery}
      destinations={[...sessions, ...screens, ...hits]}
      busy={search.isFetching || settled !== query.trim()}
      error={search.error}
      tally={search.data && found > 0 ? tally : undefined}
    />
  );
}

export function ComparePalette({ listing }: { listing: Listing }) {
  const [query, setQuery] = useState("");
  const related = (other: Listing) =>
    other.id === listing.forkedFrom?.session || other.forkedFrom?.session === listing.id;
  const others = sort(
    useSessions(query).filter((other) => other.id !== listing.id),
    (other) => !related(other),
  );
  const destinations = others
    .slice(0, MOST_SESSIONS)
    .map((other) => toSession(other, comparePath(listing.id, other.id)));
  return (
    <Destinations title={t("Compare with…")} query={query} onQuery={setQuery} destinations={destinations} />
  );
}
