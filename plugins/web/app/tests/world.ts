// A user with a temporary home and workspace, the real `dsh web`, and a page that may make no mistakes.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { test as base, expect, type Page } from "@playwright/test";

const BINARY = process.env.DSH_BINARY ?? resolve(import.meta.dirname, "../../../../target/debug/dsh");
/** A Vite build to serve in place of the embedded one. */
const APP = process.env.DSH_WEB_APP ? ["--app", process.env.DSH_WEB_APP] : [];

export interface Answer {
  reasoning?: string;
  text?: string;
  calls?: { name: string; arguments: object }[];
}

export const call = (name: string, given: object): Answer => ({ calls: [{ name, arguments: given }] });
export const bash = (command: string, more = {}) =>
  call("bash", { command, description: "A command", ...more });
/** A command that runs until the test writes the file `go`. */
export const gate = bash("echo at the gate; until [ -e go ]; do sleep 0.05; done");

export const outside = (file: string) =>
  bash(`echo done > ../${file}`, {
    sandbox_permissions: "danger-full-access",
    justification: "It is outside the workspace",
  });

export class World {
  // Not under /tmp, which the sandbox may always write.
  readonly root = mkdtempSync("/var/tmp/dsh-web-");
  readonly workspace = join(this.root, "shop");
  readonly home = join(this.root, "home");
  address = new URL("http://127.0.0.1:0");
  /** Further variables for what is started from now on. */
  readonly environment: Record<string, string> = {};
  private flags: string[] = [];
  private server?: ChildProcess;
  private readonly children: ChildProcess[] = [];

  constructor(readonly page: Page) {
    mkdirSync(this.workspace);
    mkdirSync(join(this.home, "tmp"), { recursive: true });
  }

  /** Gives the model these answers. `others` are further models, by name. */
  script(answers: Answer[], { others = {}, rows = [] as object[], wordDelayMs = 0 } = {}) {
    const patch = join(this.root, "script.yml");
    writeFileSync(
      patch,
      JSON.stringify([
        {
          id: "llm-scripted",
          disabled: false,
          config: { wordDelayMs, models: { main: answers, ...others } },
        },
        { id: "agent-loop", config: { model: "scripted/main" } },
        ...rows,
      ]),
    );
    this.flags = ["--patch", patch];
  }

  spawn(command: string, ...rest: string[]) {
    const flags = command === "web" || command === "headless" ? this.flags : [];
    const child = spawn(BINARY, [command, ...flags, ...rest], {
      cwd: this.workspace,
      env: {
        PATH: process.env.PATH,
        HOME: this.home,
        DSH_HOME: join(this.home, ".dsh"),
        TMPDIR: join(this.home, "tmp"),
        ...this.environment,
      },
      stdio: ["ignore", "pipe", "pipe"],
    });
    this.children.push(child);
    return child;
  }

  /** Runs a command to its end, and gives what it printed. */
  async run(command: string, ...rest: string[]) {
    const child = this.spawn(command, ...rest);
    const [printed, complaints, [code]] = await Promise.all([
      text(child.stdout),
      text(child.stderr),
      once(child, "exit"),
    ]);
    expect(code, complaints).toBe(0);
    return printed;
  }

  /** Starts the server, on the port that it had before. */
  async serve() {
    const server = this.spawn("web", "--no-open", "--port", this.address.port, ...APP);
    this.server = server;
    const complaints = text(server.stderr);
    for await (const line of createInterface(server.stdout)) {
      this.address = new URL(line);
      return;
    }
    throw new Error(await complaints);
  }

  async kill(child = this.server) {
    if (child?.kill("SIGKILL")) await once(child, "exit");
  }

  async open(path = "/") {
    if (!this.server) await this.serve();
    await this.page.goto(new URL(path + this.address.search, this.address).href);
  }

  get box() {
    return this.page.getByRole("textbox", { name: "Message" });
  }

  get chat() {
    return this.page.getByRole("log");
  }

  button(name: string) {
    return this.page.getByRole("button", { name, exact: true });
  }

