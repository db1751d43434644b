// Generated from the server's Rust types; do not edit. To bring it up to date:
//   scripts/run web --api-types > plugins/web/app/src/api/types.ts

export interface Calls {
  "home/get": { input: Nothing; output: Home };
  "workspace/add": { input: Folder; output: Folder };
  "workspace/remove": { input: Folder; output: null };
  "workspace/folders": { input: Folder; output: Folders };
  "workspace/files": { input: FileQuery; output: Array<FileMatch> };
  "workspace/commands": { input: Folder; output: Array<Command> };
  "workspace/trust": { input: Folder; output: FolderTrust };
  "workspace/set-trust": { input: TrustChange; output: null };
  "model/providers": { input: Nothing; output: Array<Provider> };
  "model/discover": { input: ProviderName; output: Array<ModelInfo> };
  "model/connect": { input: Connection; output: null };
  "model/remove": { input: ProviderName; output: null };
  "model/test": { input: ModelName; output: ModelTest };
  "settings/set": { input: Setting; output: null };
  "demo/start": { input: Nothing; output: SessionRef };
  "session/chat": { input: ChatQuery; output: ChatPage };
  "session/send": { input: Send; output: Sent };
  "session/unqueue": { input: Unqueue; output: Array<Attachment> };
  "session/configure": { input: Configure; output: null };
  "session/wait": { input: SessionRef; output: boolean };
  "session/stop": { input: SessionRef; output: null };
  "session/resume": { input: SessionRef; output: null };
  "session/panels": { input: SessionRef; output: Array<PanelView> };
  "session/gesture": { input: Gestured; output: Array<Reaction> };
  "session/command": { input: RunCommand; output: null };
  "session/changes": { input: ChangesQuery; output: WorkDiff };
  "session/prompts": { input: SessionRef; output: Array<Prompt> };
  "job/list": { input: JobsQuery; output: Array<RunningJob> };
  "ask/approve": { input: Approve; output: null };
  "ask/answer": { input: Answer; output: null };
  "session/list": { input: Nothing; output: Array<Listing> };
  "session/search": { input: SessionSearch; output: Array<SessionHits> };
  "session/rename": { input: Rename; output: null };
  "session/delete": { input: SessionRef; output: null };
  "session/fork": { input: Fork; output: Forked };
  "session/preview-rewind": { input: RewindTarget; output: RewindPreview };
  "session/rewind": { input: Rewind; output: Forked };
  "session/compare": { input: Pair; output: Comparison };
  "report/get": { input: ReportQuery; output: RunReport };
  "trajectory/index": { input: IndexQuery; output: EventIndex };
  "trajectory/relatives": { input: IndexQuery; output: Array<RelativeMatches> };
  "trajectory/rows": { input: RowsQuery; output: Array<EventRow> };
  "trajectory/timeline": { input: TimelineQuery; output: Timeline };
  "trajectory/chart": { input: ChartQuery; output: Array<ChartPoint> };
  "trajectory/event": { input: EventRef; output: Inspection };
  "trajectory/request": { input: EventRef; output: RequestView };
  "bisect/start": { input: StartBisect; output: null };
  "bisect/get": { input: SessionRef; output: Bisection | null };
  "bisect/cancel": { input: SessionRef; output: null };
  "plugin/list": { input: Nothing; output: Plugins };
  "plugin/enable": { input: Enable; output: null };
  "plugin/configure": { input: RowChange; output: null };
  "plugin/restart": { input: RowRef; output: null };
  "plugin/installed": { input: Nothing; output: Array<PluginCard> };
  "plugin/review": { input: PluginSource; output: Array<PluginCard> };
  "plugin/install": { input: Reviewed; output: null };
  "plugin/remove": { input: PluginName; output: null };
  "plugin/keys": { input: Nothing; output: Array<KeyBinding> };
}

export type Amount = { steps: number, tokens: number, cost: number, time_ms: number, };

export type Answer = { ask: string, answers: Array<QuestionAnswer>, };

export type ApprovalAsked = { id: ApprovalId, toolName: string, callId: CallId, wanted: Grant, subject: Subject,
/**
 * Where a command would run.
 */
cwd: string,
/**
 * Why the call needs it, in the model's words.
 */
reason?: string | null,
/**
 * What "for this session" and "always" would cover. Without it they are not offered.
 */
rule?: Rule | null, };

/**
 * Pairs a request for approval with its decision, within a session.
 */
export type ApprovalId = string;

export type Approve = { ask: string, verdict: Choice,
/**
 * What the model should do instead. It counts only with the verdict `no`.
 */
instead?: string | null, };

export type Ask = {
/**
 * The id is new at each asking, so an answer reaches only the request that it was meant for.
 */
id: string, session: SessionId, root: SessionId,
/**
 * The label of the subagent that asks. It is empty for a root.
 */
label: string, body: AskBody, };

export type AskBody = { "type": "approval", asked: ApprovalAsked,
/**
 * What "for this session" and "always" would allow. Without it they are not offered.
 */
rule: string | null, diff: string | null, } | { "type": "questions", callId: CallId, questions: Array<Question>, };

/**
 * An image whose bytes are in the blob store.
 */
export type Attachment = { attachmentId: BlobId, mediaType: string, bytes: number, width: number, height: number, name?: string | null, };

