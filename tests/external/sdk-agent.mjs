// An agent on the official ACP library. It runs the command in its prompt, if it is allowed to.
import { spawnSync } from "node:child_process";
import { Readable, Writable } from "node:stream";
import * as acp from "@agentclientprotocol/sdk/unstable";

async function prompt({ params, client }) {
  const { sessionId } = params;
  const update = (sessionUpdate, rest) =>
    client.notify("session/update", { sessionId, update: { sessionUpdate, ...rest } });
  const text = (text) => ({ content: { type: "text", text } });
  const command = params.prompt[0].text.match(/`(.*)`/)[1];
  const toolCall = { toolCallId: "one", title: "Run it", kind: "execute", rawInput: { command } };

  await update("agent_thought_chunk", text("A command will do."));
  await update("agent_message_chunk", text("Running it."));
  await update("tool_call", { ...toolCall, status: "pending" });
  const options = ["allow_always", "allow_once", "reject_once"].map((kind) => ({ kind, name: kind, optionId: kind }));
  const { outcome } = await client.request("session/request_permission", { sessionId, toolCall, options });
  if (outcome.optionId !== "allow_once") return { stopReason: "refusal" };

  const output = spawnSync("sh", ["-c", command], { encoding: "utf8" }).stdout.trim();
  await update("tool_call_update", { toolCallId: "one", content: [{ type: "content", ...text(output) }] });
  await update("tool_call_update", { toolCallId: "one", status: "completed" });
  await update("agent_message_chunk", text("It printed: "));
  await update("agent_message_chunk", text(output));
  return { stopReason: "end_turn", usage: { inputTokens: 200, outputTokens: 20, totalTokens: 220 } };
}

acp
  .agent({ name: "sdk-agent" })
  .onRequest("initialize", () => ({ protocolVersion: acp.PROTOCOL_VERSION, agentCapabilities: {} }))
  .onRequest("session/new", () => ({ sessionId: "session" }))
  .onRequest("session/prompt", prompt)
  .connect(acp.ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)));
