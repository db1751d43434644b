// The API of a dsh plugin. A plugin is a module like this:
//
//   import type { Plugin } from "dsh";
//   export default {
//     name: "greeter",
//     setup(dsh) {
//       dsh.tool<{ who: string }>({
//         name: "greet",
//         description: "Greet someone",
//         parameters: { type: "object", properties: { who: { type: "string" } }, required: ["who"] },
//         run: ({ who }) => `Hello, ${who}`,
//       });
//     },
//   } satisfies Plugin;
//
// It has standard JavaScript and the globals at the end of this file, and nothing of Node.
// Its memory is lost at a restart: keep what matters in events, or in its store.

declare module "dsh" {
  type Async<T> = T | Promise<T>;

  export interface Plugin<Config = Record<string, unknown>> {
    /** Small letters, digits and hyphens. */
    name: string;
    description?: string;
    permissions?: Permissions;
    /** While a guard cannot run, no tool does. Left out, a plugin that hooks `tools/pre-execute` is one. If a failure leaves that unknown, the user is asked about each call. */
    guard?: boolean;
    /** Adds everything before it ends, but for tools, commands and skills, which may come later too. `config` is that of the plugin's row. */
    setup(dsh: Dsh, config: Config): Async<void>;
  }

  /** Whatever is not listed throws an error with the code NOT_DECLARED. */
  export interface Permissions {
    /** Files and folders: relative to the workspace, absolute, or under `~/`. */
    read?: string[];
    /** These may be read too. */
    write?: string[];
    /** As `example.com`, `*.example.com`, `localhost:8080` or `localhost:*`. */
    hosts?: string[];
    /** The first words of commands, such as `git log`. They run in the session's sandbox, so through a handler's `ctx` only. */
    commands?: string[];
    /** As `commands`, but they run outside it. */
    unconfined?: string[];
    /** Names of credentials, such as `GITHUB_TOKEN`. */
    keys?: string[];
    /** The tools that `ctx.tools` may call. `conversation` allows them all. */
    tools?: string[];
    /** For waterfall hooks, `input`, `wire`, providers, compaction, a loop, `llm`, subagents, `messages`, `tell`, `send`, `compact`, `rename`, and events other than its own and those that frame a turn or a step. */
    conversation?: boolean;
    /** For `dsh.search`: it reads the agent's web searches, and chooses their results. */
    search?: boolean;
    /** For `show`, `complete`, `leaving`, `ctx.ui`, and a panel that takes keys. */
    interface?: boolean;
  }

