// Calls to the server, and the cache of their answers.
import { QueryClient, skipToken, useMutation, useQuery } from "@tanstack/react-query";
import { t } from "../i18n";
import { forBrowser } from "../i18n/advice";
import { reportFailure } from "../ui/toasts";
import { key } from "./key";
import type { Attachment, Calls, Imported } from "./types";

type Name = keyof Calls;
type Input<N extends Name> = Calls[N]["input"];
type Output<N extends Name> = Calls[N]["output"];

/** No answer came, so the call may or may not have been carried out. */
export class Unreachable extends Error {}

/** What a proxy says for a server that is down, and the server for a call that a restart cut off. */
const GATEWAY_FAILURES = [502, 503, 504];

function unreachable(why = t("The server cannot be reached. Is dsh web still running?")): never {
  throw new Unreachable(why);
}

async function request(path: string, how?: RequestInit): Promise<Response> {
  const headers = { ...how?.headers, "x-dsh-key": key() };
  const response = await fetch(`/api/${path}`, { ...how, headers }).catch(() => unreachable());
  if (response.ok) return response;
  const why = (await response.json().catch(() => undefined))?.error;
  if (GATEWAY_FAILURES.includes(response.status)) unreachable(why);
  throw new Error(why ? forBrowser(why) : `${response.status} ${response.statusText}`);
}

async function post<Answer>(
  path: string,
  type: string,
  body: BodyInit,
  signal?: AbortSignal,
): Promise<Answer> {
  const response = await request(path, { method: "POST", headers: { "content-type": type }, body, signal });
  return response.json().catch(() => unreachable());
}

export const call = <N extends Name>(name: N, input: Input<N>, signal?: AbortSignal) =>
  post<Output<N>>(name, "application/json", JSON.stringify(input), signal);

export const uploadImage = (file: File) => post<Attachment>("image", "application/octet-stream", file);

export const uploadArchive = (file: File) => post<Imported>("import", "application/octet-stream", file);

export async function fetchExport(session: string, format: string) {
  const response = await request(`export?${new URLSearchParams({ session, format })}`);
  const name = response.headers.get("content-disposition")?.split('"')[1];
  return new File([await response.blob()], name ?? session, { type: "application/octet-stream" });
}

// The server is usually on this machine, so whether the browser is online says nothing.
export const answers = new QueryClient({
  defaultOptions: {
    queries: { retry: false, refetchOnWindowFocus: false, networkMode: "always", gcTime: 30_000 },
    mutations: { networkMode: "always" },
  },
});

interface Asking {
  /** Asks again whenever this changes. */
  revision?: number;
  /** Shows the previous answer until the next has come. */
  keep?: boolean;
}

/** The answer to a call that only reads. With a null input nothing is asked. */
export function useCall<N extends Name>(
  name: N,
  input: Input<N> | null,
  { revision, keep = revision !== undefined }: Asking = {},
) {
  return useQuery({
    queryKey: [name, input, revision],
    queryFn: input ? () => call(name, input) : skipToken,
    placeholderData: (previous) => (keep && input ? previous : undefined),
  });
}

/** A call that changes something, for a form that shows its progress and its error. */
export function useAction<N extends Name>(name: N, onSuccess?: (output: Output<N>) => void) {
  return useMutation({ mutationFn: (input: Input<N>) => call(name, input), onSuccess });
}

/** A call that changes something, for a control with no place of its own for an error. */
export function act<N extends Name>(name: N, input: Input<N>, then?: (output: Output<N>) => void) {
  call(name, input).then(then, reportFailure);
}

export function refetch(...names: Name[]) {
  for (const name of names) void answers.invalidateQueries({ queryKey: [name] });
}