export type Author = "agent" | "unknown" | "others";

export type BisectState = { "is": "running" } | { "is": "cancelled" } | { "is": "failed", error: string, } | { "is": "found", step: Bisected, };

export type BisectTry = {
/**
 * The event whose files are tried.
 */
seq: Seq,
/**
 * How many snapshots may still be the first to fail.
 */
suspects: number, verdict: BisectVerdict | null, };

export type BisectVerdict = "passes" | "fails" | "unknown";

/**
 * The first step after which the command fails.
 */
export type Bisected = {
/**
 * The root or the subagent that made the step.
 */
session: SessionId, seq: Seq,
/**
 * Where to fork to go another way.
 */
forkAt: Seq, files: Array<string>,
/**
 * The end of what the command printed there.
 */
output: string, notes: Array<string>, };

export type Bisection = { command: string,
/**
 * The tries are in the order in which they ran.
 */
tries: Array<BisectTry>, state: BisectState, };

/**
 * The BLAKE3 hash of a blob's content, in hex.
 */
export type BlobId = string;

/**
 * Pairs a tool call with its result, within one step.
 */
export type CallId = string;

export type CallView = { card: ToolCard, startSeq: Seq | null, resultSeq: Seq | null, };

export type ChangeKind = "added" | "modified" | "deleted";

export type ChangedFile = { path: string, kind: ChangeKind, };

export type ChangesQuery = { session: SessionId,
/**
 * Without it, the changes of the whole session are given.
 */
turn?: number | null, };

/**
 * One answer of the model, or a run of them under the last one's numbers.
 */
export type ChartPoint = { seq: Seq,
/**
 * The event that began the first of its steps.
 */
from: Seq, turn: number, step: number,
/**
 * How many steps it stands for.
 */
steps: number,
/**
 * The largest prompt among them, and how much of it came from the cache.
 */
contextTokens: number, cachedTokens: number,
/**
 * The cost in US dollars, if it is known.
 */
cost: number | null,
/**
 * How many of their requests have no known price.
 */
unpriced: number,
/**
 * A fork copied it, so it is no part of what the fork has cost.
 */
inherited: boolean,
/**
 * Why the request did not extend the one before.
 */
cacheBreak: string | null,
/**
 * Whether the history was compacted just before.
 */
compacted: boolean, };

export type ChartQuery = { session: SessionId,
/**
 * Beyond this many, steps are merged. The default is 500.
 */
most?: number | null, };

/**
 * What the journal says. Whether a process is there to do the work, it cannot know.
 */
export type ChatActivity = "idle" | "stopped" | "thinking" | "calling" | "compacting" | "waiting";

/**
 * Its text is a model's, a tool's or a file's: never markup to trust, and not safe for a terminal.
 */
export type ChatItem = { key: ItemKey, time: number,
/**
 * Whether it may still change. The last update of every item closes it.
 */
open: boolean, body: ItemBody, };

export type ChatPage = { items: Array<ChatItem>,
/**
 * What to ask for the page before this one, if there is one.
 */
older: Seq | null,
/**
 * Where this page ends.
 */
cursor: Cursor, };

export type ChatQuery = { session: SessionId,
/**
 * The `older` of a page that has been read. Without it, the latest page is given.
 */
before?: Seq | null, };

/**
 * Its cost does not grow with the history, so take it afresh after each batch of events.
 */
export type ChatStatus = { title: string, cwd: string, activity: ChatActivity,
/**
 * As `PROVIDER/MODEL`. Missing until the session has chosen one or made a request.
 */
model: string | null, effort: string | null,
/**
 * The preset's name, which is empty for the default.
 */
preset: string,
/**
 * The one in force, which in plan mode is read-only. Missing while the configuration's applies.
 */
permission: SandboxMode | null, network: boolean | null, planning: boolean,
/**
 * The size of the next request.
 */
contextTokens: number, contextWindow: number | null,
/**
 * The share of this session's prompt tokens that came from the provider's cache, from 0 to 1.
 */
cacheRate: number | null,
/**
 * The session's own, and that of its subagents when they last settled.
 */
spend: Spend,
/**
 * The subagents' part of that.
 */
subagentSpend: Spend,
/**
 * What a fork copied, which is no part of it.
 */
inheritedSpend: Spend, limits: Limits,
/**
 * What counts against the limits.
 */
spent: Amount, todos: Array<Todo>, goal: Goal | null, goalRounds: number,
/**
 * What a person has sent and the model has not seen yet, in the order that it will.
 */
queued: Array<QueuedMessage>,
/**
 * Its own children that are at work.
 */
subagents: Array<WorkingSubagent>,
/**
 * The jobs that are running, with open shells and what commands have left running.
 */
jobs: Array<RunningJob>,
/**
 * What the latest `dsh bisect --rollouts` found.
 */
curve: Curve | null, };

export type ChatUpdate = { "op": "add", item: ChatItem, } | { "op": "append", key: ItemKey, text: string, } | { "op": "change", item: ChatItem, };

export type Choice = "once" | "session" | "always" | "no";

export type ClientMessage = { "type": "watch", session: SessionId, cursor: Cursor, } | { "type": "unwatch", session: SessionId, };

