// Something small in each part of the interface. The terminal and the browser draw it alike.
import type { Plugin } from "dsh";

const TICKETS = [
  { text: "#12", detail: "Totals are rounded twice" },
  { text: "#31", detail: "The export has no header" },
];

export default {
  name: "every-place",
  description: "Shows each way in which a plugin can draw, and react to the user",
  permissions: { interface: true },
  setup(dsh) {
    dsh.show("header", () => [{ text: "Welcome aboard", color: "green", bold: true }]);
    dsh.show("above", ({ session }) => `Turns so far: ${session.turn}`);
    dsh.show("below", () => "Type # for a ticket");
    dsh.show("border", ({ session }) => (session.forkedFrom ? "a fork" : "the main line"));
    dsh.show("title", ({ session }) => (session.working ? "At sea" : "In port"));
    dsh.show("working", () => "Rowing");
    dsh.show("spinner", () => "~\n≈");
    dsh.show("thinking", () => "Reading the charts");
    dsh.show("theme", () => "dark");

    dsh.complete("#", (typed) => TICKETS.filter(({ text }) => text.startsWith(`#${typed}`)));
    dsh.leaving((how) => (how === "new" || how === "fork" ? "The log is not written up." : null));

    // A panel that takes keys, and that is drawn again on a timer while it has them.
    let editingSince: number | undefined;
    dsh.panel({
      title: "Draft tools",
      render() {
        if (editingSince === undefined) return null;
        const seconds = Math.floor((Date.now() - editingSince) / 1000);
        return { text: `u for capitals, q to stop (${seconds} s)`, everyMs: 250 };
      },
      key(key, draft) {
        if (key === "u") return { draft: { ...draft, text: draft.text.toUpperCase() } };
        if (key === "q" || key === "escape") editingSince = undefined;
        return { close: editingSince === undefined };
      },
    });
    dsh.command({
      name: "edit",
      description: "Give the keys to the draft tools",
      key: "f7",
      async run(_, ctx) {
        editingSince = Date.now();
        await ctx.ui.focus("Draft tools");
      },
    });

    dsh.command({
      name: "log",
      usage: "TEXT",
      description: "Keep a card in the chat, and start a reply to it",
      async run(text, ctx) {
        await ctx.card({ title: "Log", text, level: "warning" });
        await ctx.ui.draft("about that entry");
      },
    });
    dsh.command({ name: "next", usage: "TASK", description: "Start a session", run: (task, ctx) => ctx.ui.newSession(`Next: ${task}`) });
    dsh.command({ name: "ashore", description: "Leave", run: (_, ctx) => ctx.ui.quit() });
  },
} satisfies Plugin;
