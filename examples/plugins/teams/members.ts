// The roster and the mailboxes.
import type { Context, Dsh } from "dsh";
import { LEAD, refuse, State, takes, Team, text } from "./team";

const MOST_MEMBERS = 8;
const MOST_WAITING = 64;
const LONGEST_LETTER = 65_536;

const memberOf = (state: State, name: string) => state.members.find((it) => it.name === name) ?? refuse(`there is no teammate ${name}`);

export async function roster(ctx: Context, state: State) {
  const agents = state.members.length ? await ctx.root.agents.list() : [];
  return state.members.map(({ name, description, agentId }) => ({ name, description, status: agents.find((it) => it.id === agentId)?.status }));
}

export function addMembers(dsh: Dsh, team: Team) {
  dsh.tool<{ name: string; description: string; prompt: string; context?: string }>({
    name: "spawn_teammate",
    description: "Start a named teammate, who works in this checkout beside you and reports when done. For the lead only",
    parameters: takes({ name: text, description: text, prompt: text, context: { enum: ["fresh", "fork"] } }, "name", "description", "prompt"),
    run: ({ name, description, prompt, context }, ctx) =>
      team.act(ctx, async (state, me) => {
        if (me !== LEAD) refuse("only the lead starts teammates");
        if (!/^[a-z0-9]+(-[a-z0-9]+)*$/.test(name)) refuse("a name is small letters and digits, with hyphens between");
        if (name === LEAD || state.members.some((it) => it.name === name)) refuse(`the name ${name} is taken`);
        if (state.members.length >= MOST_MEMBERS) refuse(`a team has ${MOST_MEMBERS} teammates at most`);
        const brief = `You are ${name}, a teammate. The team shares this checkout, the team_task tools and team_message.\n\n${prompt}`;
        const agentId = await ctx.agents.start(brief, { label: name, fork: context === "fork" });
        await ctx.root.emit("member", { name, description, agentId });
        return `${name} has started.`;
      }),
  });

  dsh.tool<{ target: string; message: string; wake?: boolean }>({
    name: "team_message",
    description: `Leave a message for a teammate or "${LEAD}", who reads it at their next step. With wake, one who is idle starts on it`,
    parameters: takes({ target: text, message: text, wake: { type: "boolean" } }, "target", "message"),
    async run({ target, message, wake }, ctx) {
      const to = await team.act(ctx, async (state, me) => {
        const to = target === LEAD ? null : memberOf(state, target);
        if (target === me) refuse("that is you");
        if (message.length > LONGEST_LETTER) refuse(`a message has ${LONGEST_LETTER} characters at most`);
        if (state.mail.filter((it) => it.to === target).length >= MOST_WAITING) refuse(`${target} has too much unread mail`);
        await ctx.root.emit("posted", { id: crypto.randomUUID(), from: me, to: target, text: message });
        return to;
      });
      if (wake) await (to ? ctx.root.agents.send(to.agentId, "You have mail.") : ctx.root.send("You have mail."));
      return `${target} has it.`;
    },
  });

  // A letter is marked only once it is in the history, so a crash may repeat one, and loses none.
  dsh.hook("agent/pre-step", async (_, next, ctx) => {
    const mail = await team.look(ctx, (state, me) => state.mail.filter((it) => it.to === me));
    if (!mail.length) return;
    const admission = await next({ add: mail.map((it) => `Message from ${it.from}: ${it.text}`).join("\n\n") });
    if (!admission.block) await ctx.root.emit("delivered", mail.map((it) => it.id));
    return admission;
  });

  dsh.tool({ name: "team_roster", description: "List the teammates and their status", readOnly: true, run: (_, ctx) => team.act(ctx, (state) => roster(ctx, state)) });

  dsh.tool<{ target: string }>({
    name: "team_interrupt",
    description: "Stop a teammate's work. Their mail is kept. For the lead only",
    parameters: takes({ target: text }, "target"),
    async run({ target }, ctx) {
      const { agentId } = await team.act(ctx, (state, me) => (me === LEAD ? memberOf(state, target) : refuse("only the lead interrupts")));
      return (await ctx.agents.stop(agentId)) ? `${target} has stopped.` : `${target} was not working.`;
    },
  });

  dsh.tool<{ timeout_ms?: number }>({
    name: "team_wait",
    description: "Wait until a teammate's status, the mail or a task changes",
    parameters: takes({ timeout_ms: { type: "integer" } }),
    readOnly: true,
    timeoutMs: 3_660_000,
    async run({ timeout_ms = 30_000 }, ctx) {
      const glance = () =>
        team.act(ctx, async (state, me) => {
          const working = (await roster(ctx, state)).filter((it) => it.status === "running" && it.name !== me).map((it) => it.name);
          return { mark: JSON.stringify([state.changes, working]), hasMail: state.mail.some((it) => it.to === me), isAlone: me === LEAD && !working.length };
        });
      const [first, end] = [await glance(), Date.now() + Math.min(timeout_ms, 3_600_000)];
      for (let now = first; ; now = await glance()) {
        if (now.hasMail || now.mark !== first.mark) return "Something has changed.";
        if (now.isAlone) return "Nobody else is working, so nothing will change.";
        if (Date.now() >= end) return "Nothing has changed.";
        await new Promise((done) => setTimeout(done, 200));
      }
    },
  });
}