export type Command = {
/**
 * The command's name, without the slash.
 */
name: string,
/**
 * What may follow the name, such as `[TASK | off]`.
 */
usage: string, summary: string, };

export type ComparedRun = { session: SessionId,
/**
 * `None` if the runs are the same, or this one ends where the other goes on.
 */
partsAt: Parting | null, model: string,
/**
 * How often each tool was called.
 */
calls: { [key in string]: number },
/**
 * Each call since the runs parted, as its tool and its first argument.
 */
callsSince: Array<string>, files: { [key in string]: ChangeKind },
/**
 * The part of that which a fork copied.
 */
inherited: Spend,
/**
 * The time inside turns.
 */
timeMs: number, inheritedTimeMs: number,
/**
 * Its cost is that of the requests whose cost is known, if there are any.
 */
usage: Usage,
/**
 * How many requests had no known price, or reported no usage.
 */
unpriced: number, };

export type Comparison = {
/**
 * The conversations differ in nothing but ids, times and the workspace's path.
 */
same: boolean, a: ComparedRun, b: ComparedRun,
/**
 * The files that either run changed and that did not end up alike.
 */
differing: Array<string>, };

export type Configure = { session: SessionId, options: Options, };

export type Connection = {
/**
 * A new name makes a provider for a server that speaks OpenAI's Chat Completions.
 */
provider: string,
/**
 * An empty key removes the one that is kept.
 */
key?: string | null, baseUrl?: string | null,
/**
 * The user means to add a provider, so a name that is taken is refused.
 */
isNew?: boolean, };

export type ContextFileView = { kind: ContextKind, path: string, status: ContextStatus, reason: string | null, };

export type ContextKind = "instructions" | "skill" | "agent" | "memory" | "reference";

export type ContextStatus = "loaded" | "cut" | "skipped" | "removed";

/**
 * A front end presses a button with the command `/panel ID {"button": …, "values": {…}}`.
 * `/panel ID` alone asks the user for both.
 */
export type Controls = { fields: Array<PanelField>,
/**
 * Their labels.
 */
buttons: Array<string>, };

/**
 * Something that a plugin asks of the interface.
 */
export type Cue = { "type": "draft", text: string, } | { "type": "focus", panel: string, } | { "type": "new-session", text: string, } | { "type": "quit" };

/**
 * How far a reader has come.
 */
export type Cursor = {
/**
 * The first event that it has not seen.
 */
next: Seq,
/**
 * The time of the last event that it has seen. A crash can lose an event that was shown, and
 * another then gets its number.
 */
time: number, };

/**
 * What `dsh bisect --rollouts` found: how often the model still passed from each step that was tried.
 */
export type Curve = { command: string,
/**
 * How many steps were searched.
 */
steps: number,
/**
 * In the order of their steps.
 */
points: Array<CurvePoint>,
/**
 * None if the search ended without finding one.
 */
fall: Fall | null, };

export type CurvePoint = {
/**
 * How many of the run's steps the rollouts kept.
 */
step: number,
/**
 * The event at which they were forked.
 */
seq: Seq, runs: number, passed: number, };

export type Decision = "allowed-once" | "allowed-for-session" | "allowed-always" | "allowed-earlier" | "rejected" | "cancelled" | "unavailable";

/**
 * What a session has until it is given its own. The rows apply these; a front end only shows them.
 */
export type Defaults = {
/**
 * As `PROVIDER/MODEL`.
 */
model: string, effort: string | null, permission: SandboxMode, network: boolean, preset: string,
/**
 * The providers that the user has added or changed, by name.
 */
providers: Record<string, unknown>, };

/**
 * The message that the user is writing.
 */
export type DraftText = { text: string,
/**
 * How many characters stand before the cursor.
 */
cursor: number, };

export type Enable = { row: string, enabled: boolean, };

export type End = "completed" | "cut-off" | "refused" | "cancelled" | "budget" | "blocked" | "rejected" | "unavailable" | "error" | "killed" | "no-try-passed";

export type EventIndex = { seqs: Array<Seq>,
/**
 * The first event that was not looked at.
 */
next: Seq, };

export type EventRef = { session: SessionId, seq: Seq, };

export type EventRow = { seq: Seq, time: number, kind: string, source: EventSource, tone: Tone, label: string,
/**
 * What the event says, on one line.
 */
summary: string, turn: number | null, step: number | null,
/**
 * How long the request, call or wait took that this event ends.
 */
durationMs: number | null,
/**
 * The subagent that it is about.
 */
member: Member | null, };

export type EventSource = "user" | "model" | "tool" | "context" | "approval" | "files" | "subagent" | "session" | "step" | "stream";

export type FailedRun = { id: SessionId, title: string, cause: string, };

export type Failure = {
/**
 * Tells a person the cause, and what to do.
 */
message: string, code: FailureCode, status?: number | null, providerRetryAfterMs?: number | null, };

export type FailureCode = "AUTH" | "QUOTA" | "RATE_LIMIT" | "CONTEXT_WINDOW_EXCEEDED" | "INVALID_REQUEST" | "SERVER" | "TIMEOUT" | "TRANSPORT" | "UNREACHABLE" | "EMPTY_RESPONSE" | "BUDGET" | "CONFIG" | "PLUGIN_STOPPED" | "INTERNAL";

