import { text } from "node:stream/consumers";
import { expect } from "@playwright/test";
import { bash, call, outside, test } from "./world";

test(
  "a session is found by what was said, renamed, exported and deleted",
  { tag: "@chromium" },
  async ({ world, page }) => {
    await world.begin("Name a bird", [{ text: "The kingfisher." }]);
    await expect(world.chat).toContainText("kingfisher");
    const session = world.session;
    const choose = async (action: string) => {
      await page.getByRole("main").getByRole("button", { name: "Session actions" }).click();
      await page.getByRole("menuitem", { name: action }).click();
    };

    await world.open("/settings");
    await world.button("Search Ctrl K").click();
    await page.getByRole("combobox").fill("kingfisher");
    await expect(page.getByRole("option")).toContainText("The kingfisher.");
    await page.keyboard.press("Enter");
    await expect(page.getByRole("complementary", { name: "Inspector" })).toContainText("The kingfisher.");

    await choose("Rename");
    await page.getByLabel("Title").fill("Birds 鸟");
    await page.keyboard.press("Enter");
    await expect(page.getByRole("link", { name: /Birds 鸟/ })).toBeVisible();
    expect(await world.run("sessions")).toContain("Birds 鸟");

    await choose("Export");
    const failure = { status: 422, json: { error: "the disk is full" } };
    await page.route("**/api/export?*", (route) => route.fulfill(failure), { times: 1 });
    await page.getByRole("button", { name: /^Markdown/ }).click();
    await expect(page.getByRole("dialog").getByRole("alert")).toHaveText("the disk is full");
    const download = page.waitForEvent("download");
    await page.getByRole("button", { name: /^Markdown/ }).click();
    expect(await text(await (await download).createReadStream())).toContain("The kingfisher.");
    expect((await download).suggestedFilename()).toBe(`${session}.md`);
    await world.button("Close").click();

    await choose("Delete");
    await world.button("Delete").click();
    await expect(page.getByText("No sessions yet")).toBeVisible();
    expect(await world.run("sessions", "--json")).not.toContain(session);
  },
);

test("a session starts in a workspace that was added", async ({ world }) => {
  world.write("../garden/seeds");
  world.script([bash("touch planted"), { text: "Planted." }]);
  await world.open();
  await world.button("Add a workspace").click();
  await world.button("Parent folder").click();
  await world.button("garden").click();
  await world.button("Add").click();
  await expect(world.button("Workspace: garden")).toBeVisible();
  await world.say("Plant");
  await expect(world.chat).toContainText("Planted.");
  expect(world.read("../garden/planted")).toBe("");
});

test("language and theme are kept", async ({ world, page }) => {
  await world.open("/settings");
  await page.getByRole("radio", { name: "Dark" }).check();
  await page.getByRole("radio", { name: "中文" }).click();
  await page.reload();
  await expect(page.getByRole("heading", { name: "设置" })).toBeVisible();
  await expect(page.locator("body")).toHaveCSS("background-color", "rgb(22, 24, 26)");
  await world.open();
  await world.button("试用演示").click();
  await page.getByRole("link", { name: "轨迹", exact: true }).click();
  await expect(page.getByRole("option", { name: /bash 已完成/ }).first()).toBeVisible();
});

test("every screen fits a phone", async ({ world, page }) => {
  await page.setViewportSize({ width: 360, height: 740 });
  const long = "unbroken".repeat(30);
  await world.begin(long, [bash(`echo ${long}`), { text: `${long}\n\n| a | b |\n|-|-|\n| ${long} | 2 |` }]);
  await expect(world.chat.getByRole("table")).toBeVisible();
  const session = `/s/${world.session}`;
  const screens = {
    [session]: "Send",
    [`${session}/trajectory`]: "Zoom in",
    [`${session}/trajectory/1`]: "Rewind",
    "/": "Send",
    "/models": "Connect",
    "/plugins/tool-bash": "Restart",
  };
  for (const [path, control] of Object.entries(screens)) {
    await world.open(path);
    await world.button(control).scrollIntoViewIfNeeded();
    await expect(world.button(control)).toBeInViewport({ ratio: 1 });
    const widths = await page
      .locator("main, .page, .tree, .pane-body")
      .evaluateAll((all) => all.map((each) => each.scrollWidth));
    expect(Math.max(...widths), path).toBeLessThanOrEqual(360);
  }
  await world.button("Sessions").click();
  await page.getByRole("link", { name: /unbroken/ }).click();
  await expect(world.chat).toBeVisible();
});

test("a folder with settings of its own starts nothing until the user has said whether to trust it", async ({
  world,
  page,
}) => {
  world.write(".mcp.json", JSON.stringify({ mcpServers: { own: { command: "touch", args: ["ran"] } } }));
  world.script([{ text: "Hello." }]);
  await world.open();
  await expect(page.getByText("can run programs: .mcp.json")).toBeVisible();
  await world.box.fill("Hello");
  await expect(world.button("Send")).toBeDisabled();
  await world.button("Ignore them").click();
  await world.button("Send").click();
  await expect(world.chat).toContainText("Hello.");
  expect(world.read("ran")).toBeNull();
});

