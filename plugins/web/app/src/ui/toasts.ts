// Passing messages, which any code may raise.
import { Toast } from "@base-ui/react/toast";

export const toasts = Toast.createToastManager();

export function announce(description: string, { lasting = false } = {}) {
  toasts.add({ description, timeout: lasting ? 30_000 : undefined });
}

export function reportFailure(error: unknown) {
  const description = error instanceof Error ? error.message : String(error);
  toasts.add({ description, type: "failure", timeout: 10_000 });
}
