// Passing messages, which any code may raise.
import { Toast } from "@base-ui/react/toast";

export const toasts = Toast.createToastManager();

const lastingIds: string[] = [];

/** A lasting one stays until it is closed or a dialog needs its place, as it may say how to undo something. */
export function announce(description: string, { lasting = false } = {}) {
  const id = toasts.add({ description, timeout: lasting ? 0 : undefined });
  if (lasting) lastingIds.push(id);
}

export function closeLasting() {
  for (const id of lastingIds.splice(0)) toasts.close(id);
}

export function reportFailure(error: unknown) {
  const description = error instanceof Error ? error.message : String(error);
  toasts.add({ description, type: "failure", timeout: 10_000 });
}
