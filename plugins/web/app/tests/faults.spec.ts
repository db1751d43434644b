import { once } from "node:events";
import { expect } from "@playwright/test";
import { bash, gate, outside, test, texts } from "./world";

test("after the server is killed, the open page reconnects and resumes the turn", async ({ world, page }) => {
  await world.begin("Count once", [
    { text: "Before the crash.", ...bash("echo once >> count") },
    gate,
    { text: "After the crash." },
  ]);
  await expect(world.chat.locator("pre", { hasText: /^at the gate/ })).toBeVisible();
  await world.box.fill("A draft");
  await world.kill();
  await expect(page.getByText("The connection is lost")).toBeVisible();
  await world.serve();
  await expect(world.chat.getByText("interrupted", { exact: true })).toBeVisible();
  await world.button("Resume").click();

  await expect(world.chat).toContainText("After the crash.");
  await expect(world.chat.getByText("Before the crash.")).toHaveCount(1);
  await expect(world.chat.getByText("interrupted", { exact: true })).toBeVisible();
  expect(world.read("count")).toBe("once\n");
  await page.reload();
  await expect(world.box).toHaveValue("A draft");
});

test("a message typed while the server is down is sent when it is back, and a new token is explained", async ({
  world,
  page,
}) => {
  await world.begin("First", [{ text: "One." }, { text: "Two." }]);
  await expect(world.chat).toContainText("One.");
  await expect(world.button("Send")).toBeVisible();
  await world.kill();
  await world.say("Second");
  await expect(page.getByText("Sending")).toBeVisible();
  await world.serve();
  await expect(world.chat).toContainText("Two.");
  expect(await world.said()).toEqual(texts("First", "Second"));

  await world.kill();
  world.write("../home/.dsh/web-token");
  await world.serve();
  await expect(page.getByText("The server refuses this tab: this needs the token")).toBeVisible();
});

test("a message whose answer is lost is sent again after a reload, and counts once", async ({
  world,
  page,
}) => {
  await world.begin("First", [{ text: "One." }, { text: "Two." }, { text: "Three." }]);
  await expect(world.chat).toContainText("One.");
  // Until the reload, the server gets each message and the page hears that it has restarted.
  await page.evaluate(() => {
    const real = fetch;
    window.fetch = async (...given) => {
      const answer = await real(...given);
      const cutOff = Response.json({ error: "the server restarted" }, { status: 503 });
      return answer.url.endsWith("/session/send") ? cutOff : answer;
    };
  });
  await world.say("Second");
  await expect(world.chat).toContainText("Two.");
  const again = page.waitForResponse("**/api/session/send");
  await page.reload();
  await again;
  await world.say("Third");
  await expect(world.chat).toContainText("Three.");
  expect(await world.said()).toEqual(texts("First", "Second", "Third"));
});

test("an answer streams whole through dropped connections", async ({ world, page }) => {
  let drops = 0;
  await page.routeWebSocket("**/api/socket?*", (socket) => {
    const server = socket.connectToServer();
    server.onMessage((message) => {
      if (drops < 3 && String(message).includes('"append"')) {
        drops++;
        server.onMessage(() => {});
        void socket.close();
      } else socket.send(message);
    });
  });
  const words = Array.from({ length: 200 }, (_, n) => `w${n}`).join(" ");
  await world.begin("Talk", [gate, { text: words }], { wordDelayMs: 15 });
  await expect(world.chat.locator("pre", { hasText: /^at the gate/ })).toBeVisible();
  world.write("go");
  await expect(world.chat.getByText(/^w0 /)).toHaveText(words);
  expect(drops).toBeGreaterThan(0);
});

test("a session that another process runs is followed live, and can be steered", async ({ world, page }) => {
  world.script([gate, { text: "Finished elsewhere." }]);
  await world.open();
  const elsewhere = world.run("headless", "Run in a terminal");
  await page.getByRole("link", { name: /Run in a terminal/ }).click();
  await expect(world.button("Stop")).toBeVisible();
  await world.say("From the page", "Control+Enter");
  await expect(page.getByText("Next step", { exact: true })).toBeVisible();
  world.write("go");
  await expect(world.chat).toContainText("Finished elsewhere.");
  expect(await elsewhere).toBe("Finished elsewhere.\n");
  expect(await world.said()).toEqual(texts("Run in a terminal", "From the page"));
});

test("a detached run is approved, talked to and stopped from the page", async ({ world, page }) => {
  world.script([outside("allowed"), gate, bash("touch too-far")]);
  const session = (await world.run("headless", "--detach", "Work alone")).trim();
  try {
    await world.open(`/s/${session}`);
    await expect(page.getByRole("link", { name: /Work alone Needs you/ })).toBeVisible();
    await world.button("Allow once").click();
    await expect(world.chat).toContainText("at the gate");
    expect(world.read("../allowed")).toBe("done\n");
    await world.say("Afterwards");
    await expect(page.getByText("Queued", { exact: true })).toBeVisible();
    await world.button("Stop").click();
    await expect(world.chat).toContainText("Stopped");
    expect(world.read("too-far")).toBeNull();
  } finally {
    // The run is no child of the test's, so nothing else would end it.
    await once(world.spawn("stop", session), "exit");
  }
});

test("a wrong setting that is saved during a step is refused, and the server starts again", async ({
  world,
  page,
}) => {
  await world.begin("Start", [gate, { text: "Through." }]);
  await world.atGate();
  const session = world.session;
  await world.open("/plugins/agent-loop");
  await page.getByLabel("effort", { exact: true }).fill("hihg");
  await world.button("Save").click();
  await expect(page.getByRole("complementary").getByRole("alert")).toContainText("hihg");
  await world.kill();
  await world.serve();
  await world.open(`/s/${session}`);
  await world.button("Resume").click();
  await expect(world.chat).toContainText("Through.");
});

test("the sessions stay listed while the settings are broken, and the page says why", async ({
  world,
  page,
}) => {
  await world.begin("Still here", [{ text: "Yes." }]);
  await expect(world.chat).toContainText("Yes.");
  await world.open("/plugins");
  await page.getByRole("switch", { name: "fs", exact: true }).click();
  await expect(page.getByRole("link", { name: /^fs .*Off$/ })).toBeVisible();
  await page.reload();
  const sidebar = page.getByRole("navigation", { name: "Sessions" });
  await expect(sidebar.getByRole("status")).toContainText("fs");
  await expect(sidebar.getByRole("link", { name: /Still here/ })).toBeVisible();
});
