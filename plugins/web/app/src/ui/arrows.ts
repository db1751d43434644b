// Moves through a list by the arrow keys, so that Tab need not stop at each of its items.
import type { KeyboardEvent } from "react";

/** For the `onKeyDown` of the links that `selector` finds within the closest `list`. */
export const arrowsAmong = (list: string, selector: string) => (event: KeyboardEvent<HTMLElement>) => {
  const items = [...(event.currentTarget.closest(list)?.querySelectorAll<HTMLElement>(selector) ?? [])];
  const here = items.indexOf(event.currentTarget);
  const target = { ArrowDown: here + 1, ArrowUp: here - 1, Home: 0, End: items.length - 1 }[event.key];
  if (target === undefined) return;
  event.preventDefault();
  items[target]?.focus();
};
