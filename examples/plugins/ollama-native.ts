// A model provider, for the text of Ollama's own chat protocol: --model ollama-native/MODEL.
import type { Plugin } from "dsh";

export default {
  name: "ollama-native",
  description: "Chats through /api/chat on this machine, without tools",
  permissions: { hosts: ["127.0.0.1:*"], conversation: true },
  setup(dsh, { port = 11434 }) {
    dsh.provider({
      name: "ollama-native",
      async *stream({ model, system }, ctx) {
        const said = (await ctx.messages()).map(({ role, text }) => ({ role, content: text }));
        const body = JSON.stringify({ model, messages: [{ role: "system", content: system }, ...said] });
        const response = await ctx.fetch(`http://127.0.0.1:${port}/api/chat`, { method: "POST", body });
        if (!response.ok) {
          throw Object.assign(new Error(await response.text()), { code: response.status >= 500 ? "SERVER" : "INVALID_REQUEST" });
        }
        for await (const line of response.lines()) {
          const { message, done, prompt_eval_count = 0, eval_count = 0 } = JSON.parse(line);
          if (message?.content) yield message.content;
          if (done) return void (yield { usage: { inputTokens: prompt_eval_count, outputTokens: eval_count, cost: 0 } });
        }
        throw Object.assign(new Error("the answer was cut off"), { code: "TRANSPORT" });
      },
    });
  },
} satisfies Plugin<{ port?: number }>;