  async say(message: string, key = "Enter") {
    await this.box.fill(message);
    await this.box.press(key);
  }

  /** Waits until the model's `gate` is running. */
  async atGate() {
    await expect(this.chat.locator("pre", { hasText: /^at the gate/ })).toBeVisible();
  }

  /** Opens the inspector on the session's first event with these words. */
  async inspect(name: RegExp) {
    await this.page.getByRole("link", { name: "Trajectory", exact: true }).click();
    await this.page.getByRole("option", { name }).first().click();
  }

  /** Forks or rewinds from the inspector, and waits for the new session. */
  async travel(action: "Fork" | "Rewind") {
    const origin = this.session;
    await this.button(action).click();
    await this.page.getByRole("dialog").getByRole("button", { name: action }).click();
    await expect.poll(() => this.session).not.toBe(origin);
  }

  /** Pastes a picture of 40 by 30 pixels into the message box, and waits until it is stored. */
  async pasteImage() {
    await this.box.evaluate(async (box) => {
      const canvas = new OffscreenCanvas(40, 30);
      canvas.getContext("2d")?.fillRect(0, 0, 20, 20);
      const clipboardData = new DataTransfer();
      clipboardData.items.add(new File([await canvas.convertToBlob()], "shot.png", { type: "image/png" }));
      // Firefox ignores the data that is given to the event's constructor.
      const paste = new ClipboardEvent("paste", { bubbles: true });
      box.dispatchEvent(Object.defineProperty(paste, "clipboardData", { value: clipboardData }));
    });
    await expect(this.page.locator(".composer img")).toBeVisible();
    await expect(this.button("Attach images")).toBeVisible();
  }

  /** Opens the app, and starts a session in which the model gives these answers. */
  async begin(task: string, ...script: Parameters<World["script"]>) {
    this.script(...script);
    await this.open();
    await this.say(task);
    await this.page.waitForURL("**/s/*");
  }

  /** The id of the session on the page. */
  get session() {
    return new URL(this.page.url()).pathname.split("/")[2] ?? "";
  }

  /** What the user has said in that session, as its journal has it. */
  async said() {
    const events = (await this.run("replay", this.session, "--json"))
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    return events
      .filter(({ type, data }) => type === "user/message" && data.source.kind === "user")
      .map(({ data }) => data.content);
  }

  read(name: string) {
    const path = resolve(this.workspace, name);
    return existsSync(path) ? readFileSync(path, "utf8") : null;
  }

  write(name: string, content = "") {
    const path = resolve(this.workspace, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content);
  }

  async end() {
    await Promise.all(this.children.map((child) => this.kill(child)));
    rmSync(this.root, { recursive: true, maxRetries: 5 });
  }
}

export const texts = (...messages: string[]) => messages.map((text) => [{ type: "text", text }]);

/** Firefox reports these as errors of the page, while a test has the server down. */
const LOST_SOCKET = /^(Firefox can’t establish a connection to the server at|The connection to) ws:/;

/** Over BiDi, Playwright fills a field by setting its value, which React takes for no edit. This makes a real one. */
function fillByEditing() {
  const insert = (text: string) => void document.execCommand("insertText", false, text);
  Object.defineProperty(window, "__pw_bidiInsertText", { get: () => insert, set() {} });
}

export const test = base.extend<{ world: World }>({
  world: async ({ page, browserName }, run) => {
    if (browserName === "firefox") await page.context().addInitScript(fillByEditing);
    const world = new World(page);
    const mistakes: string[] = [];
    page.on("pageerror", ({ message }) => LOST_SOCKET.test(message) || mistakes.push(message));
    page.on("console", (message) => {
      if (message.text().includes("Content Security Policy")) mistakes.push(message.text());
    });
    page.on("request", (request) => {
      if (new URL(request.url()).origin !== world.address.origin) mistakes.push(`fetched ${request.url()}`);
    });
    await run(world);
    await world.end();
    expect(mistakes).toEqual([]);
  },
});
