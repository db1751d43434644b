//! One of the original's sessions, event by event, as a session of ours.
//!
//! Each event goes through the validator and the folds, as if it were appended.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use dsh_events::*;
use dsh_projections::SessionState;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::{
    inbox::Queues,
    log::Line,
    message::{Messages, offload},
    stream::{repack, usage},
    surface::{Stretch, Surface},
};
use crate::sharing::{format::LATEST_TIME, trust::disarm};

/// What these say is in other events, or only ever mattered to the original.
const SKIPPED: [&str; 9] = [
    "session/end-seed",
    "session-log-deepseek/",
    "session/title",
    "request/context",
    "compaction/",
    "permission/preset",
    "subagent/descriptor",
    "subagent/catalog",
    "workspace/changes",
];

pub struct Converter<'a> {
    pub state: SessionState,
    pub records: Vec<(Millis, Vec<u8>)>,
    /// The events that are added next get this time.
    pub time: Millis,
    messages: &'a Messages<'a>,
    /// Whether the log is the user's own, so that its folder can be believed.
    is_own: bool,
    /// The last event that gave it more than read-only access.
    widened: Option<Seq>,
    queues: Queues,
    surface: Surface,
    summary_usage: Option<Usage>,
}

fn read<T: DeserializeOwned>(value: &Value) -> Result<T> {
    Ok(T::deserialize(value)?)
}

impl<'a> Converter<'a> {
    pub fn new(messages: &'a Messages<'a>, is_own: bool, time: Millis, lines: &[Line]) -> Self {
        let widens = |line: &&Line| {
            line.kind == "sandbox/mode"
                && !line.data.parse::<Value>().is_ok_and(|data| data["mode"] == "read-only")
        };
        let widened = lines.iter().rfind(widens).map(|line| line.seq);
        let (state, records, queues, surface) = Default::default();
        Self {
            state,
            records,
            time,
            messages,
            is_own,
            widened,
            queues,
            surface,
            summary_usage: None,
        }
    }

    pub fn push(&mut self, event: Event) -> Result<Seq> {
        self.push_as_is(if self.is_own { event } else { disarm(event)? })
    }

    pub fn push_as_is(&mut self, mut event: Event) -> Result<Seq> {
        let seq = self.state.position.next_seq();
        event.name_messages(seq);
        let time = self.time.min(LATEST_TIME);
        let (record, event) = SessionEvent { seq, time, event }.seal(|json| json)?;
        self.state.apply(&event).map_err(|invalid| anyhow::anyhow!(invalid.rule))?;
        self.records.push((self.time, record));
        Ok(seq)
    }

    pub fn take(&mut self, line: &Line) -> Result<()> {
        self.time = line.time;
        let data: Value = line.data.parse()?;
        let events = match &line.surface_op {
            Some(op) => {
                let stretch = self.surface.take(op)?;
                let ours = self.show(line, &data, &stretch)?;
                self.surface.put(&stretch, line.seq, ours);
                return Ok(());
            }
            None => self.translate(line, &data)?,
        };
        events.into_iter().try_for_each(|event| self.push(event).map(drop))
    }

    /// Ends the calls that are open at the end of the log. The original never runs those, so nor do
    /// we.
    pub fn close_calls(&mut self) -> Result<()> {
        if self.state.position.open_calls().is_empty() {
            return Ok(());
        }
        self.step_ending().into_iter().try_for_each(|event| self.push(event).map(drop))
    }

