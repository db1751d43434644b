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

test("a plugin draws in its places, completes a word, takes keys and starts a session", async ({
  world,
  page,
}) => {
  await world.begin("Hello", [{ text: "Hello." }], {
    rows: [{ insert: [{ id: "it", name: example("every-place.ts") }] }],
  });
  await expect(page.getByText("Welcome aboard")).toHaveAttribute("data-tint", "green");
  for (const text of ["Turns so far: 1", "Type # for a ticket", "the main line"])
    await expect(page.getByText(text)).toBeVisible();
  await expect(page).toHaveTitle(/In port/);
  await expect(page.locator("html")).toHaveAttribute("data-theme", "dark");

  await world.box.fill("fix #3");
  await page.getByRole("option", { name: /The export has no header/ }).click();
  await expect(world.box).toHaveValue("fix #31 ");

  await world.say("/log <b>Fog</b>");
  await expect(world.chat).toContainText("every-place · Log <b>Fog</b>");
  await expect(world.box).toHaveValue("about that entry");
  await world.box.press("F7");
  const panel = page.getByRole("application", { name: "Draft tools" });
  await expect(panel).toBeFocused();
  await panel.press("u");
  await expect(world.box).toHaveValue("ABOUT THAT ENTRY");
  await panel.press("Escape");
  await expect(world.box).toBeFocused();
  await expect(panel).toHaveCount(0);

  await world.say("/next the export");
  await expect(page.getByRole("textbox", { name: "Message" })).toHaveValue("Next: the export");
  await expect(page.getByText("Welcome aboard")).toHaveCount(0);
});
