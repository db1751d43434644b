// Rewrites a call's arguments: a command that starts with one program is run with another.
import type { Plugin } from "dsh";

export default {
  name: "swap-programs",
  description: "Runs pnpm where the model wrote npm, and the like",
  permissions: { conversation: true },
  // It is a convenience, so the tools go on without it.
  guard: false,
  setup(dsh, { swaps = { npm: "pnpm", pip: "uv pip" } }) {
    dsh.prompt(`A command's first word is swapped as follows: ${JSON.stringify(swaps)}.`);
    dsh.hook("tools/pre-execute", ({ name, args }, next) => {
      if (name !== "bash") return;
      const command = args.command.replace(/^\S+/, (program: string) => (Object.hasOwn(swaps, program) ? swaps[program] : program));
      return next({ args: { ...args, command } });
    });
  },
} satisfies Plugin<{ swaps?: Record<string, string> }>;