    /// Converts an event that the model does not see. Turns and steps get our numbers, which in a
    /// subagent start anew.
    fn translate(&mut self, line: &Line, data: &Value) -> Result<Vec<Event>> {
        let Step { turn, step } = self.state.position.at();
        Ok(match line.kind.as_str() {
            "turn/start" => vec![Event::TurnStart(TurnStart { turn: turn + 1 })],
            "step/start" => vec![Event::StepStart(Step { turn, step: step + 1 })],
            "step/end" => self.step_ending(),
            "turn/end" => {
                let end = Event::TurnEnd(TurnEnd { turn, reason: reason(&data["reason"]) });
                [self.step_ending(), self.queues.settle(&self.state.inbox), vec![end]].concat()
            }
            "agent/inbox/spliced" => {
                let inserted = data["inserted"].as_array().into_iter().flatten();
                let inserted = inserted.map(|it| self.messages.read(it).map(never_blank));
                let splice = InboxSplice {
                    target: read(&data["target"])?,
                    start: read(&data["start"])?,
                    removed_count: read(&data["removedCount"]).unwrap_or(0),
                    inserted: inserted.collect::<Result<_>>()?,
                };
                self.queues.splice(&self.state.inbox, splice, data["outcome"] == "canceled")
            }
            "request/header" => self.header(&data["header"])?,
            "assistant/attempt" => {
                let (stream, _) = repack(&data["stream"]);
                vec![Event::AssistantChunks(AssistantChunks { turn, step, stream })]
            }
            // Whatever it was, it must not be run again.
            "tool/call" => vec![Event::ToolStart(ToolStart {
                turn,
                step,
                call_id: read(&data["callId"])?,
                name: read(&data["name"])?,
                arguments: read(&data["arguments"])?,
                effects: Effects::Irreversible,
            })],
            "image/offload" => {
                let targets = data["targets"].as_array().into_iter().flatten();
                targets.filter_map(|target| self.without_images(target)).collect()
            }
            "compaction/summary" => {
                self.summary_usage = usage(data);
                Vec::new()
            }
            "session/title" if data["source"]["kind"] != "fallback" => {
                vec![Event::Title(read(data)?)]
            }
            "goal/change" => {
                vec![Event::GoalChange(GoalChange { goal: goal(data), call_id: None })]
            }
            "working-directory/change" => vec![Event::WorkingDirectory(read(data)?)],
            // Anyone can put a log in `sessions/`, so it may narrow the permission and never widen it.
            "sandbox/mode" if Some(line.seq) > self.widened => {
                let mode = Some(SandboxMode::ReadOnly);
                vec![Event::Permission(Permission { mode, network: None })]
            }
            "plan/mode" => vec![Event::PlanMode(read(data)?)],
            "todo/write" => vec![Event::TodoWrite(read(data)?)],
            kind if SKIPPED.iter().any(|start| kind.starts_with(start)) => Vec::new(),
            _ => vec![inert(line)],
        })
    }

    /// Converts an event that the model sees. Returns the event of ours that brought its message to
    /// the history.
    fn show(&mut self, line: &Line, data: &Value, stretch: &Stretch) -> Result<Option<Seq>> {
        let (Step { turn, step }, phase) = (self.state.position.at(), self.state.position.phase());
        let message = self.messages.read(data.get("message").unwrap_or(data));
        let event = match (line.kind.as_str(), &stretch.within[..]) {
            ("system/message", []) if phase == Phase::Asking => {
                let event = Event::SystemMessage(SystemMessage { turn, step, message: message? });
                return self.push(event).map(|_| None);
            }
            ("system/message" | "developer/message", []) => {
                return self.push(inert(line)).map(|_| None);
            }
            ("user/message", []) => Event::UserMessage(never_blank(message?)),
            ("assistant/message", []) => {
                let ((stream, finish), message) = (repack(&data["stream"]), message?);
                let calls = message.calls().next().is_some();
                let finish = finish.unwrap_or(if calls { Finish::ToolCalls } else { Finish::Stop });
                self.push(Event::AssistantChunks(AssistantChunks { turn, step, stream }))?;
                let usage = usage(data);
                Event::AssistantMessage(AssistantMessage { turn, step, message, finish, usage })
            }
            ("tool/result", []) => {
                let (error, meta) = (read(&data["error"]).ok(), ToolMeta::default());
                Event::ToolResult(ToolResult { turn, step, message: message?, error, meta })
            }
            ("user/message", &[.., through]) if data["source"]["kind"] == "compact-checkpoint" => {
                return self.compact(through, stretch.before.clone(), message?).map(Some);
            }
            ("user/message" | "tool/result", &[event]) => {
                let content = never_blank(message?).content.clone();
                return self.push(Event::Rewrite(Rewrite { event, content })).map(|_| Some(event));
            }
            _ => bail!("it changes what the model sees in a way that dsh does not know"),
        };
        self.push(event).map(Some)
    }

    fn without_images(&self, target: &Value) -> Option<Event> {
        let (event, history) = (self.surface.ours(&target["seq"])?, &self.state.history);
        let message = &history.get(history.place_of(event)?)?.message;
        let places: Vec<usize> = read(&target["imageIndexes"]).ok()?;
        Some(Event::Rewrite(Rewrite { event, content: offload(&message.content, &places) }))
    }

    fn compact(&mut self, through: Seq, kept: Vec<Seq>, message: Arc<Message>) -> Result<Seq> {
        let trigger = match self.state.position.phase() {
            Phase::Idle => Trigger::User,
            _ => Trigger::Threshold,
        };
        let start = CompactionStart { trigger, focus: String::new(), refused_tokens: None };
        let (tokens_before, usage) = (self.state.tokens(), self.summary_usage.take());
        self.push(Event::CompactionStart(start))?;
        let seq =
            self.push(Event::Summary(Summary { through, kept, message, by_model: true, usage }))?;
        let end = CompactionEnd { tokens_before, tokens_after: self.state.tokens() };
        self.push(Event::CompactionEnd(end)).map(|_| seq)
    }