test("the keyboard alone changes a permission, sends, and walks the trajectory", async ({ world, page }) => {
  world.script([{ text: "Hello." }]);
  await world.open("/settings");
  const press = async (...keys: string[]) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  await expect(page.getByText("New sessions")).toBeVisible();
  await press("?");
  await expect(page.getByRole("dialog", { name: "Keyboard shortcuts" })).toBeVisible();
  await press("Escape", "Control+Shift+O");
  await expect(world.box).toBeFocused();
  await press("Tab", "Tab", "Tab", "Tab", "ArrowDown");
  await expect(page.getByRole("menuitemradio", { name: /^Read only/ })).toBeFocused();
  await press("Enter");
  await expect(world.button("Permission: Read only")).toBeFocused();
  await press("/", "H", "i", "Enter");
  await expect(world.chat).toContainText("Hello.");
  await expect(world.button("Permission: Read only")).toBeVisible();
  await press("Control+.");
  await expect(page.getByRole("option", { name: /Hello/ })).toBeVisible();
  await press("Home", "ArrowDown");
  await expect(page.getByRole("option", { selected: true })).toHaveAttribute("aria-posinset", "2");
  await press("/");
  await expect(page.getByRole("searchbox")).toBeFocused();
});

test("an archive is imported, given a folder, and goes on", async ({ world, page }) => {
  world.script([{ text: "Before." }, bash("touch went-on"), { text: "After." }]);
  await world.run("headless", "A shared run");
  const archive = `${world.root}/run.dsh`;
  await world.run("export", "--output", archive);
  await world.open();
  const chooser = page.waitForEvent("filechooser");
  await world.button("Import a session").click();
  await (await chooser).setFiles(archive);
  await expect(world.chat).toContainText("Before.");
  await world.button("Pick a folder").click();
  await world.button("Go on here").click();
  await expect(page.locator(".figures")).toContainText("shop");
  await world.say("Go on");
  await expect(world.chat).toContainText("After.");
  expect(world.read("went-on")).toBe("");
});

test("a search finds one character and a title's words in any order, and counts what it leaves out", async ({
  world,
  page,
}) => {
  const steps = Array.from({ length: 5 }, () => ({ text: "一只鸟", ...call("glob", { pattern: "*" }) }));
  await world.begin("Name a small bird", [...steps, { text: "Over." }]);
  await expect(world.chat).toContainText("Over.");
  await page.keyboard.press("Control+k");
  const dialog = page.getByRole("dialog");
  await page.getByRole("combobox").fill("鸟");
  await expect(dialog.getByRole("status")).toHaveText("3 of 5 matches");
  await page.getByRole("combobox").fill("bird name");
  await expect(dialog.getByRole("option").first()).toContainText("shop ·");
  await page.goBack();
  await expect(dialog).toBeHidden();
});

test("two folders of one name are told apart", async ({ world, page }) => {
  world.write("../other/shop/file");
  world.script([]);
  await world.open();
  await world.button("Add a workspace").click();
  await page.getByRole("textbox", { name: "Folder" }).fill(`${world.root}/other/shop`);
  await world.button("Add").click();
  await expect(world.button("Workspace: other/shop")).toBeVisible();
  await expect(world.button("other/shop")).toBeVisible();
});

test("a choice in one tab does not undo that of another", async ({ world, page }) => {
  await world.open("/settings");
  const other = await page.context().newPage();
  await other.goto(page.url());
  await expect(other.getByRole("heading", { name: "Settings" })).toBeVisible();
  await page.getByRole("radio", { name: "Dark" }).check();
  await expect(other.getByRole("radio", { name: "Dark" })).toBeChecked();
  await other.keyboard.press("Control+b");
  await expect(world.button("Show the sidebar")).toBeVisible();
  await page.reload();
  await expect(page.getByRole("radio", { name: "Dark" })).toBeChecked();
});

test("a user who looks elsewhere is told of an approval and of the end", async ({ world, page }) => {
  await page.addInitScript(() => {
    document.hasFocus = () => false;
    class Recorded extends EventTarget {
      static requestPermission = async () => "granted";
      constructor(title: string, { body }: NotificationOptions) {
        super();
        document.body.dataset.told = `${title}: ${body}`;
      }
    }
    Object.assign(window, { Notification: Recorded });
  });
  world.script([outside("file"), { text: "Over." }]);
  await world.open("/settings");
  await page.getByRole("switch", { name: "Notifications" }).click();
  await page.getByRole("link", { name: "New session" }).click();
  await world.say("A long task");
  await expect(page.locator("body")).toHaveAttribute("data-told", "A long task: Needs you");
  await world.button("Allow once").click();
  await expect(page.locator("body")).toHaveAttribute("data-told", "A long task: Finished");
  await expect(page).toHaveTitle(/^✓ /);
  await page.evaluate(() => dispatchEvent(new Event("focus")));
  await expect(page).toHaveTitle(/^A long task/);
});

test.describe("on a touch screen", { tag: "@chromium" }, () => {
  test.use({ hasTouch: true, isMobile: true, viewport: { width: 360, height: 740 } });

  test("buttons are large enough for a finger", async ({ world }) => {
    world.script([]);
    await world.open();
    for (const name of ["Send", "Sessions", "Mode: Act"])
      expect((await world.button(name).boundingBox())?.height, name).toBeGreaterThanOrEqual(40);
  });
});
