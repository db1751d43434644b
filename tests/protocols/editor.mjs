// An editor on the protocol's official library. It runs a test's own lines, and prints what it saw.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { Readable, Writable } from "node:stream";
import * as acp from "@agentclientprotocol/sdk";
import { createHttpStream } from "@agentclientprotocol/sdk/experimental/http-client";

const { dsh, cwd, png, address, code } = JSON.parse(process.env.JOB);
const updates = [];
const asked = [];
const watchers = [];
// A test replaces these to answer otherwise.
const person = { abilities: {}, choose: () => "reject-once", fill: () => ({}) };

function transport() {
  if (address) {
    const { origin, searchParams } = new URL(address);
    const headers = { Authorization: `Bearer ${searchParams.get("token")}` };
    return { stream: createHttpStream(`${origin}/acp`, { headers }), leave: () => {} };
  }
  const agent = spawn(dsh, ["acp"], { cwd: "/", stdio: ["pipe", "pipe", "inherit"] });
  const exited = once(agent, "exit");
  const leave = async () => {
    agent.stdin.end();
    const [status] = await exited;
    if (status !== 0) throw new Error(`dsh exited with ${status}`);
  };
  return { stream: acp.ndJsonStream(Writable.toWeb(agent.stdin), Readable.toWeb(agent.stdout)), leave };
}

async function connect(work) {
  const { stream, leave } = transport();
  const result = await acp
    .client({ name: "test" })
    .onNotification("session/update", ({ params }) => {
      updates.push(params.update);
      watchers.forEach((watch) => watch());
    })
    .onRequest("session/request_permission", async ({ params }) => {
      asked.push(params);
      const optionId = await person.choose(params);
      return { outcome: optionId ? { outcome: "selected", optionId } : { outcome: "cancelled" } };
    })
    .onRequest("elicitation/create", ({ params }) => {
      asked.push(params);
      return { action: "accept", content: person.fill(params) };
    })
    .connectWith(stream, async (agent) => {
      const request = (method, params) => agent.request(method, params);
      const hello = await request("initialize", {
        protocolVersion: acp.PROTOCOL_VERSION,
        clientCapabilities: person.abilities,
      });
      return work({
        hello,
        request,
        start: (mcpServers = []) => request("session/new", { cwd, mcpServers }),
        cancel: ({ sessionId }) => agent.notify("session/cancel", { sessionId }),
        prompt: async ({ sessionId }, text, ...more) => {
          const prompt = [{ type: "text", text }, ...more];
          return (await request("session/prompt", { sessionId, prompt })).stopReason;
        },
      });
    });
  await leave();
  return result;
}

const until = (text) =>
  new Promise((resolve) => {
    const watch = () => JSON.stringify(updates).includes(text) && resolve();
    watchers.push(watch);
    watch();
  });
const failure = (promise) => promise.then(() => "no failure", (error) => `${error.code} ${error.message}`);

const tools = { connect, until, failure, person, updates, cwd, png, address };
const AsyncFunction = connect.constructor;
const result = await new AsyncFunction(...Object.keys(tools), code)(...Object.values(tools));
process.stdout.write(JSON.stringify({ result, updates, asked }), () => process.exit(0));
