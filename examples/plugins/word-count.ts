// A tool that reads files, but only those in one folder.
import type { Plugin } from "dsh";

export default {
  name: "word-count",
  description: "Counts the words of a page in docs/",
  permissions: { read: ["docs"] },
  setup(dsh) {
    dsh.tool<{ path: string }>({
      name: "count_words",
      description: "Count the words of a file in docs/",
      parameters: { type: "object", properties: { path: { type: "string" } }, required: ["path"] },
      readOnly: true,
      async run({ path }, ctx) {
        const words = (await ctx.files.read(path)).match(/\S+/g) ?? [];
        return `${words.length} words`;
      },
    });
  },
} satisfies Plugin;
