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
