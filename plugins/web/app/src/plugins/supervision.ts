// Lays the rows out as they are supervised: each under the row whose restart takes it along.
import { greatest, group } from "d3-array";
import type { RowInfo } from "../api/types";

export interface Branch {
  row: RowInfo;
  depth: number;
}

export function providerOf(rows: RowInfo[], seam: string) {
  return greatest(
    rows.filter((row) => row.provides.includes(seam)),
    (row) => row.enabled,
  );
}

export function supervisionTree(rows: RowInfo[]): Branch[] {
  const parents = new Map<RowInfo, RowInfo | undefined>();
  const depthOf = (row?: RowInfo): number => (row ? 1 + depthOf(parentOf(row)) : 0);
  function parentOf(row: RowInfo): RowInfo | undefined {
    if (!parents.has(row)) {
      // Set first, so that rows which need each other end the search.
      parents.set(row, undefined);
      const descends = (other?: RowInfo): boolean =>
        other !== undefined && (other === row || descends(parentOf(other)));
      const needed = row.injects
        .map((seam) => providerOf(rows, seam))
        .filter((provider) => provider && !descends(provider));
      parents.set(
        row,
        rows.find(({ id }) => id === row.group) ?? greatest(needed, (provider) => depthOf(provider)),
      );
    }
    return parents.get(row);
  }
  const children = group(rows, parentOf);
  const below = (parent: RowInfo | undefined, depth: number): Branch[] =>
    (children.get(parent) ?? []).flatMap((row) => [{ row, depth }, ...below(row, depth + 1)]);
  return below(undefined, 0);
}
