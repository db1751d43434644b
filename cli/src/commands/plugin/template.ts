import type { Plugin } from "dsh";

export default {
  name: "NAME",
  description: "Greets people",
  // It gets the files, hosts and commands that are listed here, and nothing else.
  permissions: {},
  setup(dsh) {
    dsh.tool<{ who: string }>({
      name: "NAME_tool",
      description: "Greet someone by name",
      parameters: { type: "object", properties: { who: { type: "string" } }, required: ["who"] },
      readOnly: true,
      run: ({ who }) => `Hello, ${who}!`,
    });
    dsh.command({
      name: "NAME",
      description: "Say where this session is",
      run: (_, ctx) => `This is turn ${ctx.session.turn}, in ${ctx.session.workspace}.`,
    });
  },
} satisfies Plugin;