  export interface Dsh extends Reach {
    tool<Args = Record<string, unknown>, Returned = any>(tool: {
      name: string;
      description: string;
      /** A JSON Schema of the type "object". */
      parameters?: object;
      /** It changes nothing, so calls may overlap, and one is run again after a crash. */
      readOnly?: boolean;
      /** It is run again after a crash. `ask`, `llm`, `agent` and `tools` then give their recorded answers; all else is done again, so it cannot use `exec` or `files.write`. */
      resumable?: boolean;
      /** If left out, ten minutes beside the time spent in `ask`, `llm`, `agent` and `tools`. */
      timeoutMs?: number;
      /** What is not text reaches the model as JSON; what is thrown, as an error. It may be an image, or a list of texts and images. */
      run(args: Args, ctx: Context): Async<Returned>;
      /** How people see a call that succeeded. The model still gets what `run` returned. */
      card?(args: Args, returned: Returned): Card;
    }): Async<void>;
    /** A slash command. `text` is for the user, and `prompt` is sent to the agent. */
    command(command: {
      name: string;
      usage?: string;
      description?: string;
      /** Runs it in the terminal and the browser: `f2` to `f9` but `f5`, or `alt+` and a letter other than b, d and f. */
      key?: string;
      run(args: string, ctx: Context): Async<Shown>;
    }): Async<void>;
    /** Instructions that the model loads when it needs them, and that `/NAME` invokes. */
    skill(skill: { name: string; description: string; text: string }): Async<void>;
    /** Declares `--flag NAME[=VALUE]`, and gives its value: `true` with none, and `undefined` if it was not set. */
    flag(flag: { name: string; description: string }): string | true | undefined;
    /** Gives the text that the model gets in place of what the user typed. The journal keeps both. */
    input(rewrite: (message: Message, ctx: Context) => Async<string | void>): void;
    /** A section of the system prompt. For text that changes, use `ctx.tell` in a hook. */
    prompt(text: string): void;
    /** Wraps an action. A hook that returns nothing leaves all as it is, and `next` is called for it if need be. */
    hook<P extends keyof Waterfalls>(point: P, hook: Waterfalls[P]): void;
    /**
     * The agent waits for it. In `agent/turn-stopping`, `ctx.send` keeps the turn going.
     * `session/close` comes once for each session that took a step: when it is let go, or else when the plugin stops.
     */
    hook(point: "agent/wake" | "agent/cancel" | "agent/turn-stopping" | "subagent/start" | "subagent/stop" | "session/close", hook: (ctx: Context) => unknown): void;
    /** Hears a working agent's events, such as `turn/end`, in order. The agent does not wait. A type with no slash is the plugin's own. */
    on<Data = any>(types: string | string[], listener: (event: Event<Data>, ctx: Context) => unknown): void;
    /** State that is made from a session's events, and so is right after a resume, a fork or a restart. `initial` is JSON. */
    fold<State, Data = any>(fold: { events: string[]; initial: State; apply(state: State, event: Event<Data>): State }): { of(ctx: SessionContext): Promise<State> };
    /** Serves `--model NAME/MODEL`. An error whose `code` is RATE_LIMIT, SERVER or TIMEOUT is retried. Prices are dollars for a million tokens. */
    provider(provider: {
      name: string;
      models?: { id: string; contextWindow?: number; price?: { input: number; output: number } }[];
      stream(request: ModelRequest, ctx: ModelContext): Async<Answer>;
    }): void;
    /** Writes the text that replaces old messages. If it returns nothing, the model does. */
    compaction(summarise: (old: Old, ctx: Context) => Async<string | void>): void;
    /** Takes the place of the agent's loop. It runs when the agent is set going, until nothing is owed; to end the turn early, it returns why. */
    loop(loop: (agent: Agent, ctx: Context) => Promise<string | void>): void;
    /** A terminal shows `text`; the web shows `html`, if there is any, in an isolated frame. */
    panel(panel: {
      title: string;
      /** It may run at any time, so it cannot use `ask`, `llm`, `agent` or `tools`. */
      render(ctx: Context): Async<Text | (Drawing & { html?: string; fields?: PanelField[]; buttons?: string[] }) | null | void>;
      /** Runs as a command does, with the label of the button and the value of each field. */
      press?(button: string, values: Record<string, string>, ctx: Context): Async<Shown>;
      /**
       * Gets each key while the panel has the focus, which `ctx.ui.focus` or a click gives it: a character, `up`, `down`, `left`, `right`,
       * `enter` or `backspace`. Escape and Ctrl+C always leave, and it then gets `escape`. It has 3 s, and the bounds of `render`.
       */
      key?(key: string, draft: Draft, ctx: Context): Async<{ draft?: Draft; close?: boolean } | void>;
    }): void;
    /** A few words among the session's figures. It is drawn as a panel is. */
    status(render: Render): void;
    /** Draws in a place of the interface. Where a place holds one thing, the first plugin has it. */
    show(place: Place, render: Render): void;
    /** Offers what may take the place of a word that starts with `sign`. `typed` is the rest of the word. It has the bounds of a panel's `key`. */
    complete(sign: "#" | "$" | "%" | "&" | "+" | ":", find: (typed: string, ctx: Context) => Async<(string | { text: string; detail?: string })[]>): void;
    /** If it gives a warning, the user must confirm before they leave. The browser asks only of a fork or a rewind. It has the bounds of a panel's `key`. */
    leaving(warn: (how: "quit" | "new" | "switch" | "fork" | "rewind", ctx: Context) => Async<string | null | void>): void;
    /** Hears each request as it was encoded for a built-in provider, without its headers, and cannot change it. `ctx` is that of the main session. It has the bounds of a panel's `key`. */
    wire(hear: (sent: Sent, ctx: Context) => unknown): void;
    /**
     * Hears each request once its answer has ended or broken off. `text` is the answer's body before decoding, with secrets hidden, and is `cut` at 4 MiB.
     * It is empty if the server refused the request. Nothing waits for this listener, so it may miss an answer that comes just before `dsh` exits.
     */
    wire(hear: (sent: Sent & { answer: { text: string; cut: boolean } }, ctx: Context) => unknown, options: { answer: true }): void;
    /** Runs in each main session that this process has open, as from a timer. `dsh web` lets go of a session that is idle. */
    eachSession(run: (ctx: Context) => unknown): Promise<void>;
    /** An engine for `web_search`, which is used before those that ship. `cost` is in dollars, for the budget. */
    search(engine: { name: string; search(query: { query: string; count: number }, ctx: Reach): Async<Hit[] | { hits: Hit[]; cost?: number }> }): void;
    /**
     * Serves `--remote plugin:NAME`, and so the seams `fs` and `subprocess`. `connect` starts `dsh --worker` on the machine,
     * passes `link.input` to its stdin and its stdout to `link.write`, and returns when it has ended. `link.spawn` does all that
     * through an `unconfined` command, such as `["ssh", "box", "dsh", "--worker"]`.
     */
    machine(machine: { name: string; connect(link: { input: AsyncIterable<Uint8Array>; write(bytes: Uint8Array): Promise<void>; spawn(argv: string[]): Promise<void> }, ctx: Reach): Promise<void> }): void;
  }
  export type Shown = string | { text?: string; prompt?: string } | void;
  /**
   * `header` (in a terminal, until the first turn), `above` and `below` (the editor) hold lines. `border` (the editor's), `title` (the window's), `working` (what is said while
   * the agent works) and `thinking` (the label of folded reasoning) hold a few words. Each line of `spinner` is a frame. `theme` is `light` or `dark`, for the browser.
   */
  export type Place = "header" | "above" | "below" | "border" | "title" | "working" | "spinner" | "thinking" | "theme" | "status";
  export type Text = string | (string | { text: string; color?: "red" | "green" | "yellow" | "blue" | "magenta" | "cyan" | "gray"; bold?: boolean })[];
  /** With `everyMs`, which counts as 50 at least, it is drawn again after that long. */
  export interface Drawing { text?: Text; everyMs?: number }
  export type Render = (ctx: Context) => Async<Text | Drawing | null | void>;
  /** `cursor` counts the code points before the cursor. A text that a plugin writes may not start with `!` or `/`. */
  export interface Draft { text: string; cursor: number }
  /** With `folded`, which may be empty, a finished call shows that text until the user unfolds it. */
  export interface Card { title?: string; text?: string; folded?: string }
  export interface Sent { session: string; provider: string; model: string; body: string; status: number | null }
  export interface PanelField { name: string; label: string; value?: string; options?: string[] }
  export interface Hit { url: string; title: string; excerpt?: string; date?: string }

