import { expect } from "@playwright/test";
import { bash, call, gate, test, texts, type World } from "./world";

const LINES = Array.from({ length: 30 }, (_, place) => `line ${place + 1}\n`).join("");
const bothEnds = bash("sed -i 's/^line 1$/first/; s/^line 30$/last/' long.txt; rm old.txt");

/** Two turns: a command that changes two files, and then a new file. */
async function twoTurns(world: World, others = {}) {
  world.write("long.txt", LINES);
  world.write("old.txt", "old\n");
  const write = call("write", { file_path: "new.txt", content: "new\n" });
  await world.begin("Change both ends", [bothEnds, { text: "One." }, write, { text: "Two." }], others);
  await expect(world.chat).toContainText("2 changed files");
  await world.say("Add a file");
  await expect(world.chat).toContainText("1 changed file");
  await expect(world.button("Send")).toBeVisible();
}

test("a turn ends with its files, and the diff reverts a hunk or a file and puts it back", async ({
  world,
  page,
}) => {
  await twoTurns(world);
  const dialog = page.getByRole("dialog");
  const inDialog = (name: string) => dialog.getByRole("button", { name, exact: true });
  await world.button("Show the diff").first().click();
  await expect(dialog.getByRole("region")).toHaveText([/long\.txt.*first.*last/, /old\.txt/]);
  await inDialog("Revert the hunk").last().click();
  await expect(inDialog("Put the hunk back")).toBeEnabled();
  expect(world.read("long.txt")).toBe(LINES.replace("line 1\n", "first\n"));
  await inDialog("Put the hunk back").click();
  await expect.poll(() => world.read("long.txt")).toContain("last");
  await inDialog("Close").click();

  await world.say("/diff");
  await expect(dialog.getByRole("region")).toHaveCount(3);
  await dialog
    .getByRole("region", { name: "old.txt" })
    .getByRole("button", { name: "Revert the file" })
    .click();
  await expect.poll(() => world.read("old.txt")).toBe("old\n");
  world.write("new.txt", "mine\n");
  await dialog
    .getByRole("region", { name: "new.txt" })
    .getByRole("button", { name: "Revert the file" })
    .click();
  await expect(dialog.getByRole("alert")).toContainText("new.txt");
  expect(world.read("new.txt")).toBe("mine\n");
  await inDialog("Changes of: The whole session").click();
  await page.getByRole("menuitemradio", { name: "Turn 2" }).click();
  await expect(dialog.getByRole("region")).toHaveText([/new\.txt/]);
});

test("Esc twice takes the files and the chat back to a prompt, keeps the user's work, and can be undone", async ({
  world,
  page,
}) => {
  await twoTurns(world);
  world.write("mine.txt", "mine\n");
  const dialog = page.getByRole("dialog");
  // Two presses count as one gesture only if they come close together, however busy the machine is.
  await world.box.evaluate((box) => {
    for (const key of ["Escape", "Escape"])
      box.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  });
  await expect(dialog.getByRole("button", { name: /^Add a file/ })).toBeFocused();
  await page.keyboard.press("Enter");
  await expect(dialog.getByRole("listitem")).toHaveText([/new\.txt.*delete/]);
  await dialog.getByRole("button", { name: "Undo" }).click();
  await expect(world.box).toHaveValue("Add a file");
  expect([world.read("new.txt"), world.read("mine.txt")]).toEqual([null, "mine\n"]);
  expect(await world.said()).toEqual(texts("Change both ends"));

  await expect(world.button("Undo the rewind")).toBeVisible();
  await world.say("/redo");
  await dialog.getByRole("button", { name: "Rewind" }).click();
  await expect(world.chat).toContainText("Two.");
  expect(world.read("new.txt")).toBe("new\n");

  await world.say("/undo");
  await dialog.getByRole("button", { name: /^Change both ends/ }).click();
  await dialog.getByRole("button", { name: "Undo" }).click();
  await expect(world.box).toHaveValue("Change both ends");
  expect([world.read("long.txt"), world.read("old.txt")]).toEqual([LINES, "old\n"]);
});

test("a command goes to the background, its port is a link, and nothing kills it unasked", async ({
  world,
  page,
}) => {
  const server = bash("echo at the gate; exec python3 -u -m http.server 0 --bind 127.0.0.1");
  await world.begin("Serve", [server, { text: "It serves." }]);
  await expect(world.chat.locator("pre", { hasText: "Serving HTTP" })).toBeVisible();
  await page.keyboard.press("Alt+b");
  await expect(world.chat).toContainText("It serves.");
  await world.say("/jobs");
  await expect(world.chat.getByRole("link", { name: /^http:\/\/localhost:\d+$/ })).toBeVisible();

  const dialog = page.getByRole("dialog");
  const declined = async () => {
    await expect(dialog).toContainText("http.server");
    await dialog.getByRole("button", { name: "Cancel" }).click();
    await expect(dialog).toBeHidden();
  };
  await world.say("/plan");
  await declined();
  await expect(world.box).toHaveValue("/plan");
  for (const [picker, choice] of [
    ["Mode: Act", /^Plan/],
    ["Permission: Workspace", /^Read only/],
  ] as const) {
    await world.button(picker).click();
    await page.getByRole("menuitemradio", { name: choice }).click();
    await declined();
  }
  await world.say("/undo");
  await dialog.getByRole("button", { name: /^Serve/ }).click();
  await declined();
  await page.getByRole("link", { name: "Plugins" }).click();
  await page.getByRole("switch", { name: "jobs", exact: true }).click();
  await declined();
  await page.goBack();

  await world.button("Stop the job").click();
  await dialog.getByRole("button", { name: "Stop" }).click();
  await expect(world.chat).toContainText("has stopped");
  await expect(world.button("Stop the job")).toBeHidden();
});

test("a button sends the command to the background, and /cost does not wait for the turn", async ({
  world,
}) => {
  await world.begin("Wait", [gate, { text: "Moving on." }]);
  await world.atGate();
  await world.say("/cost");
  await expect(world.chat.locator("pre.result")).toBeVisible();
  await world.button("Send to the background").click();
  await expect(world.chat).toContainText("Moving on.");
  await expect(world.button("Stop the job")).toBeVisible();
});

test("a review is drawn as Markdown, and /context in columns", async ({ world }) => {
  await world.begin("Say it", [{ text: "1. **A fault** in `a.txt`" }]);
  await expect(world.chat.locator("strong")).toHaveCount(1);
  await expect(world.button("Send")).toBeVisible();
  await world.say("/review");
  await expect(world.chat.locator("strong")).toHaveCount(2);
  await world.say("/context");
  await expect(world.chat.locator("pre.result")).toContainText(/Tool definitions +\d+/);
});
