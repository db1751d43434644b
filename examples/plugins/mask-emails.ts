// A hook that changes results before they are recorded, so that the model is not shown the originals.
import type { Plugin } from "dsh";

export default {
  name: "mask-emails",
  description: "Takes email addresses out of tools' results",
  permissions: { conversation: true },
  setup(dsh) {
    dsh.hook("tools/post-execute", async (_, next) => {
      const result = await next();
      return { ...result, text: result.text.replace(/[\w.+-]{1,64}@[\w-]+(\.[\w-]+)+/g, "[email]") };
    });
  },
} satisfies Plugin;
