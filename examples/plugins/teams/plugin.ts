// Agent teams: named teammates in one checkout, with mailboxes and a shared task board. It needs nothing from the core.
import type { Plugin } from "dsh";
import { addMembers, roster } from "./members";
import { addTasks, live } from "./tasks";
import { Team } from "./team";

export default {
  name: "teams",
  description: "Lets the agent lead a team that shares messages and a task board",
  permissions: { conversation: true },
  setup(dsh) {
    const team = new Team(dsh);
    addMembers(dsh, team);
    addTasks(dsh, team);
    dsh.panel({
      title: "Team",
      render: (ctx) =>
        team.look(ctx, async (state) => {
          const members = (await roster(ctx, state)).map((it) => `${it.name}: ${it.status}`);
          const tasks = live(state).map((it) => `#${it.id} ${it.subject}: ${it.status}${it.owner ? `, ${it.owner}` : ""}`);
          return [...members, ...tasks].join("\n") || null;
        }),
    });
  },
} satisfies Plugin;
