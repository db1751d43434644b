import { expect } from "@playwright/test";
import { bash, test } from "./world";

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
