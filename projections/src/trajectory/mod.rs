//! A run as people read it: rows that say what happened, how long it took and what it cost.
//!
//! It can start at any event. What it did not see, such as the start of a turn, it leaves unsaid.

mod autonomy;
mod compaction;
mod context;
mod figures;
mod files;
mod scoring;
mod scripts;
mod subagents;
mod tools;

use std::collections::HashMap;

use dsh_events::*;
pub use figures::*;
pub use scoring::drawing;
use serde::Serialize;
pub use tools::call_subject;
use ts_rs::TS;

use crate::{PrefixWatch, Projection, UsageTotals, WorkingTime};

/// Nothing in a row is safe for a terminal until it has been through [`crate::printable`].
#[derive(Clone, Debug, PartialEq)]
pub struct TrajectoryRow {
    pub seq: Seq,
    /// 0 outside a turn, 1 inside one, 2 inside a step.
    pub depth: u8,
    pub tone: Tone,
    pub label: String,
    /// The rest of the row's first line.
    pub detail: String,
    /// What goes under it, whole.
    pub body: String,
}

/// What kind of thing a row says. Front ends choose colours, and what to fold, by it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, TS)]
#[serde(rename_all = "lowercase")]
pub enum Tone {
    /// The start or end of a turn.
    Turn,
    /// Bookkeeping, whose body is shown only on request.
    Quiet,
    User,
    Reasoning,
    /// What the model says on its way.
    Remark,
    /// What the model says when it makes no more calls.
    Answer,
    Call,
    Output,
    /// The body is the hunks of a unified diff.
    Diff,
    Warning,
    Failure,
}

/// Rows gather here until they are taken.
#[derive(Default)]
pub struct Trajectory {
    rows: Vec<TrajectoryRow>,
    seq: Seq,
    depth: u8,
    time: WorkingTime,
    attempt: Option<Attempt>,
    calls: HashMap<CallId, tools::SeenCall>,
    usage: UsageTotals,
    /// Whether it has seen every event, and so knows the session's total.
    from_start: bool,
    prefix: PrefixWatch,
}

/// A request that has no answer yet.
struct Attempt {
    sent: Millis,
    first_chunk: Option<Millis>,
    partial: String,
}

impl Trajectory {
    /// A trajectory that starts where a session is now, and knows its open calls and what it has spent.
    pub fn after(state: &crate::SessionState) -> Self {
        let mut trajectory = Self { usage: state.usage.clone(), ..Self::default() };
        state.position.open_calls().iter().for_each(|open| trajectory.expect_call(&open.call));
        trajectory
    }

    pub fn take_rows(&mut self) -> Vec<TrajectoryRow> {
        std::mem::take(&mut self.rows)
    }

    /// The last rows, for a run that stops in the middle of an answer.
    pub fn finish(mut self) -> Vec<TrajectoryRow> {
        self.drop_attempt();
        self.rows
    }

    fn row(
        &mut self,
        tone: Tone,
        label: impl Into<String>,
        detail: impl Into<String>,
    ) -> &mut TrajectoryRow {
        let (seq, depth) = (self.seq, self.depth);
        self.rows.push_mut(TrajectoryRow {
            seq,
            depth,
            tone,
            label: label.into(),
            detail: detail.into(),
            body: String::new(),
        })
    }

    /// One line of text goes beside the label, and more go under it.
    fn text(&mut self, tone: Tone, label: impl Into<String>, text: &str) {
        match text.trim() {
            "" => {}
            text if text.contains('\n') => self.row(tone, label, "").body = text.into(),
            text => {
                self.row(tone, label, text);
            }
        }
    }

    fn input(&mut self, message: &Message) {
        let text = describe(&message.content);
        match &message.source {
            Source::Context { topic } => {
                let size = bytes(text.len());
                self.row(Tone::Quiet, "context", format!("{topic} · {size}")).body = text;
            }
            Source::Plugin { plugin } => self.text(Tone::Output, format!("from {plugin}"), &text),
            _ => self.text(Tone::User, "user", &text),
        }
    }

