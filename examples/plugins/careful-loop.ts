// Another agent loop. It sees one result before it makes the next call, and has its work checked once.
import type { Plugin } from "dsh";

export default {
  name: "careful-loop",
  description: "One call for each step, and a second look before each turn ends",
  permissions: { conversation: true },
  setup(dsh, { maxSteps = 50 }) {
    // In the journal, not in a variable: after a crash the loop starts again in the middle of a turn.
    const reviewed = dsh.fold<number, number>({ events: ["review"], initial: 0, apply: (_, event) => event.data });

    dsh.loop(async (agent, ctx) => {
      for (let owed; (owed = await agent.owed()); ) {
        if (owed.kind === "start-step" && owed.step > maxSteps) return `it has taken ${maxSteps} steps`;
        if (owed.kind === "calls") {
          await agent.runCall();
          for (const _ of owed.calls.slice(1)) await agent.answerCall("Not run: make one call at a time.", true);
        } else if (owed.kind === "end-turn" && (await reviewed.of(ctx)) < owed.turn) {
          await ctx.emit("review", owed.turn);
          await ctx.send("Check your work once more, then give your final answer.");
        } else {
          await agent.perform();
        }
      }
    });
  },
} satisfies Plugin<{ maxSteps?: number }>;
