// Calls to the server, and the cache of their answers.
import { QueryClient, skipToken, useMutation, useQuery } from "@tanstack/react-query";
import { t } from "../i18n";
import { reportFailure } from "../ui/toasts";
import type { Attachment, Calls } from "./types";

type Name = keyof Calls;
type Input<N extends Name> = Calls[N]["input"];
type Output<N extends Name> = Calls[N]["output"];

/** No answer came, so the call may or may not have been carried out. */
export class Unreachable extends Error {}

/** What a proxy says for a server that is down, and the server for a call that a restart cut off. */
const GATEWAY_FAILURES = [502, 503, 504];

async function post<Answer>(path: string, type: string, body: BodyInit): Promise<Answer> {
  const unreachable = (why = t("The server cannot be reached. Is dsh web still running?")) =>
    new Unreachable(why);
  const response = await fetch(`/api/${path}`, {
    method: "POST",
    headers: { "content-type": type },
    body,
  }).catch(() => {
    throw unreachable();
  });
  const answer = await response.json().catch(() => undefined);
  if (response.ok && answer !== undefined) return answer;
  if (response.ok || GATEWAY_FAILURES.includes(response.status)) throw unreachable(answer?.error);
  throw new Error(answer?.error ?? `${response.status} ${response.statusText}`);
}

export const call = <N extends Name>(name: N, input: Input<N>) =>
  post<Output<N>>(name, "application/json", JSON.stringify(input));

export const uploadImage = (file: File) => post<Attachment>("image", "application/octet-stream", file);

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