    fn header(&self, header: &Value) -> Result<Vec<Event>> {
        let config: RequestConfig = read(&header["config"]).context("it names no model")?;
        let was_chosen = header["adapterDefaults"]["reasoningEffort"] != true;
        let model = ModelSelection {
            provider: config.provider.clone(),
            model: config.model.clone(),
            reasoning_effort: config.reasoning_effort.clone().filter(|_| was_chosen),
        };
        let tools: Vec<ToolSpec> = Json::new(&header["tools"])?.parse().unwrap_or_default();
        // Up to version 2 of the log, the system prompt is a part of the header.
        let (Step { turn, step }, phase) = (self.state.position.at(), self.state.position.phase());
        let system = header["system"].as_str().filter(|_| phase == Phase::Asking).map(|text| {
            let message = Message::new(Role::System, Source::SystemPrompt, vec![Block::text(text)]);
            Event::SystemMessage(SystemMessage { turn, step, message: message.into() })
        });
        let header = Arc::new(RequestHeader { config, tools: tools.into() });
        let is_new_model = self.state.settings.model.as_ref() != Some(&model);
        let is_new_header = *self.state.preamble.header() != header;
        let changes = [
            system,
            is_new_model.then_some(Event::ModelSelection(model)),
            is_new_header.then_some(Event::RequestHeader(HeaderChange { header })),
        ];
        Ok(changes.into_iter().flatten().collect())
    }

    /// Ends the open step, if there is one, with a result for each call that lacks one.
    fn step_ending(&self) -> Vec<Event> {
        let position = &self.state.position;
        let at @ Step { turn, step } = position.at();
        let result = |open: &OpenCall| {
            let (code, text) = match open.started {
                Some(_) => (ToolCode::TOOL_OUTCOME_UNKNOWN, "was cut off; check what it has done"),
                None => ("TOOL_NOT_STARTED".into(), "was never run"),
            };
            let content = vec![Block::text(format!("Error: this call {text}"))];
            let message = Arc::new(Message::tool_result(open.call.id.clone(), content, true));
            let error = Some(ToolFailure { code });
            Event::ToolResult(ToolResult { turn, step, message, error, meta: ToolMeta::default() })
        };
        let is_open = matches!(position.phase(), Phase::Asking | Phase::Answered);
        position
            .open_calls()
            .iter()
            .map(result)
            .chain(is_open.then_some(Event::StepEnd(at)))
            .collect()
    }
}

/// Keeps a line for reading, as an event that has no effect.
fn inert(line: &Line) -> Event {
    Event::Plugin(PluginEvent { kind: format!("original/{}", line.kind), data: line.data.clone() })
}

/// The original accepts a blank message, and we do not.
fn never_blank(mut message: Arc<Message>) -> Arc<Message> {
    let is_blank = |block: &Block| matches!(block, Block::Text { text } if text.trim().is_empty());
    if message.content.iter().all(is_blank) {
        Arc::make_mut(&mut message).content = vec![Block::text("(empty)")];
    }
    message
}

fn reason(original: &Value) -> TurnEndReason {
    match original["kind"].as_str() {
        Some("completed") => TurnEndReason::Completed,
        Some("max-tokens") => TurnEndReason::MaxTokens,
        Some("blocked") => TurnEndReason::Blocked { reason: "a hook stopped the turn".into() },
        Some("error") => {
            let failure = &original["error"];
            let code = FailureCode::deserialize(&failure["code"]).unwrap_or(FailureCode::Internal);
            let error = Failure::new(code, failure["message"].as_str().unwrap_or_default());
            TurnEndReason::Error {
                error: Failure { status: read(&failure["status"]).ok(), ..error },
            }
        }
        _ => TurnEndReason::Aborted,
    }
}

/// The original does not go on with a goal in a session that it has loaded again, so nor do we.
fn goal(change: &Value) -> Option<Goal> {
    let mut goal = change.get("goal").filter(|goal| goal.is_object())?.clone();
    goal["blockedReason"] = goal["blockedReason"]["message"].clone();
    let goal: Goal = read(&goal).ok()?;
    let phase = if goal.phase == GoalPhase::Active { GoalPhase::Paused } else { goal.phase };
    Some(Goal { phase, ..goal })
}
