import { expect } from "@playwright/test";
import { KEY, modelServer } from "./modelServer";
import { test } from "./world";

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
  await page.getByLabel("Base URL").fill((await modelServer()).url);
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