/**
 * The step after which the pass rate falls.
 */
export type Fall = {
/**
 * Counted from 1 among those that were searched.
 */
step: number,
/**
 * The model's answer in that step.
 */
seq: Seq,
/**
 * The chance that it is this step and no other, if the rate falls at one step.
 */
confidence: number, };

export type FileDiff = { path: string, kind: ChangeKind,
/**
 * Unified hunks, without the lines that hold secrets.
 */
patch: string, };

export type FileMatch = { path: string,
/**
 * How it is written in a message.
 */
mention: string, };

export type FileQuery = {
/**
 * The workspace.
 */
path: string, query: string, };

export type Folder = { path: string, };

export type FolderTrust = {
/**
 * The folder's path, with its links resolved.
 */
folder: string,
/**
 * The configuration of its own that is not approved as it is now, relative to it.
 */
brings: Array<string>,
/**
 * The user's answer, if they gave one.
 */
trusted: boolean | null,
/**
 * For a trusted folder: how that differs from what was approved, as a diff.
 */
changes: string, };

export type Folders = { path: string, parent: string | null,
/**
 * The names of the folders in it, but for hidden ones.
 */
folders: Array<string>, };

export type Fork = { session: SessionId,
/**
 * The last event that the fork shares.
 */
seq: Seq, options?: Options,
/**
 * A new folder, which gets the files as they were then.
 */
into?: string | null, };

export type ForkPoint = { session: SessionId,
/**
 * The last event that the fork shares with it.
 */
seq: Seq, };

export type Forked = { id: SessionId,
/**
 * What the user should know: which files have changed since, and how to undo a rewind.
 */
notes: Array<string>, };

/**
 * Something that the user is doing, to which plugins may react.
 */
export type Gesture = { "type": "key", panel: string, key: string, draft: DraftText, } | { "type": "complete", word: string, } | { "type": "leave", how: Leaving, };

export type Gestured = { session: SessionId, gesture: Gesture, };

export type Goal = { id: GoalId,
/**
 * The revision goes up with each change.
 */
revision: number, objective: string, phase: GoalPhase, blockedReason?: string | null, maxGoalRounds: number, };

/**
 * Names a goal within a session.
 */
export type GoalId = string;

export type GoalPhase = "active" | "paused" | "blocked" | "complete";

export type Grant = "network" | "workspace-write" | "danger-full-access";

export type Group = {
/**
 * The tags' values. None for the runs that have none of the tags.
 */
group: string | null, runs: number, passed: number,
/**
 * The runs with a score under 1, and those that ended badly without one.
 */
failed: number,
/**
 * The share that passed of the runs that passed or failed. It is None if no run has a score.
 */
passRate: number | null,
/**
 * Wilson's 95% interval around it.
 */
interval: [number, number] | null, meanScore: number | null,
/**
 * The cost of all its runs, in US dollars. It is None if any part of that is unknown.
 */
cost: number | null, costPerPass: number | null,
/**
 * The steps, the tokens and the time are totals over all its runs.
 */
steps: number,
/**
 * Input, cached or not, and output.
 */
tokens: number, timeMs: number,
/**
 * How many runs failed for each cause.
 */
failures: { [key in string]: number },
/**
 * The newest runs that failed for each cause.
 */
failedRuns: Array<FailedRun>, };

export type Hit = { seq: Seq, time: number, speaker: string,
/**
 * On one line.
 */
excerpt: string, };

/**
 * Who writes the session's tree now.
 */
export type Holder = "nobody" | "here" | "elsewhere";

export type Home = { version: string,
/**
 * The workspace of a new session that names none.
 */
cwd: string,
/**
 * The default workspace, those that the user has added, and those of stored sessions.
 */
workspaces: Array<string>, defaults: Defaults, presets: Array<PresetInfo>,
/**
 * Whether the default model has all that it needs.
 */
ready: boolean, };

export type Hunk = {
/**
 * The hunk with its header, and without the lines that hold secrets.
 */
text: string, reverted: boolean,
/**
 * The slash command that reverts this hunk or puts it back. A hunk that cannot be parted from
 * the rest, as in a new file, has none.
 */
command: string | null, };

export type Imported = { id: SessionId, isNew: boolean,
/**
 * The powers that it had, and that no import gives.
 */
withheld: Array<string>, };

export type IndexQuery = { session: SessionId,
/**
 * Without it, events of every source are listed.
 */
sources?: Array<EventSource> | null,
/**
 * Words and "quoted phrases" that must all occur in an event.
 */
query?: string | null,
/**
 * Whether to list only what went wrong.
 */
failures?: boolean, from?: Seq, };

export type InjectedContext = { seq: Seq,
/**
 * A topic, or a plugin's name.
 */
source: string, text: string, };

export type Inspection = { row: EventRow,
/**
 * Its payload, as it is stored.
 */
data: unknown,
/**
 * The event in words, with nothing cut.
 */
sections: Array<Section>, images: Array<Attachment>,
/**
 * The call that it is part of.
 */
call: CallView | null,
/**
 * What that call changed, or what this snapshot found.
 */
diffs: Array<FileDiff>,
/**
 * More files changed than have a diff here.
 */
hasMoreDiffs: boolean,
/**
 * The times of the call or the request that the event is part of.
 */
timing: Timing | null, usage: Usage | null, };

