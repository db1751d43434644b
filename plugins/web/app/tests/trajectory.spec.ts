import { expect } from "@playwright/test";
import { bash, call, gate, test, texts, type World } from "./world";

async function twoWrites(world: World) {
  const write = (content: string) => call("write", { file_path: "note.txt", content });
  await world.begin("Write twice", [
    write("first draft\n"),
    write("second draft\n"),
    { text: "Both written." },
  ]);
  await expect(world.chat).toContainText("Both written.");
  await expect(world.button("Send")).toBeVisible();
  await world.page.keyboard.press("Control+.");
  await world.page
    .getByRole("option", { name: /Write twice/ })
    .last()
    .click();
}

test("a fork from an event has the history up to it, and compares with its origin", async ({
  world,
  page,
}) => {
  await twoWrites(world);
  const origin = world.session;
  await world.button("Fork").click();
  await page.getByRole("dialog").getByRole("button", { name: "Fork" }).click();
  await expect(page.getByRole("link", { name: /Forked at/ })).toBeVisible();
  expect(world.session).not.toBe(origin);
  await expect(world.chat).toContainText("Write twice");
  await expect(world.chat).not.toContainText("Both written.");
  expect(await world.said()).toEqual(texts("Write twice"));
  expect(await world.run("replay", world.session, "--json")).not.toContain("first draft");

  await page.getByRole("main").getByRole("button", { name: "Session actions" }).click();
  await page.getByRole("menuitem", { name: "Compare with…" }).click();
  await page.getByRole("dialog").getByRole("option").first().click();
  await expect(page.getByRole("row", { name: "Tools write × 0 write × 2" })).toBeVisible();
});

test("a rewind shows what it will undo, undoes it, and can be undone", async ({ world, page }) => {
  world.write("kept.txt", "kept\n");
  await twoWrites(world);
  await world.button("Rewind").click();
  const dialog = page.getByRole("dialog");
  await expect(dialog.getByRole("listitem")).toHaveText([/note\.txt.*delete/]);
  expect(world.read("note.txt")).toBe("second draft\n");
  await dialog.getByRole("button", { name: "Rewind" }).click();
  await expect(page.getByRole("link", { name: /Rewound to/ })).toBeVisible();
  expect([world.read("note.txt"), world.read("kept.txt")]).toEqual([null, "kept\n"]);

  await page.reload();
  await world.button("Undo the rewind").click();
  await expect(dialog.getByRole("listitem")).toHaveText([/note\.txt.*bring back/]);
  await dialog.getByRole("button", { name: "Rewind" }).click();
  await expect(world.chat).toContainText("Both written.");
  expect(world.read("note.txt")).toBe("second draft\n");
});

test("the inspector shows what the model was given, and an event's link opens it", async ({
  world,
  page,
}) => {
  world.write("AGENTS.md", "Always use tabs.");
  world.write(".dsh/skills/broken/SKILL.md", "---\nname: [\n---\n");
  await twoWrites(world);
  await page.getByRole("searchbox").fill("second draft");
  await expect(page.getByText(/\d+ match/)).toBeVisible();
  await page.getByRole("option").last().click();
  await page.reload();
  const inspector = page.getByRole("complementary", { name: "Inspector" });
  await expect(inspector).toContainText("second draft");
  await expect(page.getByRole("option", { selected: true })).toBeInViewport();

  await page
    .getByRole("option", { name: /answered/ })
    .first()
    .click();
  await expect(inspector, "the call that the model made").toContainText("first draft");

  await inspector.getByRole("tab", { name: "Context" }).click();
  await expect(inspector).toContainText(/AGENTS\.md\s*instructions\s*loaded/);
  await expect(inspector).toContainText(/SKILL\.md\s*skill\s*skipped/);
  await inspector.getByRole("tab", { name: "Tools" }).click();
  await expect(inspector.getByRole("button", { name: /^bash/ })).toBeVisible();

  await page.getByRole("listbox", { name: "Events" }).press("Home");
  await expect(inspector).toContainText("session/start");
  await world.button("Tools").click({ modifiers: ["Shift"] });
  await expect(page.getByRole("option")).toHaveCount(4);
});

test("each subagent has a lane, which zooms and leads to its events", async ({ world, page }) => {
  const delegate = call("subagent", {
    description: "Survey",
    prompt: "Look around",
    model: "scripted/child",
  });
  await world.begin("Delegate", [delegate, { text: "It has looked." }], {
    others: { child: [{ text: "Nothing is here but dust." }] },
    wordDelayMs: 20,
  });
  await expect(world.chat).toContainText("It has looked.");
  await page.getByRole("link", { name: "Trajectory", exact: true }).click();
  const timeline = page.getByRole("region", { name: "Timeline" });
  await expect(timeline.getByRole("link")).toHaveText(["Main", "Survey"]);
  const answer = timeline.locator(".span").last();
  const width = async () => (await answer.boundingBox())?.width ?? 0;
  const before = await width();
  await answer.hover();
  await page.mouse.wheel(0, -300);
  await expect.poll(width).toBeGreaterThan(before * 1.2);
  await answer.click();
  await expect(page).toHaveURL(/\.1\/trajectory\/\d+$/);
  await expect(page.getByRole("option", { name: /but dust/ })).toBeVisible();
});

