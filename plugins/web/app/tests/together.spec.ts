import { expect } from "@playwright/test";
import { bash, gate, test } from "./world";

test("a session in a worktree leaves the folder alone until its work is applied", async ({ world, page }) => {
  world.write("a.txt", "old\n");
  world.script([bash("echo new > a.txt"), { text: "Changed." }]);
  await world.open();
  await page.getByRole("button", { name: /^Works in/ }).click();
  await page.getByRole("menuitemradio", { name: /A copy of its own/ }).click();
  await world.say("Change it");
  await expect(world.chat).toContainText("Changed.");
  await expect(world.button("Send")).toBeVisible();
  expect(world.read("a.txt")).toBe("old\n");

  for (const [item, answer] of [
    ["Remove the worktree", "Apply them first"],
    ["Apply to the folder", "Changed 1 file"],
    ["Remove the worktree", "is removed"],
  ] as const) {
    await world.button("Worktree").click();
    await page.getByRole("menuitem", { name: item }).click();
    if (item === "Remove the worktree")
      await page
        .getByRole("dialog", { name: "Remove this worktree?" })
        .getByRole("button", { name: "Remove" })
        .click();
    await expect(world.chat).toContainText(answer);
  }
  expect(world.read("a.txt")).toBe("new\n");
  await expect(world.button("Worktree")).toBeHidden();
});

test("a session is told when another is at work in its folder", async ({ world }) => {
  await world.begin("The first task", [gate, { text: "Done." }]);
  await world.atGate();
  await world.open();
  await world.say("The second task");
  await expect(world.chat).toContainText(/The first task.*is live in this folder too/);
});