    fn answer(&mut self, answer: &AssistantMessage, time: Millis) {
        let tone =
            if answer.message.calls().next().is_some() { Tone::Remark } else { Tone::Answer };
        for block in &answer.message.content {
            match block {
                Block::Reasoning { text } => self.text(Tone::Reasoning, "thinking", text),
                Block::Text { text } => self.text(tone, "model", text),
                Block::ToolCall(call) => self.expect_call(call),
                Block::Image { .. } => {}
            }
        }
        let mut figures = Vec::new();
        if let Some(Attempt { sent, first_chunk, .. }) = self.attempt.take() {
            figures.push(duration(time - sent));
            figures.extend(
                first_chunk
                    .map(|first| format!("first chunk {}", duration(first.saturating_sub(sent)))),
            );
        }
        figures.extend(answer.usage.map(|_| tokens_and_cost(&self.usage.step)));
        self.row(Tone::Quiet, "answered", figures.join(" · "));
        match answer.finish {
            Finish::MaxTokens => {
                self.row(Tone::Warning, "cut off", "at the output limit");
            }
            Finish::Refusal => {
                self.row(Tone::Warning, "refused", "by the provider");
            }
            Finish::Stop | Finish::ToolCalls => {}
        }
    }

    fn chunks(&mut self, stream: &[StreamItem]) {
        let Some(attempt) = &mut self.attempt else { return };
        attempt.first_chunk = attempt.first_chunk.or(stream.first().map(StreamItem::time));
        attempt.partial.extend(stream.iter().flat_map(StreamItem::texts).map(String::as_str));
    }

    fn drop_attempt(&mut self) {
        if let Some(Attempt { partial, .. }) =
            self.attempt.take().filter(|attempt| !attempt.partial.is_empty())
        {
            self.row(Tone::Output, "unfinished answer", "not in the history").body = partial;
        }
    }

    fn turn_end(&mut self, TurnEnd { turn, reason }: &TurnEnd) {
        let (tone, how, why) = match reason {
            TurnEndReason::Completed => (Tone::Turn, "completed", ""),
            TurnEndReason::Aborted => (Tone::Turn, "cancelled", ""),
            TurnEndReason::MaxTokens => (Tone::Turn, "reached the output limit", ""),
            TurnEndReason::Blocked { reason } => (Tone::Failure, "stopped", reason.as_str()),
            TurnEndReason::Error { error } => (Tone::Failure, "failed", error.message.as_str()),
        };
        let UsageTotals { turn: spent, session, .. } = &self.usage;
        let total =
            (self.from_start && session != spent).then(|| format!(" · session {}", cost(session)));
        let figures = self.time.turn.take().map(|took| {
            format!("{} · {}{}", duration(took), tokens_and_cost(spent), total.unwrap_or_default())
        });
        self.row(tone, format!("turn {turn} {how}"), figures.unwrap_or_default()).body = why.into();
    }
}

