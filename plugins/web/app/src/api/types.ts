export type Seq = number; // (the generated file has plain `number` and `string` for seqs, times in ms and ids)
export interface Calls {
  "home/get": { input: Nothing; output: Home };
  "workspace/add": { input: Folder; output: Folder };            // gives the canonical path; "~" works
  "workspace/remove": { input: Folder; output: null };           // only from the added ones
  "workspace/folders": { input: Folder; output: Folders };
  "workspace/files": { input: FileQuery; output: FileMatch[] };  // @file completion
  "workspace/commands": { input: Folder; output: Command[] };    // /command completion
  "workspace/trust": { input: Folder; output: FolderTrust };     // ask before the first message if trusted === null && brings.length
  "workspace/set-trust": { input: TrustChange; output: null };

  "model/providers": { input: Nothing; output: Provider[] };
  "model/discover": { input: ProviderName; output: ModelInfo[] };// asks the provider's server
  "model/connect": { input: Connection; output: null };          // saves a key and/or an endpoint
  "model/test": { input: ModelName; output: ModelTest };
  "settings/set": { input: Setting; output: null };
  "demo/start": { input: Nothing; output: SessionRef };          // a scripted run in a temp project; it is already running

  "session/list": { input: Nothing; output: Listing[] };
  "session/search": { input: SessionSearch; output: SessionHits[] };
  "session/chat": { input: ChatQuery; output: ChatPage };
  "session/send": { input: Send; output: null };
  "session/unqueue": { input: Unqueue; output: null };
  "session/configure": { input: Configure; output: null };
  "session/stop": { input: SessionRef; output: null };
  "session/resume": { input: SessionRef; output: null };
  "session/rename": { input: Rename; output: null };
  "session/delete": { input: SessionRef; output: null };
  "session/fork": { input: Fork; output: Forked };
  "session/preview-rewind": { input: RewindTarget; output: RewindPreview };
  "session/rewind": { input: Rewind; output: Forked };
  "session/compare": { input: Pair; output: Comparison };
  "session/panels": { input: SessionRef; output: PanelView[] };
  "ask/approve": { input: Approve; output: null };
  "ask/answer": { input: Answer; output: null };

  "trajectory/index": { input: IndexQuery; output: EventIndex };
  "trajectory/rows": { input: RowsQuery; output: EventRow[] };
  "trajectory/timeline": { input: TimelineQuery; output: Timeline };
  "trajectory/chart": { input: ChartQuery; output: ChartPoint[] };
  "trajectory/event": { input: EventRef; output: Inspection };   // quick
  "trajectory/request": { input: EventRef; output: RequestView };// the request of that event's step; ask when its tab opens. Error if it is in no step

  "plugin/list": { input: Nothing; output: Plugins };
  "plugin/enable": { input: Enable; output: null };
  "plugin/configure": { input: RowChange; output: null };        // merges; null undoes a key
  "plugin/restart": { input: RowRef; output: null };
}
export type ClientMessage = { type: "watch"; session: string; cursor: Cursor } | { type: "unwatch"; session: string };
export type ServerMessage =
  | { type: "sessions"; sessions: Listing[] }
  | { type: "asks"; asks: Ask[] }
  | { type: "configuration" }                                    // refetch home/get, model/providers, plugin/list
  | { type: "warning"; text: string }
  | { type: "events"; session: string; from: number; cursor: Cursor; updates: ChatUpdate[]; drafting: string | null; panels: boolean }
  | { type: "status"; session: string; view: SessionView }
  | { type: "output"; session: string; callId: string; text: string } // a running command's last 4 KB; replaces the one before
  | { type: "reset"; session: string }
  | { type: "failed"; session: string; error: string };          // the watch has ended: deleted, damaged

