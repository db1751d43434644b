// Passing messages, which any code may raise.
import { Toast } from "@base-ui/react/toast";

export const toasts = Toast.createToastManager();

/** A lasting one stays until it is closed, as it may say how to undo something. */
export function announce(description: string, { lasting = false } = {}) {
  toasts.add({ description, timeout: lasting ? 0 : undefined });
}

export function reportFailure(error: unknown) {
  const description = error instanceof Error ? error.message : String(error);
  toasts.add({ description, type: "failure", timeout: 10_000 });
}
