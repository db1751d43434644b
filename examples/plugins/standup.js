// A slash command in plain JavaScript, which runs one command in the sandbox and makes a prompt.
export default {
  name: "standup",
  description: "/standup has the agent sum up the latest commits",
  permissions: { commands: ["git log"] },
  setup(dsh) {
    dsh.command({
      name: "standup",
      usage: "[DAYS]",
      description: "Sum up the latest commits",
      async run(days, ctx) {
        const log = await ctx.exec(["git", "log", "--format=%s", `--since=${Number(days) || 1} days ago`]);
        if (log.code !== 0) throw new Error(log.stderr);
        return log.stdout ? { prompt: `Sum these commits up for a stand-up:\n${log.stdout}` } : "Nothing was committed.";
      },
    });
  },
};