export type Nothing = Record<string, never>;
export interface Home { version: string; cwd: string; workspaces: string[]; defaults: Defaults; presets: PresetInfo[]; ready: boolean } // ready: the default model lacks no key; else show First run
export interface Defaults { model: string; effort: string | null; permission: SandboxMode; network: boolean; preset: string; providers: Record<string, unknown> }
export interface PresetInfo { name: string; description: string; shipped: boolean; problem: string | null }
export type SandboxMode = "read-only" | "workspace-write" | "danger-full-access";
export type Setting = { model: { model: string; effort?: string | null } } | { permission: SandboxMode } | { network: boolean } | { preset: string } | { provider: { name: string; change: unknown } };
export interface Folder { path: string }
export interface Folders { path: string; parent: string | null; folders: string[] } // names
export interface FileQuery { path: string; query: string }       // path = the workspace
export interface FileMatch { path: string; mention: string }     // insert `mention`
export interface Command { name: string; usage: string; summary: string }
export interface FolderTrust { folder: string; brings: string[]; trusted: boolean | null }
export interface TrustChange { path: string; trusted: boolean }
export interface Provider { name: string; missing: string[]; keyName: string | null; baseUrl: string | null; models: ModelInfo[] } // usable if missing is empty; ollama, llamacpp and vllm are local
export interface ModelInfo { id: string; contextWindow: number | null; reasoningEfforts: string[]; price: Price | null }
export interface Price { input: number; output: number; cacheRead?: number | null; cacheWrite?: number | null }
export interface ProviderName { provider: string }
export interface Connection { provider: string; key?: string | null; baseUrl?: string | null } // key "" removes it; a new provider name + baseUrl = an OpenAI-compatible server
export interface ModelName { model: string }                     // PROVIDER/MODEL
export interface ModelTest { durationMs: number; contextWindow: number | null; usage: Usage }

export interface SessionRef { session: string }
export type SessionStatus = "running" | "waiting" | "idle" | "interrupted" | "damaged";
export interface Listing { id: string; title: string; createdAt: number; updatedAt: number; forkedFrom: ForkPoint | null; cwd: string; status: SessionStatus; model: string | null; turns: number; events: number; blank?: boolean; durable: boolean; error?: string | null }
export interface ForkPoint { session: string; seq: number }
export interface SessionSearch { query: string; workspace?: string | null }
export interface SessionHits { session: string; title: string; cwd: string; hits: Hit[]; more: number; error?: string | null }
export interface Hit { seq: number; time: number; speaker: string; excerpt: string }
export interface Cursor { next: number; time: number }           // next = the number of events so far
export interface ChatQuery { session: string; before?: number | null }
export interface ChatPage { items: ChatItem[]; older: number | null; cursor: Cursor }
export interface SessionView { status: SessionStatus; holder: "nobody" | "here" | "elsewhere"; workspace: string; durable: boolean; chat: ChatStatus }
export interface Options { workspace?: string | null; model?: string | null; effort?: string | null; preset?: string | null; permission?: SandboxMode | null; network?: boolean | null; durable?: boolean | null; limits?: Limits }
export interface Limits { maxSteps?: number | null; maxTokens?: number | null; maxCost?: number | null; maxTimeMs?: number | null }
export interface Send { session: string; id: string; text: string; images?: Attachment[]; steer?: boolean; create?: Options | null }
export interface Unqueue { session: string; id: string; steer?: boolean } // removes a queued message, or with steer moves it into the open turn
export interface Configure { session: string; options: Options }
export interface Rename { session: string; title: string }
export interface Fork { session: string; seq: number; options?: Options; into?: string | null } // into: a new folder that gets the files as they were
export interface Forked { id: string; notes: string[] }
export interface RewindTarget { session: string; seq: number; keepOthers?: boolean }
export interface Rewind { session: string; seq: number; keepOthers?: boolean; fingerprint: string }
export interface RewindPreview { workspace: string; changes: RewindChange[]; notes: string[]; fingerprint: string }
export interface RewindChange { path: string; action: string; author: "agent" | "unknown" | "others" }
export interface Pair { a: string; b: string }
export interface Comparison { same: boolean; a: ComparedRun; b: ComparedRun; differing: string[] }
export interface ComparedRun { session: string; partsAt: Parting | null; model: string; calls: Record<string, number>; callsSince: string[]; files: Record<string, ChangeKind>; usage: Usage; unpriced: number; timeMs: number }
export interface Parting { seq: number; what: string; text: string }
export type ChangeKind = "added" | "modified" | "deleted";
export interface PanelView { id: string; title: string; text: string; html: string | null }

