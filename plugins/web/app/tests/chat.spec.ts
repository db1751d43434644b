import { expect } from "@playwright/test";
import { bash, call, gate, outside, test, texts } from "./world";

test("a command outside the sandbox runs only if it is allowed", async ({ world, page }) => {
  await world.begin("Write two files", [outside("first"), outside("second"), { text: "One **of** two." }]);
  const approval = page.getByRole("form", { name: "Approval" });
  await expect(approval).toContainText("echo done > ../first");
  await expect(approval).toContainText("It is outside the workspace");
  await expect(page).toHaveTitle(/^\(1\)/);
  await page.reload();
  expect(world.read("../first")).toBeNull();
  await world.button("Allow once").click();

  await expect(approval).toContainText("../second");
  await page.keyboard.press("Alt+2");
  await expect(world.chat.locator("strong")).toHaveText("of");
  expect([world.read("../first"), world.read("../second")]).toEqual(["done\n", null]);
});

test("questions are answered one at a time, and the model gets the answers", async ({ world, page }) => {
  const options = ["Red", "Green", "Blue"].map((label) => ({ label }));
  const questions = [
    { id: "one", question: "Which one?", options },
    { id: "many", question: "Which others?", options, multi_select: true },
  ];
  await world.begin("Ask me", [call("ask_user_question", { questions }), { text: "Noted." }]);
  await world.button("Green").click();
  await expect(page.getByRole("heading", { name: "Which others?" })).toBeVisible();
  await world.button("Blue").click();
  await page.getByLabel("Or answer in your own words").fill("and mauve");
  await page.keyboard.press("Enter");
  await expect(world.chat).toContainText("Noted.");
  expect(await world.run("replay", world.session, "--json")).toMatch(
    /"tool\/result".*Green.*Blue.*and mauve/,
  );
});

test("in plan mode nothing changes until the plan is approved", async ({ world, page }) => {
  world.script([
    call("exit_plan_mode", { plan: "# The plan\n\n1. Write the note" }),
    call("write", { file_path: "note", content: "hello\n" }),
    { text: "Written." },
  ]);
  await world.open();
  await world.button("Mode: Act").click();
  await page.getByRole("menuitemradio", { name: /^Plan/ }).click();
  await world.say("Write a note");
  await expect(page.getByRole("heading", { name: "The plan" })).toBeVisible();
  await expect(world.button("Permission: Read only")).toBeVisible();
  await world.button("Approve").click();
  await expect(world.chat.getByRole("row", { name: "1 + hello" })).toBeVisible();
  await expect(world.button("Mode: Act")).toBeVisible();
  expect(world.read("note")).toBe("hello\n");
});

test("while a turn runs, messages queue, steer, and can be taken back", async ({ world, page }) => {
  await world.begin("Start", [gate, { text: "First done." }, { text: "Second done." }]);
  await expect(world.chat.locator("pre", { hasText: /^at the gate/ })).toBeVisible();
  await world.pasteImage();
  await world.say("A mistake");
  await world.button("Edit").click();
  await expect(world.box).toHaveValue("A mistake");
  await expect(page.locator(".composer img")).toHaveJSProperty("naturalWidth", 40);
  await page.locator(".composer").getByRole("button", { name: "Remove" }).click();
  await world.say("Afterwards");
  await world.say("Right now", "Control+Enter");
  await expect(page.getByText("Next step", { exact: true })).toBeVisible();
  world.write("go");
  await expect(world.chat).toContainText("Second done.");
  expect(await world.said()).toEqual(texts("Start", "Right now", "Afterwards"));
});

test("Escape stops a running command", async ({ world }) => {
  await world.begin("Start", [gate]);
  await expect(world.chat.locator("pre", { hasText: /^at the gate/ })).toBeVisible();
  await world.box.press("Escape");
  await expect(world.chat).toContainText("Stopped");
  await expect(world.button("Resume")).toBeVisible();
});

