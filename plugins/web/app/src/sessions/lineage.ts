// Orders sessions for the sidebar: by workspace, newest first, with each fork under its origin.
import { group, max, sort } from "d3-array";
import type { Listing } from "../api/types";

export interface Descendant {
  listing: Listing;
  depth: number;
}

function families(listings: Listing[]): Descendant[] {
  const ids = new Set(listings.map((listing) => listing.id));
  const forks = group(listings, ({ forkedFrom }) =>
    forkedFrom && ids.has(forkedFrom.session) ? forkedFrom.session : null,
  );
  const below = (origin: string | null, depth: number): Descendant[] => {
    const lines = (forks.get(origin) ?? []).map((listing) => [
      { listing, depth },
      ...below(listing.id, depth + 1),
    ]);
    return sort(lines, (line) => -(max(line, ({ listing }) => listing.updatedAt) ?? 0)).flat();
  };
  return below(null, 0);
}

/** A try that is at work in a copy counts as being in the folder of the session that it is for. */
export function folderOf(listings: Listing[]) {
  const folders = new Map(listings.map(({ id, cwd }) => [id, cwd]));
  return ({ tags, cwd }: Listing) => folders.get(tags["try-of"] ?? "") ?? cwd;
}

/** Workspaces keep their places while sessions run: those in `folders` first, then the others by name. */
export function byWorkspace(listings: Listing[], folders: string[]): [string, Descendant[]][] {
  const used = group(
    listings.filter((listing) => !listing.blank),
    folderOf(listings),
  );
  return [...new Set([...folders, ...sort(used.keys())])].map((folder) => [
    folder,
    families(used.get(folder) ?? []),
  ]);
}
