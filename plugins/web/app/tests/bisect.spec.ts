import { expect } from "@playwright/test";
import { bash, test } from "./world";

test("a bisect can be stopped, outlives a reload, and leads to the step it finds", async ({
  world,
  page,
}) => {
  world.write("sum.txt", "4\n");
  const steps = ["touch a", "touch b", "echo 5 > sum.txt", "touch c"].map((command) => bash(command));
  await world.begin("Work", [...steps, { text: "All done." }]);
  await expect(world.chat).toContainText("All done.");
  await page.getByRole("link", { name: "Trajectory", exact: true }).click();
  await world.button("Bisect").click();
  const dialog = page.getByRole("dialog");
  const search = async (command: string) => {
    await dialog.getByRole("textbox").fill(command);
    await dialog.getByRole("button", { name: "Bisect" }).click();
  };

  await search("tail -f /dev/null");
  await expect(dialog.getByRole("listitem")).toHaveText([/Snapshots left: 5/]);
  await page.reload();
  await world.button("Bisect").click();
  await dialog.getByRole("button", { name: "Stop" }).click();
  await expect(dialog).toContainText("Stopped");

  await search("true");
  await expect(dialog.getByRole("alert")).toContainText("does not fail");

  await search("touch litter; echo it is $(cat sum.txt); grep -q 4 sum.txt");
  await expect(dialog).toContainText(/first fails after #\d+, which changed sum\.txt.*it is 5/);
  await dialog.getByRole("button", { name: "Show the step" }).click();
  await expect(page.locator(".inspector")).toContainText("echo 5 > sum.txt");
  expect([world.read("sum.txt"), world.read("litter")]).toEqual(["5\n", null]);
});
