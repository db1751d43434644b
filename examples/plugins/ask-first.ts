// A guard that asks before the commands that you name, and can remember "always" across sessions.
import type { Plugin } from "dsh";

const USUAL = [String.raw`\brm\s+-\w*r`, String.raw`\bgit\s+(push|reset\s+--hard|clean)\b`, String.raw`\b(npm|cargo)\s+publish\b`];

export default {
  name: "ask-first",
  description: "Asks before a command that matches one of its patterns",
  permissions: { conversation: true },
  guard: true,
  setup(dsh, { patterns = USUAL }) {
    const risky = patterns.map((pattern) => new RegExp(pattern));
    dsh.hook("tools/pre-execute", async ({ name, args }, _, ctx) => {
      if (name !== "bash" || !risky.some((pattern) => pattern.test(args.command))) return;
      const key = JSON.stringify([ctx.session.workspace, args.command]);
      if (await ctx.store.get(key)) return;
      // With nobody to ask this throws, and a guard that throws refuses the call.
      const answer = await ctx.ask(`Run this command?\n${args.command}`, ["Yes", "No", { label: "Always", description: "This very command, in this workspace" }]);
      if (answer === "Always") await ctx.store.set(key, true);
      else if (answer !== "Yes") return { deny: `the user answered: ${answer}` };
    });
  },
} satisfies Plugin<{ patterns?: string[] }>;
