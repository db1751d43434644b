// A guard on tool calls, and a section of the system prompt that saves the model from meeting it.
import type { Plugin } from "dsh";

export default {
  name: "no-force-push",
  description: "Refuses a plainly written git push --force",
  permissions: { conversation: true },
  guard: true,
  setup(dsh) {
    dsh.prompt("Never force a push; if a push is refused, tell the user.");
    dsh.hook("tools/pre-execute", (call) => {
      if (call.name === "bash" && /\bgit\b.*\bpush\b.*\s(-f|--force)\b/.test(call.args.command)) {
        return { deny: "forced pushes are not allowed here" };
      }
    });
  },
} satisfies Plugin;
