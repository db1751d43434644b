import { resolve } from "node:path";
import { expect } from "@playwright/test";
import { bash, call, test } from "./world";

const example = (file: string) => resolve(import.meta.dirname, "../../../../examples/plugins", file);

test("a plugin is reviewed and installed, its controls work, and it is removed", async ({ world, page }) => {
  await world.begin("Hello", [{ text: "Hello." }, call("notes", { note: "Port 8080" }), { text: "Noted." }]);
  await expect(world.chat).toContainText("Hello.");
  await page.getByRole("link", { name: "Plugins" }).click();
  await world.button("Install a plugin").click();
  const source = page.getByRole("textbox", { name: "Where it is" });
  await source.fill(example("brave-search.ts"));
  await source.press("Enter");
  await expect(page.getByRole("dialog")).toContainText('read the key "BRAVE_API_KEY"');
  await source.fill(example("notes.ts"));
  await source.press("Enter");
  await expect(page.getByRole("dialog")).toContainText("It asks for no files");
  await world.button("Trust and install").click();
  await expect(world.button("Installed")).toBeDisabled();
  await world.button("Close").click();
  const rows = page.getByRole("list", { name: "Plugins" });
  await expect(rows.getByRole("listitem").filter({ hasText: "plugin-notes" })).toContainText(/running/i);
  await expect(rows).not.toContainText("plugin-brave-search");

  await page.getByRole("link", { name: /Hello/ }).click();
  await world.say("Remember the port");
  await expect(world.chat).toContainText("1 kept");
  await expect(world.chat).toContainText("Noted.");
  const panel = page.getByRole("complementary", { name: "Plugin panels" });
  await panel.getByRole("textbox", { name: "Note" }).fill("<b>Use tabs</b>");
  await world.button("Add").click();
  await expect(panel).toContainText("2. <b>Use tabs</b>");
  await expect(page.getByText("notes: 2")).toBeVisible();
  await world.box.press("F6");
  await expect(world.chat).toContainText("2. <b>Use tabs</b>");

  await page.getByRole("link", { name: "Plugins" }).click();
  await world.button("Remove notes").click();
  await world.button("Remove").click();
  await expect(rows).not.toContainText("plugin-notes");
  expect(await world.run("plugin", "list")).toContain("No plugin is installed");
});

test("a plugin's guard asks before a command", async ({ world, page }) => {
  await world.begin("Clean up", [bash("rm -r build"), { text: "Left it." }], {
    rows: [{ insert: [{ id: "it", name: example("ask-first.ts") }] }],
  });
  const question = page.getByRole("form", { name: "Question" });
  await expect(question).toContainText("Plugin ask-first");
  await world.say("Leave it");
  await expect(world.chat).toContainText("Left it.");
  expect(await world.run("replay")).toContain("the user answered: Leave it");
  await expect(question).toHaveCount(0);
});