test("a slash command that takes its time can be stopped", async ({ world, page }) => {
  world.write(
    "../slow.js",
    `export default { name: "slow", setup: (dsh) => dsh.command({ name: "slow", description: "Never ends", run: () => new Promise(() => {}) }) }`,
  );
  await world.begin("Start", [{ text: "Ready." }], {
    rows: [{ insert: [{ id: "slow", name: "./slow.js" }] }],
  });
  await expect(world.chat).toContainText("Ready.");
  await world.say("/slow now");
  await expect(world.chat).toContainText("/slow now");
  await expect(page.locator(".unsent")).toContainText("Running");
  await world.button("Stop").click();
  await expect(world.chat).toContainText("/slow was interrupted");
});

test(
  "Enter does not send while an input method is composing",
  { tag: "@chromium" },
  async ({ world, page }) => {
    await world.begin("Start", [{ text: "Ready." }, { text: "好的。" }]);
    await expect(world.chat).toContainText("Ready.");
    await world.box.focus();
    const browser = await page.context().newCDPSession(page);
    await browser.send("Input.imeSetComposition", { text: "nihao", selectionStart: 5, selectionEnd: 5 });
    await browser.send("Input.dispatchKeyEvent", {
      type: "rawKeyDown",
      key: "Enter",
      windowsVirtualKeyCode: 13,
    });
    await browser.send("Input.insertText", { text: "你好" });
    // As Safari does it.
    await browser.send("Input.dispatchKeyEvent", {
      type: "rawKeyDown",
      key: "Enter",
      windowsVirtualKeyCode: 229,
    });
    await expect(world.box).toHaveValue("你好");
    await page.keyboard.press("Enter");
    await expect(world.chat).toContainText("好的。");
    expect(await world.said()).toEqual(texts("Start", "你好"));
  },
);

test("files and commands complete, and a pasted image is sent", async ({ world, page }) => {
  world.write("src/price list.txt", "tea 3");
  world.script([{ text: "Seen." }]);
  await world.open();
  await world.box.pressSequentially("/perm");
  await expect(page.getByRole("option", { name: /^\/permission/ })).toBeVisible();
  await world.box.press("Tab");
  await expect(world.box).toHaveValue("/permission ");

  await world.box.clear();
  await world.box.pressSequentially("Read @price");
  await expect(page.getByRole("option").first()).toHaveText("src/price list.txt");
  await world.box.press("Enter");
  await expect(world.box).toHaveValue('Read @"src/price list.txt" ');

  await world.pasteImage();
  await world.button("Send").click();
  await expect(world.chat.locator("img")).toHaveJSProperty("naturalWidth", 40);
  expect(await world.said()).toMatchObject([[{ type: "text" }, { type: "image" }]]);
});

test("a long chat opens at its end, follows new text, and pages back to its start", async ({ world }) => {
  const steps = Array.from({ length: 300 }, (_, n) => ({
    text: `Step ${n}.`,
    ...call("glob", { pattern: `a${n}*` }),
  }));
  world.script([...steps, { text: "The end." }, { text: `${"A line.\n\n".repeat(60)}The very end.` }]);
  await world.run("headless", "The first task");
  await world.open();
  await world.page.getByRole("link", { name: /The first task/ }).click();
  await expect(world.chat.getByText("The end.")).toBeInViewport();
  await world.say("More");
  await expect(world.chat.getByText("The very end.")).toBeInViewport();
  await expect(async () => {
    await world.chat.evaluate((chat) => chat.scrollTo(0, 0));
    await expect(world.chat.getByText("The first task")).toBeInViewport({ timeout: 200 });
  }).toPass({ intervals: [0] });
});

test("a goal and its todos stay in view, and a budget stops the work", async ({ world, page }) => {
  const todos = [
    { content: "Dig", status: "completed" },
    { content: "Sow", status: "in_progress" },
  ];
  await world.begin("/goal Grow beans", [call("todo_write", { todos }), gate, bash("touch too-far")]);
  await expect(world.button("Pause the goal")).toBeVisible();
  await expect(page.locator(".progress")).toContainText(/Grow beans.*Sow1 \/ 2/);
  await page.getByTitle("Budget").click();
  await page.getByRole("spinbutton", { name: "Steps" }).fill("2");
  await world.button("Save").click();
  await expect(page.getByTitle("Budget")).toContainText("2 / 2");
  world.write("go");
  await expect(world.button("Send")).toBeVisible();
  await expect(world.chat).toContainText("To go on, raise it under Budget");
  expect(world.read("too-far")).toBeNull();
});