export type ItemBody = { "type": "user", id: MessageId, text: string, images: Array<Attachment>, } | { "type": "text" } & Speech | { "type": "reasoning" } & Speech | { "type": "tool" } & ToolCard | { "type": "approval", asked: ApprovalAsked,
/**
 * What the call would change, if it is a file's.
 */
diff: string | null, decision: Decision | null, } | { "type": "question", callId: CallId, questions: Array<Question>,
/**
 * The call's result, as the model read it.
 */
answer: string | null, } | { "type": "notice", level: NoticeLevel, label: string, text: string, } | { "type": "command", name: string, args: string, } | { "type": "command-result", text: string, failed: boolean, } | { "type": "compaction", summary: string, tokensBefore: number | null, tokensAfter: number | null, } | { "type": "retry", number: number, delayMs: number, reason: string, } | { "type": "context", source: string, text: string, } | { "type": "todos", todos: Array<Todo>, } | { "type": "subagent", member: Member,
/**
 * Empty if it was started before the chat was.
 */
label: string, status: SubagentStatus,
/**
 * The call that waits for it.
 */
callId: CallId | null,
/**
 * Its answer, or why there is none.
 */
text: string, } | { "type": "changes", turn: number, files: Array<ChangedFile>,
/**
 * There are more than these.
 */
more: boolean, } | { "type": "turn-end", turn: number, reason: TurnEndReason,
/**
 * These two are missing if the turn began before the chat did.
 */
durationMs: number | null,
/**
 * What the turn spent, without its subagents and without what a fork copied.
 */
spend: Spend | null, };

/**
 * The event that added an item, and which of that event's items it is. Items are shown in this order.
 */
export type ItemKey = { seq: Seq, part: number, };

export type JobsQuery = {
/**
 * Without it, the jobs of every session that is open here are listed.
 */
session?: SessionId | null,
/**
 * With it, only the jobs that this slash command would kill are listed.
 */
killedBy?: string | null, };

/**
 * An extension point: a key that runs a slash command.
 */
export type KeyBinding = {
/**
 * As `alt+r` or `f6`.
 */
key: string,
/**
 * Without the slash.
 */
command: string, };

export type Lane = { session: SessionId, member: Member, parent: Member | null, label: string, spans: Array<Span>, };

export type Leaving = "quit" | "new" | "switch" | "fork" | "rewind";

/**
 * The most that the tree may spend in all. A field left out stays as it was.
 */
export type Limits = {
/**
 * Answers from a model.
 */
maxSteps?: number | null,
/**
 * Input, cached or not, and output.
 */
maxTokens?: number | null,
/**
 * US dollars.
 */
maxCost?: number | null,
/**
 * Of running, from when it is first set.
 */
maxTimeMs?: number | null, };

/**
 * One line of the index. Stored, its status is what it would be with a live writer.
 */
export type Listing = { id: SessionId,
/**
 * The workspace. On another machine it is `MACHINE:PATH`, which is not absolute.
 */
cwd: string,
/**
 * The copy of `cwd` that it works in, if it has one.
 */
worktree?: string | null, machine?: string | null, status: SessionStatus, model: string | null, turns: number, events: number,
/**
 * It has had no task and no setting, as after a lone `/help`.
 */
blank?: boolean,
/**
 * It has a check, which may or may not have given a score yet.
 */
checked?: boolean, durable: boolean,
/**
 * What is wrong with a damaged session, or what another has lost.
 */
error?: string | null,
/**
 * The title that the user gave, or else the start of the first thing that they said.
 */
title: string,
/**
 * As given to `--name`.
 */
name: string | null, createdAt: number, updatedAt: number, forkedFrom: ForkPoint | null,
/**
 * Only a session that a rewind made has a point that undoes it.
 */
undo?: UndoPoint | null, tags: { [key in string]: string }, score: number | null,
/**
 * How many answers models gave.
 */
steps: number,
/**
 * The input tokens that were not cached.
 */
inputTokens: number, cacheReadTokens: number, cacheWriteTokens: number, outputTokens: number,
/**
 * In US dollars. None if any part of it is unknown.
 */
cost: number | null,
/**
 * The time that was spent inside turns.
 */
timeMs: number,
/**
 * None while it goes on, and before it has done anything.
 */
end: End | null, };

/**
 * Factors on all the prices of a request whose prompt has more than `above` tokens.
 */
export type LongPrompt = { above: number, input: number, output: number, };

/**
 * A session's number within its tree: the root, then its subagents in the order they were made.
 * Events name sessions of their own tree this way, so they stay true in a fork of the tree.
 */
export type Member = number;

/**
 * Names a message within a session. Left empty, it is filled in when the message is appended.
 */
export type MessageId = string;

export type ModelInfo = { id: string, contextWindow: number | null, reasoningEfforts: Array<string>, price: Price | null, };

export type ModelName = {
/**
 * As `PROVIDER/MODEL`.
 */
model: string, };

export type ModelTest = { durationMs: number, contextWindow: number | null, usage: Usage, };

export type Nothing = Record<symbol, never>;

export type NoticeLevel = "info" | "warning" | "error";

/**
 * What is left out stays as it is.
 */
