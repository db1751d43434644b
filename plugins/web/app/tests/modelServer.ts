// A model's server on this machine, which speaks the three protocols to whoever has the key.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";

export const KEY = "sk-made-up-4f9c2b7e81d0";
const ANSWER = "Hello from the box.";

const item = {
  type: "message",
  id: "m",
  role: "assistant",
  content: [{ type: "output_text", text: ANSWER }],
};

/** By the end of the path. Each reads 1,200 tokens, 900 of them from the cache, and writes 5. */
const STREAMS: Record<string, { type?: string; [field: string]: unknown }[]> = {
  completions: [
    {
      choices: [{ index: 0, delta: { content: ANSWER }, finish_reason: "stop" }],
      usage: { prompt_tokens: 1200, completion_tokens: 5, prompt_tokens_details: { cached_tokens: 900 } },
    },
  ],
  messages: [
    { type: "message_start", message: { usage: { input_tokens: 300, cache_read_input_tokens: 900 } } },
    { type: "content_block_start", index: 0, content_block: { type: "text", text: "" } },
    { type: "content_block_delta", index: 0, delta: { type: "text_delta", text: ANSWER } },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: "end_turn" }, usage: { output_tokens: 5 } },
    { type: "message_stop" },
  ],
  responses: [
    { type: "response.output_item.added", output_index: 0, item: { ...item, content: [] } },
    { type: "response.output_text.delta", output_index: 0, content_index: 0, item_id: "m", delta: ANSWER },
    { type: "response.output_item.done", output_index: 0, item },
    {
      type: "response.completed",
      response: {
        status: "completed",
        output: [item],
        usage: { input_tokens: 1200, output_tokens: 5, input_tokens_details: { cached_tokens: 900 } },
      },
    },
  ],
};

/** It never answers a request for the model `silent`. */
export async function modelServer(models = ["large", "small"]) {
  const requests: { path: string; body: string }[] = [];
  const server = createServer(async (request, response) => {
    const { url: path = "", headers } = request;
    const body = await text(request).catch(() => "");
    if (headers.authorization !== `Bearer ${KEY}` && headers["x-api-key"] !== KEY) {
      response.writeHead(401).end(JSON.stringify({ error: { message: "That key is wrong" } }));
    } else if (request.method === "GET") {
      response.end(JSON.stringify({ data: models.map((id) => ({ id })) }));
    } else if (!body.includes('"model":"silent"')) {
      requests.push({ path, body });
      const events = STREAMS[new URL(path, "http://box").pathname.split("/").at(-1) ?? ""] ?? [];
      response.writeHead(200, { "content-type": "text/event-stream" });
      for (const event of events)
        response.write(`${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`);
      response.end(path.endsWith("completions") ? "data: [DONE]\n\n" : "");
    }
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`, requests };
}
