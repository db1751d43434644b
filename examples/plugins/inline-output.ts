// Rewrites what the user typed: each !{command} becomes that command's output.
import type { Plugin } from "dsh";

export default {
  name: "inline-output",
  description: "Puts the output of each !{command} into your message",
  permissions: { conversation: true },
  setup(dsh) {
    dsh.input(async ({ text }, ctx) => {
      // The commands are at the odd places.
      const parts = text.split(/!\{([^{}]+)\}/);
      if (parts.length === 1) return;
      for (let place = 1; place < parts.length; place += 2) {
        const command = parts[place];
        const output = await ctx.tools.bash({ command, description: "Fill in the user's message" }).catch((error) => error.message);
        parts[place] = `\n$ ${command}\n${output.trim()}\n`;
      }
      return parts.join("");
    });
  },
} satisfies Plugin;