  export interface Waterfalls {
    /** Before each request. `messages` are those that are about to join the history, and `texts` replaces theirs, in order. */
    "agent/pre-step": Hook<{ messages: Message[] }, { add?: string; texts?: (string | null)[] }, { block?: string }>;
    /** `next` may be given another model. The answer may leave tools out. */
    "agent/request": Hook<{ model: string; effort: string | null }, { model?: string; effort?: string }, { tools: string[]; maxTokens?: number | null }>;
    "llm/stream": (request: ModelRequest, next: () => AsyncIterable<Chunk>, ctx: ModelContext) => Async<Answer | void>;
    "agent/request-error": Hook<{ failure: { code: string; message: string; status?: number }; retries: number }, never, { retryInMs?: number }>;
    /** If it throws, the call is refused. With `next({ args })`, every other guard judges the call again, as it will run. */
    "tools/pre-execute": Hook<Call, { args: Record<string, unknown> }, { deny?: string }>;
    /** Around the tool itself, which does not run if this answers without `next`. */
    "tools/execute": Hook<Call, never, Result>;
    "tools/post-execute": Hook<{ call: Call; result: Result }, never, Result>;
    "compaction/summarise": Hook<Old, never, string | null>;
    "agent/loop": Parameters<Dsh["loop"]>[0];
  }
  type Hook<Input, Changes, Output> = (input: Input, next: (changes?: Changes) => Promise<Output>, ctx: Context) => Async<Output | void>;

