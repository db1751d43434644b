// What a team shares. It is a fold over the lead's events, so it is right after a crash, a resume or a fork.
import type { Context, Dsh } from "dsh";

export const LEAD = "lead";

export interface Member { name: string; description: string; agentId: number }
export interface Letter { id: string; from: string; to: string; text: string }
export interface Task {
  id: number;
  revision: number;
  subject: string;
  description: string;
  status: "pending" | "in_progress" | "completed" | "deleted";
  owner: string | null;
  blockedBy: number[];
  writeScopes: string[];
}
export interface State { members: Member[]; mail: Letter[]; tasks: Record<number, Task>; changes: number }

export class Team {
  private readonly fold;
  private latest: Promise<unknown> = Promise.resolve();

  constructor(dsh: Dsh) {
    this.fold = dsh.fold<State>({
      events: ["member", "posted", "delivered", "task"],
      initial: { members: [], mail: [], tasks: {}, changes: 0 },
      apply(state, { type, data }) {
        if (type === "teams/member") state.members.push(data);
        if (type === "teams/posted") state.mail.push(data);
        if (type === "teams/task") state.tasks[data.id] = data;
        if (type === "teams/delivered") state.mail = state.mail.filter((letter) => !data.includes(letter.id));
        else state.changes += 1;
        return state;
      },
    });
  }

  /** Runs `work` while no other does, so what it has checked still holds when it records. `me` is null for a stranger. */
  look<T>(ctx: Context, work: (state: State, me: string | null) => T | Promise<T>): Promise<T> {
    const run = async () => {
      const state = await this.fold.of(ctx.root);
      const me = ctx.session.subagent ? state.members.find((it) => it.agentId === ctx.session.agentId)?.name : LEAD;
      return work(state, me ?? null);
    };
    return (this.latest = this.latest.then(run, run));
  }

  /** As `look`, for members only. */
  act<T>(ctx: Context, work: (state: State, me: string) => T | Promise<T>): Promise<T> {
    return this.look(ctx, (state, me) => work(state, me ?? refuse("you are not in the team")));
  }
}

export function refuse(why: string): never {
  throw new Error(why);
}

export const text = { type: "string" };
export const takes = (properties: object, ...required: string[]) => ({ type: "object", properties, required });
