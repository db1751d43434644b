import { expect } from "@playwright/test";
import { bash, call, gate, test } from "./world";

test("a plugin is turned off, on and configured while the server runs", async ({ world, page }) => {
  const done = (text: string) => ({ text });
  await world.begin("Hello", [
    done("Hello."),
    bash("touch while-off"),
    done("Tried."),
    bash("touch while-on; tail -f /dev/null"),
    done("Tried again."),
  ]);
  const session = world.session;
  const toggle = async (state: string) => {
    await world.open("/plugins");
    await page.getByRole("switch", { name: "tool-bash", exact: true }).click();
    await expect(page.getByRole("link", { name: `tool-bash ${state}`, exact: true })).toBeVisible();
  };
  const ask = async (answer: string) => {
    await world.open(`/s/${session}`);
    await world.say("Try");
    await expect(world.chat).toContainText(answer);
  };
  await expect(world.chat).toContainText("Hello.");

  await toggle("Off");
  await ask("Tried.");
  expect(world.read("while-off")).toBeNull();

  await toggle("Running");
  await page.getByRole("link", { name: "tool-bash Running" }).click();
  await page.getByLabel("timeoutMs", { exact: true }).fill("-1");
  await world.button("Save").click();
  await expect(page.getByRole("complementary").getByRole("alert")).toContainText("-1");
  await page.getByLabel("timeoutMs", { exact: true }).fill("1000");
  await world.button("Save").click();
  await expect(page.getByText("Saved").first()).toBeVisible();
  await ask("Tried again.");
  expect(world.read("while-on")).toBe("");
  expect(await world.run("replay", session, "--json")).toContain("timed out after 1000ms");
});

test("a plugin that the agent wrote runs once it is approved, and its panel is kept apart", async ({
  world,
  page,
}) => {
  const html = `<b>Three left</b><script>document.body.textContent = "ran"</script>`;
  const source = `export default { name: "tally", setup(dsh) { dsh.panel({ title: "Tally", render: () => ({ text: "3", html: ${JSON.stringify(html)} }) }) } } // \u202e${"\n//".repeat(80)}`;
  world.script([call("plugin_load", { source }), { text: "Loaded.", ...gate }]);
  await world.open();
  await world.button("Preset: standard").click();
  await page.getByRole("menuitemradio", { name: /^creator/ }).click();
  await world.say("Make a tally");
  const review = page.getByRole("form", { name: "Question" });
  await expect(review).toContainText("Three left");
  await expect(review).toContainText("// \\u{202e}");
  await expect(review.locator("pre").last(), "the permissions").toBeInViewport();
  await expect(page.locator("iframe")).toHaveCount(0);

  await page.getByRole("link", { name: "Plugins" }).click();
  await expect(page.getByRole("list", { name: "Plugins" })).toBeVisible();
  await world.button("Allow").click();
  await page.getByRole("link", { name: /Make a tally/ }).click();
  await expect(world.chat).toContainText("Loaded.");
  const panel = page.getByTitle("Tally", { exact: true }).contentFrame().locator("body");
  await expect(panel).toHaveText("Three left", { useInnerText: true });
  expect(await panel.evaluate(() => window.origin)).toBe("null");
});

test("a plugin that crashes shows its restart and its error", async ({ world, page }) => {
  const faults = [{ at: "agent/pre-step", passes: [1], action: "panic" }];
  await world.begin("Hello", [{ text: "Hello." }], {
    rows: [{ id: "fault-injection", disabled: false, config: { faults } }],
  });
  await page.getByRole("link", { name: "Plugins" }).click();
  await page.getByRole("radio", { name: "Troubled 1" }).check();
  await page.getByRole("link", { name: /fault-injection 1 restart/ }).click();
  await expect(page.getByRole("complementary")).toContainText("Last error");
});

test("a row is reached and left by keyboard, names its tools, and offers a choice as a list", async ({
  world,
  page,
}) => {
  await world.open("/plugins/%25");
  const links = page.getByRole("list", { name: "Plugins" }).getByRole("link");
  await expect(links.first()).toBeVisible();
  for (const key of ["Tab", "Enter", "Tab", "Tab", "Tab", "Tab", "ArrowDown"]) await page.keyboard.press(key);
  await expect(links.nth(1)).toBeFocused();
  await page.keyboard.press("Enter");
  const details = page.getByRole("complementary");
  await expect(details).toBeFocused();
  await page.keyboard.press("Escape");
  await expect(details).toBeHidden();
  await expect(links.nth(1)).toBeFocused();

  await world.open("/plugins/tool-bash");
  await expect(details).toContainText("Toolsbash");
  await world.open("/plugins/sandbox");
  await details.getByRole("combobox", { name: "mode" }).selectOption("read-only");
  await world.button("Save").click();
  await expect(page.getByText("Saved").first()).toBeVisible();
  await world.open("/settings");
  await expect(world.button("Permission: Read only")).toBeVisible();
});

test("a restart asks first while a session is at work", async ({ world, page }) => {
  await world.begin("A long build", [gate, { text: "Through." }]);
  await world.atGate();
  const session = world.session;
  await world.open("/plugins/tool-bash");
  await expect(page.getByRole("link", { name: /A long build Running/ })).toBeVisible();
  await world.button("Restart").click();
  await expect(page.getByRole("dialog")).toContainText("A long build");
  await world.button("Cancel").click();
  await world.open(`/s/${session}`);
  world.write("go");
  await expect(world.chat).toContainText("Through.");
  await expect(world.chat).not.toContainText("interrupted");
});
