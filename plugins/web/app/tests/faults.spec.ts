import { expect } from "@playwright/test";
import { bash, gate, test, texts } from "./world";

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
  const cutOff = { status: 503, json: { error: "the server restarted" } };
  await page.route("**/api/session/send", (route) => route.fetch().then(() => route.fulfill(cutOff)));
  await world.say("Second");
  await expect(world.chat).toContainText("Two.");
  await page.unrouteAll({ behavior: "wait" });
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

test("a session that another process runs is followed live", async ({ world, page }) => {
  world.script([gate, { text: "Finished elsewhere." }]);
  await world.open();
  const elsewhere = world.run("headless", "Run in a terminal");
  await page.getByRole("link", { name: /Run in a terminal/ }).click();
  await expect(page.getByText("You are following it live")).toBeVisible();
  await expect(world.box).toBeHidden();
  world.write("go");
  await expect(world.chat).toContainText("Finished elsewhere.");
  await elsewhere;
  await expect(world.box).toBeVisible();
});
