// A compaction that asks no model: it keeps what was said, and drops the calls and their results.
import type { Plugin } from "dsh";

export default {
  name: "free-compaction",
  description: "Compacts to the start of each thing that was said",
  permissions: { conversation: true },
  setup(dsh) {
    dsh.compaction(({ messages }) => {
      const said = messages.filter(({ source, text }) => text && source !== "tool" && source !== "context");
      // An earlier summary comes from a plugin, and is kept whole.
      return said.map(({ role, source, text }) => (source === "plugin" ? text : `${role}: ${text.slice(0, 300)}`)).join("\n");
    });
  },
} satisfies Plugin;