export interface Ask { id: string; session: string; root: string; label: string; body: AskBody } // label: the subagent's, or ""
export type AskBody = { type: "approval"; asked: ApprovalAsked; rule: string | null; diff: string | null } | { type: "questions"; callId: string; questions: ShownQuestion[] }; // rule: in words; offer session/always only if there is one
export interface Approve { ask: string; verdict: "once" | "session" | "always" | "no"; instead?: string | null }
export interface Answer { ask: string; answers: QuestionAnswer[] }
export interface QuestionAnswer { id: string; selected: string[]; custom?: string | null }
export interface ShownQuestion { id: string; question: string; header?: string | null; detail?: string | null; options?: QuestionOption[]; multi_select?: boolean } // detail: Markdown (a plan, a plugin's source)
export interface QuestionOption { label: string; description?: string | null }
export interface ApprovalAsked { id: string; toolName: string; callId: string; wanted: "network" | "workspace-write" | "danger-full-access"; subject: { command: string } | { path: string }; cwd: string; reason?: string | null; rule?: unknown }

export type EventSource = "user" | "model" | "tool" | "context" | "approval" | "files" | "subagent" | "session" | "step" | "stream";
export type Tone = "turn" | "quiet" | "user" | "reasoning" | "remark" | "answer" | "call" | "output" | "diff" | "warning" | "failure";
export interface IndexQuery { session: string; sources?: EventSource[] | null; query?: string | null; from?: number }
export interface EventIndex { seqs: number[]; next: number }
export interface RowsQuery { session: string; seqs: number[]; query?: string | null } // with a query, `summary` is the text around the match
export interface EventRow { seq: number; time: number; kind: string; source: EventSource; tone: Tone; label: string; summary: string; turn: number | null; step: number | null; durationMs: number | null; member: number | null } // member: the subagent that it is about
export interface TimelineQuery { session: string; from?: number | null; to?: number | null; most?: number } // the whole tree; spans too narrow for `most` (default 1000) across the window are merged
export interface Timeline { start: number; end: number; lanes: Lane[] } // start, end: of the whole run
export interface Lane { session: string; member: number; parent: number | null; label: string; spans: Span[] }
export interface Span { kind: "model" | "tool" | "wait" | "compaction"; seq: number; start: number; end: number; firstChunk: number | null; label: string; failed: boolean; open: boolean; count: number } // count > 1: merged
export interface ChartQuery { session: string; most?: number }    // default 500; steps are merged beyond that
export interface ChartPoint { seq: number; time: number; turn: number; step: number; steps: number; contextTokens: number; cachedTokens: number; outputTokens: number; cost: number | null; totalCost: number; cacheBreak: string | null; compacted: boolean }
export interface EventRef { session: string; seq: number }
export interface Inspection { row: EventRow; data: unknown; sections: Section[]; images: Attachment[]; call: CallView | null; diffs: FileDiff[]; timing: Timing | null; usage: Usage | null }
export interface Section { label: string; detail: string; tone: Tone; body: string } // the event in words, whole
export interface CallView { card: ToolCard; startSeq: number | null; resultSeq: number | null } // for tool/call, tool/result and approvals: arguments AND result
export interface FileDiff { path: string; kind: ChangeKind; patch: string }
export interface Timing { start: number; firstChunk: number | null; end: number | null }
export interface RequestView { seq: number; model: string; config: unknown; system: string; tools: ToolView[]; context: InjectedContext[]; files: ContextFileView[]; messages: number; tokens: number; body: string | null; bodyError: string | null }
export interface ToolView { name: string; description: string; parameters: unknown }
export interface InjectedContext { seq: number; source: string; text: string }
export interface ContextFileView { kind: "instructions" | "skill" | "agent" | "memory" | "reference"; path: string; status: "loaded" | "cut" | "skipped" | "removed"; reason: string | null }

