import { expect } from "@playwright/test";
import { bash, call, test } from "./world";

// Any request that leaves the server's origin fails the test, so the address needs no listener.
const ELSEWHERE = "http://localhost:9/pixel.png";
const MARKUP = `<img id="planted" src="${ELSEWHERE}"><script id="planted">document.title="ran"</script>`;

test("what users, models, tools and files say stays text on every screen", async ({ world, page }) => {
  const answer = [
    MARKUP,
    "A Vec<String> stays whole.",
    `![a picture](${ELSEWHERE})`,
    "[a script](javascript:alert(1)) [a call](/api/export)",
    "```html\n" + MARKUP + "\n```",
  ];
  await world.begin(MARKUP, [
    { reasoning: MARKUP, ...call("write", { file_path: "<b id=planted>.html", content: MARKUP }) },
    bash("cat *.html"),
    bash("echo \u202egnp.exe", { sandbox_permissions: "network", justification: MARKUP }),
    { text: answer.join("\n\n") },
  ]);
  const planted = page.locator("#planted, #user-content-planted, main img");
  const approval = page.getByRole("form", { name: "Approval" });
  await expect(approval).toContainText(MARKUP);
  await expect(approval).toContainText("echo \\u{202e}gnp.exe");
  await expect(planted).toHaveCount(0);
  await world.button("Refuse").click();

  await expect(world.chat).toContainText("A Vec<String> stays whole.");
  await world.chat.getByRole("button", { name: /^Thought/ }).click();
  await world.chat.getByRole("button", { name: /cat \*\.html/ }).click();
  // The message, the reasoning, the diff, the output, the answer and its code block.
  await expect.poll(async () => (await world.chat.textContent())?.split(MARKUP).length).toBeGreaterThan(6);
  await expect(world.chat.locator(".markdown a[href]")).toHaveText(["a picture"]);
  await expect(planted).toHaveCount(0);

  await page.getByRole("link", { name: "Trajectory", exact: true }).click();
  await page.getByRole("searchbox").fill("<img id");
  await expect(page.locator("mark").first()).toHaveText("<img id");
  await page.getByRole("option").last().click();
  await expect(page.getByRole("complementary", { name: "Inspector" })).toContainText(MARKUP);
  await page.keyboard.press("Control+k");
  await page.getByRole("combobox").fill("planted");
  await expect(page.getByRole("dialog").getByRole("option").nth(1)).toContainText("planted");
  await expect(planted).toHaveCount(0);
  await expect(page).not.toHaveTitle("ran");
});

test("Markdown that is too tangled to parse is shown as it was written", async ({ world }) => {
  const stars = `${"*a ".repeat(6000)}middle${" a*".repeat(6000)}`;
  const nested = `${"+ ".repeat(2000)}deep`;
  const code = "```\n" + "a_b[0] ".repeat(2000) + "\n```\n**Bold**";
  await world.begin("Ramble", [
    { text: nested, ...bash("true") },
    { text: stars, ...bash("true") },
    { text: code },
  ]);
  await expect(world.chat.locator("strong")).toHaveText("Bold");
  await expect(world.chat).toContainText("*a middle a*");
  await expect(world.chat).toContainText("deep");
});