  export interface Reach {
    /** Redirects are returned, not followed. */
    fetch(url: string | URL, options?: { method?: string; headers?: Record<string, string>; body?: string | Uint8Array | URLSearchParams; signal?: AbortSignal }): Promise<Response>;
    /** No shell is involved. It runs in the workspace, for a minute at most unless told otherwise. `code` is null after a signal. */
    exec(argv: string[], options?: { input?: string; timeoutMs?: number }): Promise<{ code: number | null; stdout: string; stderr: string }>;
    key(name: string): Promise<string | null>;
    /** JSON that the plugin keeps across sessions. A fork or a rewind does not take it back. */
    store: {
      get<T = any>(key: string): Promise<T | undefined>;
      set(key: string, value: unknown): Promise<void>;
      /** Loses no change, whatever other processes do. So `change` may be called more than once. */
      update<T = any>(key: string, change: (old: T | undefined) => Async<T>): Promise<T>;
      delete(key: string): Promise<void>;
      keys(): Promise<string[]>;
    };
  }

  /** What can be done with a session, whether it is the handler's own or its tree's root. */
  export interface SessionContext {
    session: { id: string };
    /** Tells the user, and not the model. */
    notify(text: string): Promise<void>;
    /** A message to the agent: for its next step, or as a new turn. */
    send(text: string): Promise<void>;
    /** Records an event of the plugin's own, as `NAME/type`. */
    emit(type: string, data?: unknown): Promise<void>;
    /** Its subagents. One that is started or sent more work here reports to the session's model when it has finished. */
    agents: {
      start(prompt: string, options?: AgentOptions): Promise<number>;
      wait(id: number): Promise<string>;
      send(id: number, text: string): Promise<void>;
      /** Whether it was running. */
      stop(id: number): Promise<boolean>;
      list(): Promise<{ id: number; parent: number; label: string; status: "running" | "completed" | "failed" | "stopped" | "paused" }[]>;
    };
  }
  export interface AgentOptions {
    label?: string;
    model?: string;
    /** The name of an agent definition. */
    agent?: string;
    persona?: string;
    tools?: string[];
    /** It can change no file. */
    readOnly?: boolean;
    /** It works in a copy of the workspace. */
    isolated?: boolean;
    /** It starts from this conversation. */
    fork?: boolean;
  }
  export type Choice = string | { label: string; description?: string };
  export interface Question {
    question: string;
    /** Markdown to read first. */
    detail?: string;
    options?: Choice[];
  }
  /** It is in the store of blobs, and `images.read` gives its bytes. */
  export interface Image { imageId: string; mediaType: string; width: number; height: number }

