import { expect, type Locator } from "@playwright/test";
import { bash, call, gate, outside, test, texts } from "./world";

/** A double click, whose second half comes once the page has answered the first. */
async function clickTwice(target: Locator, between: () => Promise<void>) {
  await target.click();
  await between();
  await target.page().mouse.down({ clickCount: 2 });
  await target.page().mouse.up({ clickCount: 2 });
}

test("Plan holds when the start screen is left, for a text that starts with a slash", async ({
  world,
  page,
}) => {
  world.script([bash("touch changed"), { text: "Tried." }]);
  await world.open();
  await world.button("Mode: Act").click();
  await page.getByRole("menuitemradio", { name: /^Plan/ }).click();
  await page.getByRole("link", { name: "Settings" }).click();
  await page.getByRole("link", { name: "New session" }).click();
  await world.say("/login fails for everyone");
  await expect(world.chat).toContainText("Tried.");
  await expect(world.button("Mode: Plan")).toBeVisible();
  expect(world.read("changed")).toBeNull();
});

test("an image alone is sent in Plan, and what a command did not use comes back", async ({ world, page }) => {
  world.script([{ text: "Seen." }]);
  await world.open();
  await world.button("Mode: Act").click();
  await page.getByRole("menuitemradio", { name: /^Plan/ }).click();
  await world.pasteImage();
  await world.button("Send").click();
  await expect(world.chat).toContainText("Seen.");
  expect(await world.said()).toMatchObject([[{ type: "image" }]]);
  await expect(world.button("Send")).toBeVisible();

  await world.say("/plna a long thought");
  await expect(world.chat).toContainText("Did you mean /plan?");
  await expect(world.box).toHaveValue("/plna a long thought");
  await world.pasteImage();
  await world.say("/plan off");
  await expect(world.button("Mode: Act")).toBeVisible();
  await expect(page.locator(".composer img")).toBeVisible();
});

test("a queued command waits for the turn, and so does what is queued after it", async ({ world, page }) => {
  const answers = ["Built.", "Planned.", "Noted."].map((text) => ({ text }));
  await world.begin("Build", [gate, bash("touch built"), ...answers]);
  await world.atGate();
  await world.say("/plan the next part");
  await world.say("And this");
  await page.reload();
  await expect(page.getByText("Queued", { exact: true })).toHaveCount(2);
  world.write("go");
  await expect(world.chat).toContainText("Noted.");
  await expect(world.button("Mode: Plan")).toBeVisible();
  expect(world.read("built")).toBe("");
  expect(await world.said()).toEqual(texts("Build", "the next part", "And this"));
});

test("after Stop, a queued message can be sent at once, and a queued command comes back", async ({
  world,
}) => {
  await world.begin("Start", [gate, { text: "Steered." }]);
  await world.atGate();
  await world.say("Do this instead");
  await expect(world.button("Steer with it now")).toBeVisible();
  await world.say("/plan later");
  await world.button("Stop").click();
  await expect(world.box).toHaveValue("/plan later");
  await expect(world.button("Resume")).toBeVisible();
  await world.button("Steer with it now").click();
  await expect(world.chat).toContainText("Steered.");
  expect(await world.said()).toEqual(texts("Start", "Do this instead"));
});

test("a double click is one action", { tag: "@chromium" }, async ({ world, page }) => {
  await world.begin("Start", [
    { text: "Ready." },
    gate,
    outside("first"),
    outside("second"),
    { text: "Over." },
  ]);
  await expect(world.chat).toContainText("Ready.");
  await world.box.fill("Go on");
  await clickTwice(world.button("Send"), () => world.atGate());
  world.write("go");
  const approval = page.getByRole("form", { name: "Approval" });
  await clickTwice(world.button("Allow once"), () => expect(approval).toContainText("../second"));
  await world.button("Refuse").click();
  await expect(world.chat).toContainText("Over.");
  expect([world.read("../first"), world.read("../second")]).toEqual(["done\n", null]);
});

test("the message box answers a question, and a single choice has one answer", async ({ world, page }) => {
  const options = ["Red", "Green"].map((label) => ({ label }));
  const questions = ["first", "second"].map((id) => ({ id, question: `The ${id}?`, options }));
  await world.begin("Ask me", [call("ask_user_question", { questions }), { text: "Noted." }]);
  await world.button("Red").click();
  await world.button("Back").click();
  await page.getByLabel("Or answer in your own words").fill("mauve");
  await world.button("Next").click();
  await world.say("teal");
  await expect(world.chat).toContainText("Noted.");
  const result = (await world.run("replay", world.session, "--json")).match(/.*"tool\/result".*/)?.[0];
  expect(result).toMatch(/mauve.*teal/);
  expect(result).not.toContain("Red");
  expect(await world.said()).toEqual(texts("Ask me"));
});
