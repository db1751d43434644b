// Durable events, a fold over them, and a panel. They are right after a resume, and in a fork.
import type { Plugin } from "dsh";

const escape = (text: string) => text.replace(/[&<>]/g, (sign) => `&#${sign.charCodeAt(0)};`);

export default {
  name: "decisions",
  description: "Keeps a list of the decisions made in a session",
  setup(dsh) {
    const decisions = dsh.fold<string[], string>({
      events: ["made"],
      initial: [],
      apply: (list, event) => [...list, event.data],
    });
    dsh.tool<{ decision: string }>({
      name: "record_decision",
      description: "Record a decision that the user should know of",
      parameters: { type: "object", properties: { decision: { type: "string" } }, required: ["decision"] },
      async run({ decision }, ctx) {
        await ctx.emit("made", decision);
        await ctx.notify(decision);
        return `Recorded as number ${(await decisions.of(ctx)).length}.`;
      },
    });
    dsh.panel({
      title: "Decisions",
      async render(ctx) {
        const list = await decisions.of(ctx);
        if (!list.length) return null;
        return {
          text: list.map((text, place) => `${place + 1}. ${text}`).join("\n"),
          html: `<ol>${list.map((text) => `<li>${escape(text)}</li>`).join("")}</ol>`,
        };
      },
    });
  },
} satisfies Plugin;