impl Projection for Trajectory {
    fn apply(&mut self, whole @ SessionEvent { seq, time, event }: &SessionEvent) {
        self.usage.apply(whole);
        self.time.apply(whole);
        self.prefix.apply(whole);
        if matches!(event, Event::LlmRequest(_) | Event::LlmRetry(_) | Event::StepEnd(_)) {
            self.drop_attempt();
        }
        self.seq = *seq;
        self.from_start |= *seq == Seq::FIRST;
        self.depth = match event {
            Event::TurnStart(_) | Event::TurnEnd(_) => 0,
            Event::StepStart(_) | Event::StepEnd(_) => 1,
            Event::UserMessage(_) | Event::LlmRequest(_) | Event::AssistantMessage(_) => 2,
            Event::ToolStart(_) | Event::ToolResult(_) => 2,
            _ => self.depth,
        };
        match event {
            Event::SessionStart(start) => {
                self.row(Tone::Turn, "session", format!("in {}", start.cwd.display()));
            }
            Event::Machine(Machine { remote }) => {
                self.text(Tone::Turn, "machine", remote.as_deref().unwrap_or("this one"))
            }
            Event::EndSeed(seed) => drop(self.row(
                Tone::Turn,
                "forked",
                format!("here from session {}", seed.parent_session),
            )),
            Event::PickUp(pick_up) => {
                let after = if pick_up.crashed { "after a crash" } else { "after a shutdown" };
                self.text(Tone::Warning, "picked up", after)
            }
            Event::Name(given) => self.text(Tone::Quiet, "name", &given.name),
            Event::Arrival(arrival) => {
                let state = if arrival.home.is_some() { "is ready" } else { "is being set up" };
                self.text(Tone::Quiet, "workspace", state)
            }
            Event::Title(given) => self.text(Tone::Quiet, "title", &given.title),
            Event::Notice(notice) => self.text(Tone::Warning, "notice", &notice.text),
            Event::InboxSplice(splice) => {
                for message in &splice.inserted {
                    let when = if splice.target == Queue::NextTurn {
                        "for a new turn"
                    } else {
                        "for the next step"
                    };
                    self.row(Tone::Quiet, "queued", format!("{when}: {}", message.text()));
                }
            }
            Event::TurnStart(start) => {
                self.row(Tone::Turn, format!("turn {}", start.turn), "");
                self.depth = 1;
            }
            Event::TurnEnd(end) => self.turn_end(end),
            Event::StepStart(at) => {
                self.row(Tone::Quiet, format!("step {}", at.step), "");
                self.depth = 2;
            }
            Event::UserMessage(message) => self.input(message),
            Event::RequestHeader(HeaderChange { header }) => {
                let (RequestConfig { provider, model, .. }, count) =
                    (&header.config, header.tools.len());
                let tools = header
                    .tools
                    .iter()
                    .map(|tool| format!("{}: {}\n", tool.name, tool.description));
                self.row(Tone::Quiet, "using", format!("{provider}/{model} with {count} tools"))
                    .body = tools.collect();
            }
            Event::SystemMessage(system) => {
                let prompt = system.message.text();
                let size = bytes(prompt.len());
                self.row(Tone::Quiet, "system prompt", size).body = prompt;
            }
            Event::LlmRequest(_) => {
                if let Some(cause) = &self.prefix.broken {
                    self.row(Tone::Quiet, "cache lost", cause.to_string());
                }
                self.attempt =
                    Some(Attempt { sent: *time, first_chunk: None, partial: String::new() })
            }
            Event::LlmRetry(retry) => {
                let wait = duration(retry.delay_ms.try_into().unwrap_or(Millis::MAX));
                self.row(
                    Tone::Warning,
                    format!("retry {} in {wait}", retry.retry),
                    &retry.failure.message,
                );
            }
            Event::AssistantChunks(chunks) => self.chunks(&chunks.stream),
            Event::AssistantMessage(answer) => self.answer(answer, *time),
            Event::Snapshot(snapshot) => self.snapshot(snapshot),
            Event::ToolStart(start) => self.start_call(start, *time),
            Event::ToolResult(result) => self.finish_call(result, *time),
            Event::ApprovalAsked(asked) => {
                let request = format!("for {}: {}", asked.wanted, asked.subject);
                self.text(Tone::Quiet, format!("{} asks", asked.tool_name), &request);
            }
            Event::ApprovalDecided(decided) => {
                let rule = decided.allowance.as_ref().map(|given| format!(": {}", given.rule));
                let outcome = format!("{}{}", decided.outcome, rule.unwrap_or_default());
                self.row(Tone::Quiet, "approval", outcome);
            }
            Event::QuestionAsked(asked) => {
                for question in &asked.questions {
                    self.text(Tone::Quiet, "question", &question.question);
                }
            }
            Event::Preset(preset) => self.text(Tone::Quiet, "preset", &preset.name),
            Event::StepEnd(_) | Event::ToolIntent(_) | Event::ModelSelection(_) => {}
            other if self.context_rows(other) => {}
            other if self.subagent_rows(other) => {}
            other if self.script_rows(other) || self.scoring_rows(other) => {}
            other if self.compaction(other) || self.autonomy(other) => {}
            other => drop(self.row(Tone::Quiet, other.kind(), other.payload().unwrap_or_default())),
        }
    }
}

/// Content as text, with a note for each image.
fn describe(content: &[Block]) -> String {
    let parts = content.iter().filter_map(|block| match block {
        Block::Text { text } => Some(text.clone()),
        Block::Image { attachment } => {
            Some(format!("[image, {}×{}]", attachment.width, attachment.height))
        }
        _ => None,
    });
    parts.collect::<Vec<_>>().join("\n")
}
