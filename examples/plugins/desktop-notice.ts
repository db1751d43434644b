// A listener, and a command outside the sandbox: the desktop's bus cannot be reached from inside it.
import type { Plugin } from "dsh";

export default {
  name: "desktop-notice",
  description: "A desktop notice with the tokens and the cost when a turn ends",
  permissions: { unconfined: ["notify-send"] },
  setup(dsh) {
    dsh.on<{ turn: number; reason: { kind: string } }>("turn/end", async ({ data }, ctx) => {
      if (ctx.session.subagent) return;
      const { inputTokens, outputTokens, cost } = ctx.session.usage.turn;
      const price = cost === null ? "cost unknown" : `$${cost.toFixed(4)}`;
      const title = `dsh: turn ${data.turn} ${data.reason.kind}`;
      await ctx.exec(["notify-send", title, `${inputTokens} tokens in, ${outputTokens} out, ${price}`]);
    });
  },
} satisfies Plugin;
