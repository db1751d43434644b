// The task board. Each change names the revision that it saw, so two teammates cannot both claim a task.
import type { Dsh } from "dsh";
import { LEAD, refuse, State, takes, Task, Team, text } from "./team";

const MOST_TASKS = 256;
const ACTIONS = ["claim", "release", "edit", "set_dependencies", "complete", "reopen", "reassign", "delete"] as const;
const number = { type: "integer" };
const fields = { subject: text, description: text, blocked_by: { type: "array", items: number }, write_scopes: { type: "array", items: text } };

interface Fields { subject?: string; description?: string; blocked_by?: number[]; write_scopes?: string[] }
interface Update extends Fields { task_id: number; expected_revision: number; action: (typeof ACTIONS)[number]; owner?: string }

export const live = (state: State) => Object.values(state.tasks).filter((task) => task.status !== "deleted");
const taskOf = (state: State, id: number) => live(state).find((task) => task.id === id) ?? refuse(`there is no task ${id}`);
const blockers = (state: State, task: Task) => task.blockedBy.filter((id) => ["pending", "in_progress"].includes(state.tasks[id].status));

function shown(state: State, task: Task) {
  const within = (a: string, b: string) => `${a}/`.startsWith(`${b.replace(/\/$/, "")}/`);
  const overlaps = (other: Task) => other.writeScopes.some((a) => task.writeScopes.some((b) => within(a, b) || within(b, a)));
  const rivals = live(state).filter((other) => other.id !== task.id && other.status === "in_progress" && overlaps(other));
  const waitsFor = blockers(state, task);
  return { ...task, ready: task.status === "pending" && !waitsFor.length, waitsFor, warnings: rivals.map((it) => `task ${it.id} writes in the same place`) };
}

function checkDependencies(state: State, id: number, blockedBy: number[]) {
  const reached = new Set(blockedBy.map((it) => taskOf(state, it).id));
  // A set's loop also visits what is added during it.
  for (const other of reached) state.tasks[other].blockedBy.forEach((it) => reached.add(it));
  return reached.has(id) ? refuse("a task would wait for itself") : blockedBy;
}

function changeOf(state: State, me: string, task: Task, given: Update): Partial<Task> {
  if (me !== LEAD && task.owner && task.owner !== me) refuse(`the task is ${task.owner}'s`);
  const from = (status: Task["status"]) => task.status === status || refuse(`the task is ${task.status}`);
  const unblocked = () => !blockers(state, task).length || refuse(`the task waits for ${blockers(state, task).join(", ")}`);
  switch (given.action) {
    case "claim":
      return from("pending"), unblocked(), { status: "in_progress", owner: me };
    case "release":
      return from("in_progress"), { status: "pending", owner: null };
    case "complete":
      return from("in_progress"), { status: "completed" };
    case "reopen":
      return from("completed"), { status: "pending", owner: null };
    case "edit":
      return { subject: given.subject ?? task.subject, description: given.description ?? task.description, writeScopes: given.write_scopes ?? task.writeScopes };
    case "set_dependencies":
      return { blockedBy: checkDependencies(state, task.id, given.blocked_by ?? []) };
    case "reassign":
      if (me !== LEAD) refuse("only the lead reassigns");
      if (given.owner !== LEAD && !state.members.some((it) => it.name === given.owner)) refuse(`there is no teammate ${given.owner}`);
      return unblocked(), { status: "in_progress", owner: given.owner };
    case "delete":
      return { status: "deleted" };
  }
}

export function addTasks(dsh: Dsh, team: Team) {
  dsh.tool<Fields & Pick<Task, "subject" | "description">>({
    name: "team_task_create",
    description: "Put a task on the team's board. write_scopes are the paths that it will change",
    parameters: takes(fields, "subject", "description"),
    run: ({ subject, description, blocked_by = [], write_scopes = [] }, ctx) =>
      team.act(ctx, async (state) => {
        if (live(state).length >= MOST_TASKS) refuse(`the board holds ${MOST_TASKS} tasks at most`);
        const id = Object.keys(state.tasks).length + 1;
        const task: Task = { id, revision: 1, subject, description, status: "pending", owner: null, blockedBy: checkDependencies(state, id, blocked_by), writeScopes: write_scopes };
        await ctx.root.emit("task", task);
        return shown(state, task);
      }),
  });

  dsh.tool<{ task_id?: number; status?: string; owner?: string; ready?: boolean }>({
    name: "team_task_list",
    description: 'List the tasks that fit, with their revisions. owner may be "unowned"',
    parameters: takes({ task_id: number, status: { enum: ["pending", "in_progress", "completed"] }, owner: text, ready: { type: "boolean" } }),
    readOnly: true,
    run: ({ task_id, status, owner, ready }, ctx) =>
      team.act(ctx, (state) => {
        const fits = (it: ReturnType<typeof shown>) =>
          [[task_id, it.id], [status, it.status], [owner, it.owner ?? "unowned"], [ready, it.ready]].every(([wanted, has]) => (wanted ?? has) === has);
        return live(state).map((task) => shown(state, task)).filter(fits);
      }),
  });

  dsh.tool<Update>({
    name: "team_task_update",
    description: "Change a task, if it is still at the revision that you saw",
    parameters: takes({ task_id: number, expected_revision: number, action: { enum: ACTIONS }, owner: text, ...fields }, "task_id", "expected_revision", "action"),
    run: (given, ctx) =>
      team.act(ctx, async (state, me) => {
        const task = taskOf(state, given.task_id);
        if (task.revision !== given.expected_revision) refuse(`the task is now at revision ${task.revision}; look at it again`);
        const changed = { ...task, ...changeOf(state, me, task, given), revision: task.revision + 1 };
        await ctx.root.emit("task", changed);
        return shown(state, changed);
      }),
  });
}
