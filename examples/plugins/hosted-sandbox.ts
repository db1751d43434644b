// A sandbox behind an HTTP API as the workspace's machine: dsh --remote plugin:hosted
//
// The service needs only to start a process and stream its input and output. This one has
// POST /processes, then GET /processes/ID/stdout, and POST and DELETE /processes/ID/stdin.
// For another service, change those four requests and the host. Its image must have dsh.
import type { Plugin } from "dsh";

export default {
  name: "hosted-sandbox",
  description: "Keeps the files and runs the commands in a hosted sandbox",
  permissions: { hosts: ["localhost:*"], keys: ["SANDBOX_TOKEN"] },
  setup(dsh, { address = "http://localhost:8700" }) {
    dsh.machine({
      name: "hosted",
      async connect(link, ctx) {
        const headers = { authorization: `Bearer ${await ctx.key("SANDBOX_TOKEN")}` };
        const request = async (method: string, path: string, body?: string | Uint8Array) => {
          const response = await ctx.fetch(new URL(path, address), { method, headers, body });
          if (!response.ok) throw new Error(`the sandbox answers ${response.status} to ${method} ${path}`);
          return response;
        };
        const { id } = await (await request("POST", "/processes", JSON.stringify({ argv: ["dsh", "--worker"] }))).json();
        const feed = async () => {
          for await (const bytes of link.input) await (await request("POST", `/processes/${id}/stdin`, bytes)).text();
          await request("DELETE", `/processes/${id}/stdin`);
        };
        const drain = async () => {
          for await (const bytes of (await request("GET", `/processes/${id}/stdout`)).chunks()) await link.write(bytes);
        };
        // The link ends when the worker's output does, or when either direction fails.
        const draining = drain();
        await Promise.race([draining, feed().then(() => draining)]);
      },
    });
  },
} satisfies Plugin<{ address?: string }>;