export type Options = { workspace?: string | null,
/**
 * As `PROVIDER/MODEL`.
 */
model?: string | null, effort?: string | null, preset?: string | null, permission?: SandboxMode | null, network?: boolean | null, durable?: boolean | null,
/**
 * Whether a new session works in a copy of the workspace. Other sessions cannot change it.
 */
worktree?: boolean | null, limits?: Limits, };

export type Pair = { a: SessionId, b: SessionId, };

export type PanelField = { name: string, label: string, value: string,
/**
 * With none, it takes any text.
 */
options: Array<string>, };

export type PanelPlace = "panel" | "status" | "header" | "above" | "below" | "border" | "title" | "working" | "spinner" | "thinking" | "theme";

/**
 * All of it is a plugin's, so never trust it.
 */
export type PanelView = {
/**
 * `ROW/NAME`.
 */
id: string, title: string,
/**
 * For a terminal, and for a browser if there is no `html`.
 */
text: string,
/**
 * To be shown only in a frame with no origin and no network.
 */
html: string | null, place: PanelPlace, controls: Controls,
/**
 * The text again, in runs, if any of it is styled.
 */
spans: Array<Styled>,
/**
 * It should be drawn again after this long.
 */
everyMs: number | null, takesKeys: boolean, };

export type Parting = { seq: Seq,
/**
 * What the event is, such as "the result of bash".
 */
what: string, text: string, };

/**
 * The prices hold from Monday to Friday, in these hours.
 */
export type PeakHours = {
/**
 * From the first hour of each pair up to the second.
 */
utcHours: Array<[number, number]>,
/**
 * The factor at all other times.
 */
otherwise: number, };

/**
 * What the user is shown of a plugin. All of it is a stranger's text.
 */
export type PluginCard = { name: string, description: string, from: string, hash: string,
/**
 * One line for each thing that it may do, to complete "it may".
 */
may: Array<string>, };

export type PluginName = { name: string, };

export type PluginSource = { source: string, };

export type Plugins = { rows: Array<RowInfo>,
/**
 * The names of the tools that each running row gives.
 */
tools: { [key in string]: Array<string> },
/**
 * Why the files of the configuration are not in force, if their last edit was refused.
 */
problem: string | null, };

export type PresetInfo = { name: string, description: string, shipped: boolean,
/**
 * Why it cannot be used.
 */
problem: string | null, };

/**
 * US dollars for a million tokens.
 */
export type Price = { input: number, output: number,
/**
 * As `input`, if left out.
 */
cacheRead?: number | null,
/**
 * As `input`, if left out.
 */
cacheWrite?: number | null, long?: LongPrompt | null, peak?: PeakHours | null, };

/**
 * A message of the user's that began a turn.
 */
export type Prompt = { turn: number,
/**
 * A rewind to this event takes the turn back.
 */
before: Seq, time: number, text: string, images: Array<Attachment>, };

export type Provider = { name: string,
/**
 * What has to be set before it can be used, such as `OPENAI_API_KEY`.
 */
missing: Array<string>, keyName: string | null,
/**
 * The address, without the parts that may hold a secret.
 */
baseUrl: string | null, models: Array<ModelInfo>, };

export type ProviderName = { provider: string, };

export type Question = { id: QuestionId, question: string, header?: string | null, detail?: string | null, options?: Array<QuestionOption>, multi_select?: boolean, };

/**
 * The user's answer to the [`Question`] with this id.
 */
export type QuestionAnswer = { id: QuestionId,
/**
 * The labels of the options that the user chose.
 */
selected: Array<string>,
/**
 * What the user typed instead.
 */
custom?: string | null, };

/**
 * Pairs a question to the user with its answer, within one call.
 */
export type QuestionId = string;

export type QuestionOption = { label: string, description?: string | null, };

export type QueuedMessage = { id: MessageId, text: string,
/**
 * It joins the open turn, rather than waiting for one of its own.
 */
steers: boolean, };

/**
 * One plugin's answer to a gesture. An interface heeds only the fields that fit the gesture.
 */
export type Reaction = { draft: DraftText | null,
/**
 * The panel gives the focus back.
 */
close: boolean, proposals: Array<WordCompletion>,
/**
 * The user is shown this before they leave, and may leave all the same.
 */
warning: string | null, };

/**
 * Another session of the tree, and how many of its events pass.
 */
export type RelativeMatches = { session: SessionId, count: number, };

export type Rename = { session: SessionId, title: string, };

export type ReportQuery = {
/**
 * The tags by which the runs are grouped.
 */
by: Array<string>, };

export type RequestView = {
/**
 * The event that recorded it.
 */
seq: Seq, model: string, config: unknown, system: string, tools: Array<ToolView>,
/**
 * The messages in it that nobody typed.
 */
context: Array<InjectedContext>,
/**
 * Each instruction file, skill, agent, memory and reference that had been loaded or skipped by then.
 */
files: Array<ContextFileView>, messages: number,
/**
 * The prompt's tokens as the provider counted them, or else an estimate.
 */
tokens: number, isEstimate: boolean,
/**
 * The very bytes that the provider got.
 */
body: string | null, bodyError: string | null, };

export type Reviewed = { hash: string, };

