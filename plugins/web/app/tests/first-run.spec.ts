import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { expect } from "@playwright/test";
import { test } from "./world";

const KEY = "sk-made-up-4f9c2b7e81d0";

/** Speaks OpenAI's Chat protocol to whoever has the key. */
async function modelServer() {
  const server = createServer((request, response) => {
    request.resume();
    if (request.headers.authorization !== `Bearer ${KEY}`) {
      response.writeHead(401).end(JSON.stringify({ error: { message: "That key is wrong" } }));
    } else if (request.method === "GET") {
      response.end(JSON.stringify({ data: [{ id: "large" }, { id: "small" }] }));
    } else {
      const chunk = {
        choices: [{ index: 0, delta: { content: "Hello from the box." }, finish_reason: "stop" }],
        usage: { prompt_tokens: 1200, completion_tokens: 5, prompt_tokens_details: { cached_tokens: 900 } },
      };
      response
        .writeHead(200, { "content-type": "text/event-stream" })
        .end(`data: ${JSON.stringify(chunk)}\n\ndata: [DONE]\n\n`);
    }
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
}

test("a new user connects a server, mends a wrong key, picks a model and gets an answer", async ({
  world,
  page,
}) => {
  const received: Promise<string>[] = [];
  page.on(
    "response",
    (response) => response.url().includes("/api/") && received.push(response.text().catch(() => "")),
  );
  await world.open();
  await expect(page.getByRole("heading", { name: "Welcome to dsh" })).toBeVisible();
  expect(page.url()).not.toContain("token");

  await world.button("Another").click();
  await page.getByLabel("Name").fill("box");
  await page.getByLabel("API key").fill("sk-made-up-and-wrong");
  await page.getByLabel("Base URL").fill(await modelServer());
  await world.button("Connect").click();
  await expect(page.getByText("That key is wrong")).toBeVisible();

  await page.getByLabel("API key").fill(KEY);
  await world.button("Connect").click();
  await page.getByRole("radio", { name: "small" }).check();
  await world.button("Test and use").click();
  await expect(world.button("Model: small")).toBeVisible();

  await world.say("Hello?");
  await expect(world.chat).toContainText("Hello from the box.");
  await expect(page.getByText("Cache 75%")).toBeVisible();
  expect(world.read("../home/.dsh/.credentials.yaml")).toContain(KEY);
  expect((await Promise.all(received)).join()).not.toContain(KEY);

  await world.open();
  await expect(world.button("Model: small")).toBeVisible();
});

test("the demo runs without a key", async ({ world, page }) => {
  await world.open();
  await world.button("Try the demo").click();
  await expect(world.chat.getByRole("button", { name: /^edit/ })).toBeVisible();
  await page.getByRole("link", { name: "Trajectory", exact: true }).click();
  await expect(page.getByRole("option", { name: /bash/ }).first()).toBeVisible();
  await page.getByRole("option", { name: /edit done/ }).click();
  await expect(page.getByRole("complementary", { name: "Inspector" }).locator(".diff")).toHaveCount(1);
});
