import { expect } from "@playwright/test";
import { KEY, modelServer } from "./modelServer";
import { test, type World } from "./world";

/** Sets up the provider `box`. A request to its model `priced` costs $0.12. */
async function withBox(world: World, api = "openai-completions") {
  const server = await modelServer();
  const models = [{ id: "priced", price: { input: 100, output: 0 } }, { id: "unpriced" }];
  world.environment.BOX_API_KEY = KEY;
  world.script([], {
    rows: [
      {
        id: "llm-pi-ai",
        config: { providers: { box: { api, baseURL: server.url, contextWindow: 100_000, models } } },
      },
      { id: "agent-loop", config: { model: "box/priced" } },
    ],
  });
  await world.open();
  await world.say("Hello?");
  await expect(world.chat).toContainText("Hello from the box.");
  await expect(world.button("Send")).toBeVisible();
  return server;
}

async function connect(world: World, name: string, url: string) {
  await world.button("Another").click();
  await world.page.getByLabel("Name").fill(name);
  await world.page.getByLabel("API key").fill(KEY);
  await world.page.getByLabel("Base URL").fill(url);
  await world.button("Connect").click();
}

for (const [api, path] of [
  ["openai-completions", "/chat/completions"],
  ["openai-responses", "/responses"],
  ["anthropic-messages", "/messages"],
] as const) {
  test(`a chat goes over ${api}`, async ({ world, page }) => {
    const { requests } = await withBox(world, api);
    await world.say("And again?");
    await expect(world.chat.getByText("Hello from the box.")).toHaveCount(2);
    await expect(page.locator(".figures")).toContainText(/↑ 2\.4K ↓ 10Cache 75%\$0\.24/);
    expect(requests.at(-1)?.path).toContain(path);
    expect(requests.at(-1)?.body).toMatch(/Hello\?.*Hello from the box\..*And again\?/);
  });
}

test("a fork has one cost in the chat and the chart, and Compare says what it copied and what is unknown", async ({
  world,
  page,
}) => {
  await withBox(world);
  const origin = world.session;
  await world.button("Fork from here").click();
  await page.getByRole("dialog").getByRole("button", { name: "Fork" }).click();
  await expect(page.getByRole("link", { name: /Forked at/ })).toBeVisible();
  await world.say("Again");
  await expect(page.locator(".figures")).toContainText("$0.12since the fork");

  await world.inspect(/Again/);
  const chart = page.getByRole("region", { name: "Context and cost" });
  await expect(chart).toContainText("2 steps · $0.12 since the fork");
  await page.getByRole("tab", { name: "Request" }).click();
  await expect(page.getByRole("tabpanel")).toContainText(/Tokens1,200[^ ]/);

  await page.getByRole("link", { name: "Chat", exact: true }).click();
  await world.button("Model: priced").click();
  await page.getByRole("menuitemradio", { name: /^unpriced/ }).click();
  await expect(world.button("Model: unpriced")).toBeVisible();
  await world.say("Once more");
  await expect(page.locator(".figures")).toContainText("$0.12 + unknown");
  await world.open(`/compare/${origin}/${world.session}`);
  await expect(page.getByRole("row", { name: "Cost $0.12 $0.24 + unknown" })).toBeVisible();
  await expect(page.getByRole("row", { name: /before the fork — .* 1\.2K tokens · \$0\.12$/ })).toBeVisible();
});

test("the models of every connected server are offered, and a server can be removed", async ({
  world,
  page,
}) => {
  await world.open("/models");
  for (const [name, models] of [
    ["first", ["large", "small"]],
    ["second", ["other"]],
  ] as const) {
    await connect(world, name, (await modelServer([...models])).url);
    await world.button("Test and use").click();
    await expect(world.button(`Model: ${models[0]}`)).toBeVisible();
    await page.reload();
  }
  await world.button("Model: other").click();
  await expect(page.getByRole("menuitemradio")).toContainText(["othersecond", "largefirst", "smallfirst"]);
  await page.keyboard.press("Escape");

  await world.button("first").click();
  await world.button("Remove").click();
  await page.getByRole("dialog").getByRole("button", { name: "Remove" }).click();
  await expect(page.getByRole("dialog")).toBeHidden();
  await expect(world.button("first")).toBeHidden();
  await expect.poll(() => world.read("../home/.dsh/.credentials.yaml")).not.toContain("FIRST_API_KEY");
  expect(world.read("../home/.dsh/.credentials.yaml")).toContain("SECOND_API_KEY");
});

test("a key that is refused is not called ready, and an address that cannot win is refused", async ({
  world,
  page,
}) => {
  world.environment.GROQ_BASE_URL = (await modelServer()).url;
  await world.open("/models");
  await world.button("Groq").click();
  await page.getByLabel("API key").fill("sk-made-up-and-wrong");
  await world.button("Connect").click();
  await expect(world.button("Groq Failed")).toBeVisible();

  await page.getByLabel("API key").fill(KEY);
  await page.getByLabel("Base URL").fill((await modelServer()).url);
  await world.button("Connect").click();
  await expect(page.getByRole("alert")).toContainText("GROQ_BASE_URL is set");
  expect(world.read("../home/.dsh/.credentials.yaml")).not.toContain(KEY);
  await page.reload();
  await expect(world.button("Groq A key is set")).toBeVisible();
});

test("the test of a model can be cancelled", async ({ world }) => {
  await world.open("/models");
  await connect(world, "slow", (await modelServer(["silent"])).url);
  await world.button("Test and use").click();
  await world.button("Cancel").click();
  await expect(world.button("Test and use")).toBeEnabled();
  expect(world.read("../home/.dsh/settings.yaml") ?? "").not.toContain("slow/silent");
});