export interface Plugins { rows: RowInfo[]; problem: string | null }
export type RowInfo = { id: string; plugin: string; group: string | null; enabled: boolean; essential: boolean; config: unknown; schema: unknown; origins: string[]; provides: string[]; injects: string[]; waitsFor: string | null; restarts: number; lastError: string | null }
  & ({ state: "waiting" } | { state: "running" } | { state: "failed"; error: string } | { state: "unloaded" });
export interface RowRef { row: string }
export interface Enable { row: string; enabled: boolean }
export interface RowChange { row: string; change: unknown }

// The chat: tui's Rust types (/tmp/team/chat-types.rs has their comments).
export interface ItemKey { seq: number; part: number }
export interface ChatItem { key: ItemKey; time: number; open: boolean; body: ItemBody }
export type ChatUpdate = { op: "add"; item: ChatItem } | { op: "append"; key: ItemKey; text: string } | { op: "change"; item: ChatItem };
export type ItemBody =
  | { type: "user"; id: string; text: string; images: Attachment[] }
  | { type: "text"; text: string; abandoned: boolean } | { type: "reasoning"; text: string; abandoned: boolean }
  | ({ type: "tool" } & ToolCard)
  | { type: "approval"; asked: ApprovalAsked; diff: string | null; decision: Decision | null }
  | { type: "question"; callId: string; questions: ShownQuestion[]; answer: string | null }
  | { type: "notice"; level: "info" | "warning" | "error"; label: string; text: string }
  | { type: "command"; name: string; args: string } | { type: "command-result"; text: string; failed: boolean }
  | { type: "compaction"; summary: string; tokensBefore: number | null; tokensAfter: number | null }
  | { type: "retry"; number: number; delayMs: number; reason: string }
  | { type: "context"; source: string; text: string } | { type: "todos"; todos: Todo[] }
  | { type: "subagent"; member: number; label: string; status: SubagentStatus; callId: string | null; text: string }
  | { type: "turn-end"; turn: number; reason: TurnEndReason; durationMs: number | null; spend: Spend | null };
export interface ToolCard { callId: string; name: string; kind: ToolKind; title: string; arguments: unknown; within: ItemKey | null; status: ToolStatus; output: string; images: Attachment[]; diff: string | null; path: string | null; exitCode: number | null; startedAt: number | null; durationMs: number | null }
export type ToolKind = "read" | "edit" | "search" | "execute" | "fetch" | "script" | "delegate" | "think" | "other";
export type ToolStatus = "pending" | "running" | "completed" | "failed" | "interrupted";
export type Decision = "allowed-once" | "allowed-for-session" | "allowed-always" | "allowed-earlier" | "rejected" | "cancelled" | "unavailable";
export type SubagentStatus = "running" | "completed" | "failed" | "stopped" | "paused";
export type TurnEndReason = { kind: "completed" } | { kind: "aborted" } | { kind: "blocked"; reason: string } | { kind: "error"; error: { message: string; code: string } } | { kind: "max-tokens" };
export interface Attachment { attachmentId: string; mediaType: string; bytes: number; width: number; height: number; name?: string | null }
export interface Todo { content: string; status: "pending" | "in_progress" | "completed" }
export interface Usage { inputTokens: number; outputTokens: number; cacheReadTokens?: number; cacheWriteTokens?: number; reasoningTokens?: number; cost?: number | null }
export interface Spend { usage: Usage; unpriced: number }
export interface Goal { id: string; revision: number; objective: string; phase: "active" | "paused" | "blocked" | "complete"; blockedReason?: string | null; maxGoalRounds: number }
export interface ChatStatus { title: string; cwd: string; activity: "idle" | "stopped" | "thinking" | "calling" | "compacting" | "waiting"; model: string | null; effort: string | null; preset: string; permission: SandboxMode | null; network: boolean | null; planning: boolean;
  contextTokens: number; contextWindow: number | null; cacheRate: number | null; spend: Spend; limits: Limits; spent: { steps: number; tokens: number; cost: number; time_ms: number };
  todos: Todo[]; goal: Goal | null; goalRounds: number; queued: { id: string; text: string; steers: boolean }[]; subagents: { member: number; label: string }[]; jobs: string[] }