test("the inspector gets a running call's result when it comes", async ({ world, page }) => {
  await world.begin("Wait", [gate, { text: "Through." }]);
  await page.getByRole("link", { name: "Trajectory", exact: true }).click();
  await page.getByRole("option", { name: /at the gate/ }).click();
  const inspector = page.getByRole("complementary", { name: "Inspector" });
  await expect(inspector).toContainText("Result · running");
  await world.button("Rewind").click();
  await expect(page.getByRole("dialog")).toContainText("will be stopped first");
  await world.button("Cancel").click();
  world.write("go");
  await expect(inspector).toContainText("Result · completed");
});

test("a subagent's event can be forked and rewound to", async ({ world, page }) => {
  const delegate = call("subagent", { description: "Scribe", prompt: "Write", model: "scripted/child" });
  const write = (file_path: string) => call("write", { file_path, content: "text" });
  await world.begin("Delegate", [delegate, { text: "It has written." }], {
    others: { child: [write("first"), write("second"), { text: "Both." }] },
  });
  await expect(world.chat).toContainText("It has written.");
  const child = `${world.session}.1`;
  for (const [action, second] of [
    ["Fork", "text"],
    ["Rewind", null],
  ] as const) {
    await world.open(`/s/${child}/trajectory`);
    await page
      .getByRole("option", { name: /write done/ })
      .first()
      .click();
    await world.button(action).click();
    await page.getByRole("dialog").getByRole("button", { name: action }).click();
    await expect(
      page.getByRole("link", { name: action === "Fork" ? /Forked at/ : /Rewound to/ }),
    ).toBeVisible();
    expect([world.read("first"), world.read("second")]).toEqual(["text", second]);
    const copied = await world.run("replay", `${world.session}.1`, "--json");
    expect(copied.match(/"tool\/result"/g)).toHaveLength(1);
  }
});

test("an hour's wait for an answer takes little of the timeline", async ({ world, page }) => {
  const HOUR = 3_600_000;
  const span = (kind: string, label: string, start: number, end: number) => ({
    kind,
    label,
    start,
    end,
    seq: 1,
    count: 1,
  });
  const spans = [
    span("model", "turn 1 step 1", 0, 1000),
    span("tool", "ask_user_question", 1000, HOUR),
    span("wait", "question", 1001, HOUR),
    span("model", "turn 1 step 2", HOUR, HOUR + 1000),
  ];
  await world.begin("Hello", [{ text: "Hello." }]);
  const lanes = [{ session: world.session, member: 0, label: "", spans }];
  await page.route("**/api/trajectory/timeline", (route) =>
    route.fulfill({ json: { start: 0, end: HOUR + 1000, lanes } }),
  );
  await page.getByRole("link", { name: "Trajectory", exact: true }).click();
  await expect(page.locator(".span[data-span=model] text")).toHaveText(["1.0 s", "1.0 s"]);
});

test("a list too tall for the browser to draw can be walked from end to end", async ({ world, page }) => {
  const count = 1_500_000;
  await page.route("**/api/trajectory/index", (route) =>
    route.fulfill({ json: { seqs: Array.from({ length: count }, (_, seq) => seq), next: count } }),
  );
  await world.begin("Hello", [{ text: "Hello." }]);
  await page.getByRole("link", { name: "Trajectory", exact: true }).click();
  const event = (seq: number) => page.locator(`#event-${seq}`);
  const list = page.getByRole("listbox", { name: "Events" });
  await expect(event(count - 1)).toBeInViewport();
  await list.evaluate((list) => list.scrollTo(0, 0));
  await world.button("Earlier events").click();
  await expect(event(1_100_000)).toBeInViewport();
  await list.press("Home");
  await expect(event(0)).toBeInViewport();
  await list.evaluate((list) => list.scrollTo(0, list.scrollHeight));
  await world.button("Later events").click();
  await expect(event(399_999)).toBeInViewport();
  await list.press("End");
  await expect(event(count - 1)).toBeInViewport();
});

test("a message to a fork of an open turn is read before what that turn was about to do", async ({
  world,
}) => {
  await world.begin("Start", [{ text: "Adding one.", ...bash("echo one >> count") }, { text: "Done." }]);
  await expect(world.chat).toContainText("Done.");
  await world.inspect(/Adding one/);
  await world.travel("Fork");
  await world.say("Do not add it");
  await expect(world.chat).toContainText("Done.");
  expect(await world.said()).toEqual(texts("Start", "Do not add it"));
  expect(world.read("count")).toBe("one\n");
});

