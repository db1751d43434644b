import { expect } from "@playwright/test";
import { bash, test } from "./world";

const CHECK = "grep -qx right answer";
const answering = (word: string) => [bash(`echo ${word} > answer`), { text: `It is ${word}.` }];

test("the report groups runs, and each failure is a click from its trajectory", async ({ world, page }) => {
  world.script(answering("right"), { others: { poor: answering("wrong") } });
  const run = (task: string, ...flags: string[]) => world.run("headless", "--check", CHECK, ...flags, task);
  await run("First", "--tag", "prompt=<b>long</b>");
  await run("Second", "--tag", "prompt=<b>long</b>");
  await run("Third", "--tag", "prompt=short");
  await run("Fourth", "--tag", "prompt=short", "--model", "scripted/poor");
  await world.open();
  await page.getByRole("link", { name: "Report" }).click();
  await expect(page.getByRole("row", { name: /All runs 4 75% 3\/4 · 30%–95%/ })).toBeVisible();

  await page.getByLabel("Group by").selectOption("prompt");
  await expect(page.getByRole("row", { name: /<b>long<\/b> 2 100%/ })).toBeVisible();
  await expect(page.getByRole("region", { name: /Pass rate against/ }).locator("circle")).toHaveCount(2);
  const failures = page.getByRole("region", { name: "short" });
  await expect(failures).toContainText("Finished, but did not pass × 1");
  await failures.getByRole("link", { name: /Fourth/ }).click();
  await expect(page.getByRole("option", { name: /check failed/ })).toBeVisible();

  await page.getByRole("link", { name: "Settings" }).click();
  await page.getByText("中文").click();
  await page.getByRole("link", { name: "报告" }).click();
  await expect(page.getByRole("main")).toContainText("已完成但未通过 × 1");
});

test("/attempts keeps the try that passes", async ({ world }) => {
  const task = `/attempts 2 --parallel 1 --try-model scripted/poor --try-model scripted/main --check '${CHECK}' Answer`;
  await world.begin(task, answering("right"), { others: { poor: answering("wrong") } });
  await expect(world.chat).toContainText(/try 1 failed.*try 2 passed.*It is right\..*check passed/s);
  expect(world.read("answer")).toBe("right\n");
});

test("the rollouts' curve is drawn on the trajectory, and leads to the step at which it falls", async ({
  world,
  page,
}) => {
  const rest = [bash("true"), bash("test -e trap || echo right > answer"), { text: "Done." }];
  world.script([bash("ls"), bash("touch trap"), ...rest], {
    others: { wise: [bash("ls"), bash("ls"), ...rest] },
  });
  await world.run("headless", "Answer");
  const flags = ["--patch", `${world.root}/script.yml`, "--rollouts", "2", "--model", "scripted/wise"];
  const found = JSON.parse(await world.run("bisect", ...flags, "--json", "--", CHECK));
  await world.open(`/s/${found.session}/trajectory`);
  const curve = page.getByRole("region", { name: "Pass rate of rollouts" });
  await expect(curve.locator("circle")).toHaveCount(found.curve.length);
  await curve.getByRole("link", { name: /It falls at step 2/ }).click();
  await expect(page.locator(".inspector")).toContainText("touch trap");
});
