// The API of a dsh plugin. A plugin is one module, with no imports but these types:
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
// It has standard JavaScript, console, timers and fetch, and nothing of Node or of a browser.
// Its memory is lost at a restart: keep what matters in events, and read it back with a fold.

declare module "dsh" {
  type Async<T> = T | Promise<T>;

  export interface Plugin<Config = Record<string, unknown>> {
    /** Small letters, digits and hyphens. */
    name: string;
    description?: string;
    permissions?: Permissions;
    /** Adds everything, before it ends. `config` is that of the plugin's row. */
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
    /** For waterfall hooks, providers, compaction, a loop, `messages`, `tell`, `send`, `compact`, and events other than its own and those that frame a turn or a step. */
    conversation?: boolean;
  }

  export interface Dsh extends Reach {
    tool<Args = Record<string, unknown>>(tool: {
      name: string;
      description: string;
      /** A JSON Schema of the type "object". */
      parameters?: object;
      /** It changes nothing, so calls may overlap, and one is run again after a crash. */
      readOnly?: boolean;
      /** Ten minutes, if left out. */
      timeoutMs?: number;
      /** What is not text reaches the model as JSON; what is thrown, as an error. */
      run(args: Args, ctx: ToolContext): unknown;
    }): void;
    /** A slash command. `text` is for the user, and `prompt` is sent to the agent. */
    command(command: {
      name: string;
      usage?: string;
      description?: string;
      run(args: string, ctx: Context): Async<string | { text?: string; prompt?: string } | void>;
    }): void;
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
    fold<State, Data = any>(fold: { events: string[]; initial: State; apply(state: State, event: Event<Data>): State }): { of(ctx: Context): Promise<State> };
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
    panel(panel: { title: string; render(ctx: Context): Async<string | { text: string; html?: string } | null | void> }): void;
  }

  export interface Waterfalls {
    /** Before each request. `messages` are those that are about to join the history. */
    "agent/pre-step": Hook<{ messages: Message[] }, { add: string }, { block?: string }>;
    /** `next` may be given another model. The answer may leave tools out. */
    "agent/request": Hook<{ model: string; effort: string | null }, { model?: string; effort?: string }, { tools: string[]; maxTokens?: number | null }>;
    "llm/stream": (request: ModelRequest, next: () => AsyncIterable<Chunk>, ctx: ModelContext) => Async<Answer | void>;
    "agent/request-error": Hook<{ failure: { code: string; message: string; status?: number }; retries: number }, never, { retryInMs?: number }>;
    /** If it throws, the call is refused. While a plugin with this hook cannot start, no tool runs. */
    "tools/pre-execute": Hook<Call, never, { deny?: string }>;
    /** Around the tool itself, which does not run if this answers without `next`. */
    "tools/execute": Hook<Call, never, Result>;
    "tools/post-execute": Hook<{ call: Call; result: Result }, never, Result>;
    "compaction/summarise": Hook<Old, never, string | null>;
    "agent/loop": Parameters<Dsh["loop"]>[0];
  }
  type Hook<Input, Changes, Output> = (input: Input, next: (changes?: Changes) => Promise<Output>, ctx: Context) => Async<Output | void>;

  export interface Reach {
    /** Redirects are returned, not followed. */
    fetch(url: string, options?: { method?: string; headers?: Record<string, string>; body?: string }): Promise<Response>;
    /** No shell is involved. It runs in the workspace, for a minute at most unless told otherwise. `code` is null after a signal. */
    exec(argv: string[], options?: { input?: string; timeoutMs?: number }): Promise<{ code: number | null; stdout: string; stderr: string }>;
    key(name: string): Promise<string | null>;
  }

  /** It is good until its handler ends. All that it started stops if the handler is cancelled. */
  export interface Context extends ModelContext {
    /** As it was when the handler began. */
    session: Session;
    files: {
      read(path: string): Promise<string>;
      write(path: string, text: string): Promise<void>;
      list(path: string): Promise<{ name: string; folder: boolean }[]>;
    };
    /** Tells the user, and not the model. */
    notify(text: string): Promise<void>;
    /** Makes this the model's latest word on a topic, unless it is already. Call it in `agent/pre-step`. */
    tell(topic: string, text: string): Promise<void>;
    /** A message to the agent: for its next step, or as a new turn. */
    send(text: string): Promise<void>;
    /** Records an event of the plugin's own, as `NAME/type`. */
    emit(type: string, data?: unknown): Promise<void>;
    compact(focus?: string): Promise<void>;
  }
  export interface ToolContext extends Context {
    /** The label that the user chose, or what they typed. With nobody there, it throws. */
    ask(question: string, options?: string[]): Promise<string | null>;
  }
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
    workspace: string;
    cwd: string;
    model: string | null;
    turn: number;
    step: number;
    contextTokens: number;
    /** `cost` is in dollars, or null if it is not known. */
    usage: Record<"turn" | "session", { inputTokens: number; outputTokens: number; cost: number | null }>;
  }
  export interface Message {
    role: "user" | "assistant" | "tool";
    /** `user` is what a person typed. */
    source: "user" | "model" | "tool" | "context" | "plugin";
    text: string;
    calls: { id: string; name: string; arguments: string }[];
    callId: string | null;
    isError: boolean;
  }
  export interface Event<Data> { seq: number; time: number; type: string; data: Data }
  export interface Call { id: string; name: string; args: Record<string, any>; effects: "read-only" | "recoverable" | "irreversible" }
  export interface Result { text: string; isError?: boolean }
  export interface Old { messages: Message[]; focus: string; maxTokens: number }
  export interface Response {
    status: number;
    ok: boolean;
    /** By names in small letters. */
    headers: Map<string, string>;
    text(): Promise<string>;
    json(): Promise<any>;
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