test("a fork's folder goes beside the workspace, and its path is shown first", async ({ world, page }) => {
  world.write("kept.txt", "kept\n");
  await twoWrites(world);
  await world.button("Fork").click();
  const dialog = page.getByRole("dialog");
  await dialog.getByRole("textbox").fill("try2");
  await expect(dialog.getByRole("status")).toHaveText(`${world.root}/try2`);
  await dialog.getByRole("button", { name: "Fork" }).click();
  await expect(page.getByRole("link", { name: /Forked at/ })).toBeVisible();
  expect(world.read("../try2/kept.txt")).toBe("kept\n");
});

test("with many files, a rewind's warning and refusal are in view, and a step's diffs say where they stop", async ({
  world,
  page,
}) => {
  await world.begin("Make many", [
    bash("for n in $(seq 120); do echo $n > file-$n; done"),
    { text: "Made." },
  ]);
  await expect(world.chat).toContainText("Made.");
  await expect(world.button("Send")).toBeVisible();
  await world.inspect(/bash done/);
  await expect(page.getByText("More files changed than the 100 shown here.")).toBeVisible();
  await page.getByRole("searchbox").fill("files changed");
  await expect(page.getByRole("option")).toHaveText([/120 files changed[^{]*$/]);
  await page.getByRole("searchbox").clear();

  world.write("yours", "mine");
  await page
    .getByRole("option", { name: /Make many/ })
    .last()
    .click();
  await world.button("Rewind").click();
  const dialog = page.getByRole("dialog");
  await expect(dialog.getByRole("listitem").filter({ hasText: "yours" })).toBeInViewport();
  await expect(dialog.getByRole("checkbox")).toBeInViewport();
  world.write("yours too", "mine");
  await dialog.getByRole("button", { name: "Rewind" }).click();
  await expect(dialog.getByRole("alert")).toBeInViewport();
});

test("failures are marked and filtered for, and a search leads into subagents", async ({ world, page }) => {
  const delegate = call("subagent", { description: "Survey", prompt: "Look", model: "scripted/child" });
  await world.begin("Delegate", [bash("true"), bash("exit 3"), delegate, { text: "It has looked." }], {
    others: { child: [bash("echo $((6 * 7))nd; exit 1"), { text: "Nothing." }] },
  });
  await expect(world.chat).toContainText("It has looked.");
  await page.getByRole("link", { name: "Trajectory", exact: true }).click();
  await world.button("Failures").click();
  await expect(page.getByRole("option")).toHaveText([/bash failed.*exit 3/]);
  await world.button("Failures").click();
  await page.getByRole("searchbox").fill("42nd");
  await expect(page.getByText("0 matches")).toBeVisible();
  await page.getByRole("link", { name: "Subagent 1 1" }).click();
  await expect(page.getByRole("option")).toHaveText([/42nd/]);

  await page.keyboard.press("Control+k");
  await page.getByRole("combobox").fill("42nd");
  await expect(page.getByRole("dialog").getByRole("option")).toHaveText([/42nd.*Subagents/s]);
});

test("the chart marks the step of the selected call, and says when a bar is several steps", async ({
  world,
  page,
}) => {
  await twoWrites(world);
  const chart = page.getByRole("region", { name: "Context and cost" });
  await page.route("**/api/trajectory/chart", async (route) => {
    // Over BiDi, a route is not given the request's body.
    const answer = await route.fetch({ postData: { session: world.session } });
    const points: object[] = await answer.json();
    const json = points.map((point) => ({ ...point, contextTokens: 900, steps: 7, cost: 0.7, unpriced: 0 }));
    await route.fulfill({ json });
  });
  await page.reload();
  await page
    .getByRole("option", { name: /write done/ })
    .first()
    .click();
  await expect(chart.locator(".marked")).toHaveAttribute("x", "0");
  await chart.locator(".cost").last().hover({ force: true });
  await expect(chart).toContainText("7 steps to 1.3 · $0.70 in all");
  await page.unrouteAll({ behavior: "wait" });
});

test("at 1,024 pixels no label runs into the next, and every filter is in view", async ({ world, page }) => {
  await page.setViewportSize({ width: 1024, height: 700 });
  await twoWrites(world);
  const chart = page.getByRole("region", { name: "Context and cost" });
  await expect(chart).toContainText("3 steps · cost unknown");
  const spills = (label: Element) =>
    label.scrollWidth > label.clientWidth && getComputedStyle(label).overflowX === "visible";
  expect(await chart.getByRole("heading").evaluate(spills)).toBe(false);
  await expect(world.button("Stream")).toBeInViewport({ ratio: 1 });
});