  /** It is good until its handler ends. All that it started stops if the handler is cancelled. */
  export interface Context extends ModelContext, SessionContext {
    /** As it was when the handler began. */
    session: Session;
    /** For what a whole tree of agents shares. */
    root: SessionContext;
    files: {
      read(path: string): Promise<string>;
      readBytes(path: string): Promise<Uint8Array>;
      write(path: string, content: string | Uint8Array): Promise<void>;
      list(path: string): Promise<{ name: string; folder: boolean }[]>;
    };
    images: {
      /** Takes a PNG, JPEG, WebP or GIF, as bytes or in base 64. */
      add(bytes: Uint8Array | string): Promise<Image>;
      read(image: Image): Promise<Uint8Array>;
    };
    /** Makes this the model's latest word on a topic, unless it is already. Call it in `agent/pre-step`. */
    tell(topic: string, text: string): Promise<void>;
    compact(focus?: string): Promise<void>;
    /** Gives the session the title that lists show. */
    rename(title: string): Promise<void>;
    /** Puts a card in the chat, which is kept with the session and which the model does not see. */
    card(card: { title: string; text?: string; level?: "info" | "warning" | "error" }): Promise<void>;
    /** The session's slash commands, without those that only one interface has. */
    commands(): Promise<{ name: string; usage: string; summary: string }[]>;
    /** Starts the plugin afresh, once none of its handlers is running. It works where `ui` does. */
    reload(): Promise<void>;
    /** These reach a terminal or a browser that this process serves, and do nothing elsewhere. They work in a command, a button, a tool or a hook on a call. */
    ui: {
      /** Puts text in the editor, in front of whatever has been typed. */
      draft(text: string): Promise<void>;
      /** Gives the keys to the panel with this title. Only a command or a button may, once. */
      focus(title: string): Promise<void>;
      /** Goes to a new session, with this text in the editor. Only a command or a button may, once. */
      newSession(draft?: string): Promise<void>;
      /** Ends the terminal interface once the agent is idle. The browser goes to its first screen. */
      quit(): Promise<void>;
    };

    /** The label that the user chose, or what they typed. With nobody there, it throws an error with the code NOBODY_TO_ASK. */
    ask(question: string, options?: Choice[]): Promise<string | null>;
    ask(question: Question & { multiple: true; timeoutMs?: number }): Promise<string[] | null>;
    /** It gives null when the time runs out. */
    ask(question: Question & { timeoutMs?: number }): Promise<string | null>;
    /** A form. The answers come by name, and that of a field with `multiple` is a list. */
    ask<Name extends string>(form: (Question & { name: Name; multiple?: boolean })[]): Promise<Record<Name, any>>;
    /** One request, outside the conversation. `model` is `PROVIDER/MODEL` or a model of the session's provider; left out, it is the session's. */
    llm(request: { prompt: string; model?: string; effort?: string; system?: string; images?: Image[]; maxTokens?: number }): Promise<string>;
    /** Runs a subagent to its end. With a JSON Schema it gives a value that fits, and otherwise text. */
    agent<T = any>(prompt: string, options: AgentOptions & { schema: object }): Promise<T>;
    agent(prompt: string, options?: AgentOptions): Promise<string>;
    /** The tools that the model has. A call is guarded and approved as the model's are, and a failure is thrown with its `code`. */
    tools: Record<string, (args?: object) => Promise<string>>;
    /** As `tools`, with the result's images too. */
    call(tool: string, args?: object): Promise<{ text: string; images: Image[] }>;
  }
  export type ToolContext = Context;
  export interface ModelContext extends Reach {
    /** What the model sees. */
    messages(): Promise<Message[]>;
  }

  export interface Agent {
    /** What comes next, by the journal. After a crash it may be anything. */
    owed(): Promise<Owed | null>;
    /** Does that, hooks and all. It throws if the turn cannot go on. */
    perform(): Promise<void>;
    /** While calls are owed: runs the first alone, or answers it without running it. */
    runCall(): Promise<void>;
    answerCall(text: string, isError?: boolean): Promise<void>;
  }
  export type Owed =
    | { kind: "start-turn" | "end-turn"; turn: number }
    | { kind: "start-step" | "request" | "end-step"; turn: number; step: number }
    | { kind: "calls"; turn: number; step: number; calls: Message["calls"] };