export type Rewind = { session: SessionId, seq: Seq, keepOthers?: boolean,
/**
 * The fingerprint of the preview that the user agreed to.
 */
fingerprint: string, };

export type RewindChange = {
/**
 * A file, or a part of a git repository.
 */
path: string,
/**
 * "bring back", "revert", "delete" or "move back".
 */
action: string,
/**
 * Whose change this undoes. Flag any that is not the agent's.
 */
author: Author,
/**
 * Another session that changed it.
 */
session: SessionId | null,
/**
 * The agent changed it, and so did someone else. If `author` is the agent, only its lines go.
 */
both: boolean, };

export type RewindPreview = { workspace: string, changes: Array<RewindChange>, notes: Array<string>,
/**
 * The fingerprint changes whenever a rewind would do something other than this preview shows.
 */
fingerprint: string, };

export type RewindTarget = { session: SessionId, seq: Seq,
/**
 * Leaves alone the files that someone other than the agent has changed.
 */
keepOthers?: boolean, };

export type RowChange = { row: string,
/**
 * Merged into its config. A null undoes what was set for its key.
 */
change: unknown, };

export type RowInfo = { id: string, plugin: string,
/**
 * The id of the group that holds it.
 */
group: string | null, enabled: boolean,
/**
 * The process needs it, so it cannot be turned off or configured from here.
 */
essential: boolean, config: unknown,
/**
 * The JSON Schema of its config.
 */
schema: unknown,
/**
 * Where it was inserted and then changed, as `FILE:LINE`. Empty if the command added it.
 */
origins: Array<string>, provides: Array<string>, injects: Array<string>,
/**
 * What it is waiting for, down to the root cause.
 */
waitsFor: string | null, restarts: number,
/**
 * Why it last restarted or failed.
 */
lastError: string | null, } & ({ "state": "waiting" } | { "state": "running" } | { "state": "failed", error: string, } | { "state": "unloaded" });

export type RowRef = { row: string, };

export type RowsQuery = { session: SessionId, seqs: Array<Seq>,
/**
 * With it, a row's summary is the text around the match.
 */
query?: string | null, };

/**
 * The later calls that an answer may cover as well.
 */
export type Rule = { "prefix": Array<string> } | { "command": { text: string, cwd: string, } } | { "path": string } | { "tool": string } | { "host": string } | "registries";

export type RunCommand = { session: SessionId,
/**
 * The command as it would be typed, with its slash.
 */
text: string, };

export type RunReport = { groups: Array<Group>,
/**
 * All that the runs can be grouped by.
 */
keys: Array<string>, };

export type RunningJob = { id: string, label: string, };

/**
 * From narrowest to widest.
 */
export type SandboxMode = "read-only" | "workspace-write" | "danger-full-access";

export type Section = { label: string, detail: string, tone: Tone, body: string, };

export type Send = { session: SessionId,
/**
 * The sender chooses the id. A message that is sent twice under one id counts once.
 */
id: MessageId, text: string, images?: Array<Attachment>,
/**
 * Whether it joins the open turn, rather than starting a turn of its own.
 */
steer?: boolean,
/**
 * Starts the session, if there is none with this id.
 */
create?: Options | null,
/**
 * Turns plan mode on first.
 */
plan?: boolean, };

/**
 * What became of a message, so that the page can give back what was not used.
 */
export type Sent = "taken" | "ran" | "failed";

/**
 * An event's place in its session, from 0 and without gaps. Adding a count of events gives
 * another place, and the difference between two places is a count.
 */
export type Seq = number;

export type ServerMessage = { "type": "sessions", sessions: Array<Listing>, } | { "type": "asks", asks: Array<Ask>, } | { "type": "configuration" } | { "type": "warning", text: string, } | { "type": "events", session: SessionId, from: Seq, cursor: Cursor, updates: Array<ChatUpdate>,
/**
 * The tool whose arguments the model is writing.
 */
drafting: string | null,
/**
 * Whether the session's panels may have changed.
 */
panels: boolean, } | { "type": "status", session: SessionId, view: SessionView, } | { "type": "output", session: SessionId, callId: CallId, text: string, } | { "type": "cue", session: SessionId, cue: Cue, } | { "type": "reset", session: SessionId, } | { "type": "failed", session: SessionId, error: string, };

/**
 * What a search found in one session.
 */
export type SessionHits = { session: SessionId, title: string, cwd: string,
/**
 * The newest is first.
 */
hits: Array<Hit>,
/**
 * How many older matches there are.
 */
more: number,
/**
 * Why the session could not be read to its end.
 */
error: string | null, };

/**
 * Names a session within a home: `TREE` for a root, and `TREE.MEMBER` for a subagent.
 */
export type SessionId = string;

export type SessionRef = { session: SessionId, };

export type SessionSearch = { query: string,
/**
 * Without it, all workspaces are searched.
 */
workspace?: string | null, };

export type SessionStatus = "running" | "waiting" | "idle" | "interrupted" | "damaged";

export type SessionView = { status: SessionStatus, holder: Holder, workspace: string, chat: ChatStatus, };

export type Setting = { "model": { model: string, effort?: string | null, } } | { "permission": SandboxMode } | { "network": boolean } | { "preset": string } | { "provider": { name: string, change: unknown, } };

