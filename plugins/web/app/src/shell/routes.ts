// The addresses of sessions and events.
export const chatPath = (session: string) => `/s/${encodeURIComponent(session)}`;

export const trajectoryPath = (session: string, seq?: number) =>
  `${chatPath(session)}/trajectory${seq === undefined ? "" : `/${seq}`}`;

export const comparePath = (a: string, b: string) =>
  `/compare/${encodeURIComponent(a)}/${encodeURIComponent(b)}`;

/** A subagent's session is `ROOT.MEMBER`. */
export const rootOf = (session: string) => session.replace(/\.\d+$/, "");

export const memberOf = (session: string, member: number) => `${rootOf(session)}.${member}`;

export const folderName = (path: string) => path.split("/").findLast(Boolean) ?? path;
