// The half of a sign-in that only this origin has. The cookie is the other half, and every local port is sent that.
const NAME = "dsh-key";

// This runs as the module loads, so the key is out of the address before anything reads or records that.
const given = /^#key=(\w+)$/.exec(location.hash)?.[1];
if (given) {
  history.replaceState(history.state, "", location.pathname + location.search);
  try {
    localStorage.setItem(NAME, given);
  } catch {
    // Without storage, the sign-in lasts until the page is loaded again.
  }
}

export function key() {
  try {
    return localStorage.getItem(NAME) ?? given ?? "";
  } catch {
    return given ?? "";
  }
}

/** Puts the key in the address of an image, a frame or a socket, which can send no header. */
export const keyed = (path: string, query: Record<string, string> = {}) =>
  `${path}?${new URLSearchParams({ ...query, key: key() })}`;
