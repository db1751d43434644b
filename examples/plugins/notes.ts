// Notes that outlive a session, with all that a plugin can show: a card, a status item, a key, a flag and a panel.
import type { Context, Plugin } from "dsh";

export default {
  name: "notes",
  description: "Keeps notes for each workspace, which you and the agent can add to",
  setup(dsh) {
    const book = dsh.flag({ name: "notebook", description: "Use the notes of this name in place of the workspace's" });
    const keyOf = (ctx: Context) => (typeof book === "string" ? book : ctx.session.workspace);
    const notes = async (ctx: Context) => (await ctx.store.get<string[]>(keyOf(ctx))) ?? [];
    const add = (ctx: Context, note: string) => ctx.store.update<string[]>(keyOf(ctx), (all = []) => [...all, note]);
    const listed = (all: string[]) => all.map((note, place) => `${place + 1}. ${note}`).join("\n") || "There are no notes.";

    dsh.tool<{ note?: string }, string[]>({
      name: "notes",
      description: "List the notes that earlier sessions left, after adding one if it is given",
      parameters: { type: "object", properties: { note: { type: "string" } } },
      run: ({ note }, ctx) => (note ? add(ctx, note) : notes(ctx)),
      card: (_, all) => ({ title: `${all.length} kept`, text: listed(all) }),
    });
    dsh.command({ name: "notes", description: "Show the notes", key: "f6", run: async (_, ctx) => listed(await notes(ctx)) });
    dsh.status(async (ctx) => `notes: ${(await notes(ctx)).length}`);
    dsh.panel({
      title: "Notes",
      render: async (ctx) => ({ text: listed(await notes(ctx)), fields: [{ name: "note", label: "Note" }], buttons: ["Add", "Remove the last"] }),
      async press(button, { note }, ctx) {
        if (button !== "Add") await ctx.store.update<string[]>(keyOf(ctx), (all = []) => all.slice(0, -1));
        else if (note.trim()) await add(ctx, note);
        else return "Write the note first.";
      },
    });
  },
} satisfies Plugin;
