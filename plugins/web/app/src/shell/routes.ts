// The addresses of sessions and events.
export const chatPath = (session: string) => `/s/${encodeURIComponent(session)}`;

export const trajectoryPath = (session: string, seq?: number) =>
  `${chatPath(session)}/trajectory${seq === undefined ? "" : `/${seq}`}`;

export const comparePath = (a: string, b: string) =>
  `/compare/${encodeURIComponent(a)}/${encodeURIComponent(b)}`;

export const reportPath = (by: string) => (by ? `/report?${new URLSearchParams({ by })}` : "/report");

/** A subagent's session is `ROOT.MEMBER`. */
export const rootOf = (session: string) => session.replace(/\.\d+$/, "");

export const memberOf = (session: string, member: number) => `${rootOf(session)}.${member}`;

/** Gives the last name in a path, or as many of its last names as tell it from the `others`. */
export function folderName(path: string, others: string[] = []) {
  const ending = (of: string, names: number) => of.split("/").filter(Boolean).slice(-names).join("/");
  const isShared = (names: number) =>
    others.some((other) => other !== path && ending(other, names) === ending(path, names));
  let names = 1;
  while (names < path.split("/").length && isShared(names)) names++;
  return ending(path, names) || path;
}