  export interface Session {
    id: string;
    subagent: boolean;
    rootId: string;
    /** Its number in its tree, where the root's is 0. */
    agentId: number;
    workspace: string;
    cwd: string;
    model: string | null;
    turn: number;
    step: number;
    /** A turn is under way. */
    working: boolean;
    /** Where a fork or a rewind made it from. */
    forkedFrom: { session: string; seq: number } | null;
    contextTokens: number;
    /** `cost` is in dollars, or null if it is not known. */
    usage: Record<"turn" | "session", { inputTokens: number; outputTokens: number; cost: number | null }>;
  }
  export interface Message {
    role: "user" | "assistant" | "tool";
    /** `user` is what a person typed. */
    source: "user" | "model" | "tool" | "context" | "plugin";
    text: string;
    images: Image[];
    calls: { id: string; name: string; arguments: string }[];
    callId: string | null;
    isError: boolean;
  }
  export interface Event<Data> { seq: number; time: number; type: string; data: Data }
  export interface Call { id: string; name: string; args: Record<string, any>; effects: "read-only" | "recoverable" | "irreversible" }
  export interface Result {
    text: string;
    isError?: boolean;
    /** A hook may leave some out, and can add none. */
    images?: Image[];
    card?: Card;
  }
  export interface Old { messages: Message[]; focus: string; maxTokens: number }
  export interface Response {
    status: number;
    ok: boolean;
    /** By names in small letters. */
    headers: Map<string, string>;
    text(): Promise<string>;
    json(): Promise<any>;
    bytes(): Promise<Uint8Array>;
    arrayBuffer(): Promise<ArrayBuffer>;
    chunks(): AsyncIterable<Uint8Array>;
    lines(): AsyncIterable<string>;
  }

  export interface ModelRequest {
    provider: string;
    model: string;
    effort: string | null;
    maxTokens: number | null;
    system: string;
    tools: { name: string; description: string; parameters: object }[];
  }
  export type Answer = Piece | Iterable<Piece> | AsyncIterable<Piece>;
  export type Piece =
    | string
    | Chunk
    | { reasoning: string }
    | { call: { id?: string; name: string; args?: object | string } }
    | { usage: { inputTokens: number; outputTokens: number; cost?: number } }
    | { finish: Finish };
  export type Chunk =
    | { type: "text-delta" | "reasoning-delta"; index: number; text: string }
    | { type: "tool-call-delta"; index: number; id?: string; name?: string; argumentsDelta: string }
    | { type: "usage"; usage: { inputTokens: number; outputTokens: number } }
    | { type: "finish"; reason: Finish };
  type Finish = "stop" | "tool-calls" | "max-tokens" | "refusal";
}

declare const console: Record<"log" | "info" | "warn" | "error" | "debug", (...values: unknown[]) => void>;
declare const fetch: import("dsh").Reach["fetch"];
declare function setTimeout(run: (...args: any[]) => unknown, millis?: number): number;
declare function setInterval(run: (...args: any[]) => unknown, millis?: number): number;
declare function clearTimeout(id: number): void;
declare function clearInterval(id: number): void;
declare function queueMicrotask(run: () => unknown): void;
declare function structuredClone<T>(value: T): T;
declare function atob(base64: string): string;
declare function btoa(bytes: string): string;
declare const crypto: { randomUUID(): string; getRandomValues<T extends ArrayBufferView>(array: T): T };
declare class TextEncoder { encode(text?: string): Uint8Array }
declare class TextDecoder {
  constructor(label?: "utf-8", options?: { fatal?: boolean; ignoreBOM?: boolean });
  decode(bytes?: ArrayBuffer | ArrayBufferView, options?: { stream?: boolean }): string;
}
interface URL extends Record<"href" | "origin" | "protocol" | "username" | "password" | "host" | "hostname" | "port" | "pathname" | "search" | "hash", string> {}
declare class URL {
  constructor(url: string | URL, base?: string | URL);
  static canParse(url: string, base?: string | URL): boolean;
  readonly searchParams: URLSearchParams;
}
declare class URLSearchParams {
  constructor(given?: string | Record<string, string> | Iterable<[string, string]>);
  get(name: string): string | null;
  getAll(name: string): string[];
  has(name: string): boolean;
  set(name: string, value: string): void;
  append(name: string, value: string): void;
  delete(name: string): void;
  sort(): void;
  [Symbol.iterator](): Iterator<[string, string]>;
}
declare class AbortSignal {
  static timeout(millis: number): AbortSignal;
  readonly aborted: boolean;
  readonly reason: unknown;
  throwIfAborted(): void;
  addEventListener(type: "abort", listener: () => unknown): void;
}
declare class AbortController { readonly signal: AbortSignal; abort(reason?: unknown): void }