export type Span = { kind: SpanKind,
/**
 * The event that began it.
 */
seq: Seq, start: number, end: number, firstChunk: number | null, label: string, failed: boolean,
/**
 * Nothing has ended it yet.
 */
open: boolean,
/**
 * How many were merged into it.
 */
count: number, };

export type SpanKind = "model" | "tool" | "wait" | "compaction";

export type Speech = { text: string,
/**
 * Its attempt failed or was cancelled, so it is not in the model's history.
 */
abandoned: boolean, };

/**
 * The usage of some requests, added up.
 */
export type Spend = {
/**
 * Its cost is that of the requests whose cost is known, if there are any.
 */
usage: Usage,
/**
 * How many requests had no known price, or reported no usage.
 */
unpriced: number, };

export type StartBisect = { session: SessionId,
/**
 * A command for `sh`. It exits with 0 while all is well, and with 125 if it cannot tell.
 */
command: string, };

/**
 * A run of a panel's text.
 */
export type Styled = { text: string, color: Tint | null, bold: boolean, };

export type SubagentStatus = "running" | "completed" | "failed" | "stopped" | "paused";

/**
 * What the user is asked to allow.
 */
export type Subject = { "command": string } | { "path": string } | { "host": string };

export type Timeline = {
/**
 * The start and the end are those of the whole run, whatever the window.
 */
start: number, end: number, lanes: Array<Lane>, };

export type TimelineQuery = {
/**
 * Any session of the tree.
 */
session: SessionId, from?: number | null, to?: number | null,
/**
 * How many spans there is room for side by side. Narrower ones are merged. The default is 1000.
 */
most?: number | null, };

export type Timing = { start: number, firstChunk: number | null, end: number | null, };

export type Tint = "red" | "green" | "yellow" | "blue" | "magenta" | "cyan" | "gray";

export type Todo = { content: string, status: TodoStatus, };

export type TodoStatus = "pending" | "in_progress" | "completed";

/**
 * What kind of thing a row says. Front ends choose colours, and what to fold, by it.
 */
export type Tone = "turn" | "quiet" | "user" | "reasoning" | "remark" | "answer" | "call" | "output" | "diff" | "warning" | "failure";

export type ToolCard = {
/**
 * The id is unique only within its step; the item's key is unique in the session.
 */
callId: CallId, name: string, kind: ToolKind,
/**
 * What the call is about: its command, path or pattern. It may have many lines, or be empty.
 */
title: string,
/**
 * A string, if the model did not write JSON.
 */
arguments: unknown,
/**
 * The card of the script that made this call.
 */
within: ItemKey | null, status: ToolStatus,
/**
 * The result. What a command has printed so far is not in the journal: see `Session::follow_output`.
 */
output: string,
/**
 * What a plugin shows in place of the result while the card is folded.
 */
folded?: string, images: Array<Attachment>,
/**
 * The hunks of a unified diff of `path`.
 */
diff: string | null,
/**
 * The file that it reads or changes: as the model named it, and absolute once it has a result.
 */
path: string | null,
/**
 * What a call that has no diff of its own, such as a command, has changed.
 */
changed: Array<ChangedFile>, exitCode: number | null, startedAt: number | null, durationMs: number | null, };

export type ToolKind = "read" | "edit" | "search" | "execute" | "fetch" | "script" | "delegate" | "think" | "other";

export type ToolStatus = "pending" | "running" | "completed" | "failed" | "interrupted";

export type ToolView = { name: string, description: string, parameters: unknown, };

export type TrustChange = { path: string, trusted: boolean, };

export type TurnEndReason = { "kind": "completed" } | { "kind": "aborted" } | { "kind": "blocked", reason: string, } | { "kind": "error", error: Failure, } | { "kind": "max-tokens" };

/**
 * The event that has the files as they were just before a rewind.
 */
export type UndoPoint = { session: SessionId, seq: Seq, };

export type Unqueue = { session: SessionId, id: MessageId,
/**
 * Moves it into the open turn, rather than dropping it.
 */
steer?: boolean, };

export type Usage = {
/**
 * The input tokens that were not cached.
 */
inputTokens: number, outputTokens: number, cacheReadTokens?: number, cacheWriteTokens?: number,
/**
 * These are counted among the output tokens too.
 */
reasoningTokens?: number,
/**
 * In US dollars, at the price of the moment. None if it is not known.
 */
cost?: number | null, };

export type WordCompletion = {
/**
 * It takes the place of the word that is being completed.
 */
text: string, detail: string, };

/**
 * What the agent and its subagents changed, and nothing that anyone else did.
 */
export type WorkDiff = {
/**
 * The turn that the diff covers, or `None` for the whole session.
 */
turn: number | null,
/**
 * How many turns the session has had.
 */
turns: number, files: Array<WorkFile>,
/**
 * What is missing or in doubt, or that nothing changed.
 */
notes: Array<string>, };

export type WorkFile = { path: string, kind: ChangeKind,
/**
 * Lines that start with a backslash, and say what hunks cannot.
 */
remarks: string, hunks: Array<Hunk>,
/**
 * The file in the workspace no longer has this change.
 */
reverted: boolean,
/**
 * The slash command that reverts it, or puts it back if it is reverted.
 */
command: string, };

export type WorkingSubagent = { member: Member, label: string, };
