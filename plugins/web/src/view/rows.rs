//! The trajectory as a list with one row for each event.

use std::borrow::Cow;

use anyhow::Result;
use dsh_actors::seams::StoredSession;
use dsh_events::{Event, Member, Millis, Seq, SessionEvent, Source, StreamItem};
use dsh_projections::{Projection, Query, Tone, Trajectory, TrajectoryRow, glimpse, is_failure};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use ts_rs::TS;

use super::{
    LaneFold,
    filter::excerpt,
    reading::{each, step_start},
};

const SUMMARY_CHARS: usize = 240;
/// How far back a row looks for the start of its step.
pub const STEP_REACH: u64 = 4096;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, TS)]
#[serde(rename_all = "lowercase")]
pub enum EventSource {
    User,
    Model,
    Tool,
    Context,
    Approval,
    Files,
    Subagent,
    Session,
    Step,
    Stream,
}

impl EventSource {
    /// Returns `None` if the kind alone does not tell the source.
    pub fn of_kind(kind: &str) -> Option<Self> {
        Some(match kind.split_once('/').unwrap_or_default() {
            ("user", _) => return None,
            ("assistant", "chunk") => Self::Stream,
            ("step" | "agent", _) | ("llm", "request") | ("tool", "intent") => Self::Step,
            ("budget", "charge") => Self::Step,
            ("command", _) => Self::User,
            ("assistant" | "llm", _) => Self::Model,
            ("tool" | "script" | "job" | "todo", _) => Self::Tool,
            ("context" | "system" | "request" | "compaction", _) => Self::Context,
            ("approval" | "question", _) => Self::Approval,
            ("workspace", "snapshot") => Self::Files,
            ("subagent" | "workflow", _) => Self::Subagent,
            _ => Self::Session,
        })
    }

    pub fn of(event: &Event) -> Self {
        Self::of_kind(event.kind()).unwrap_or(match event {
            Event::UserMessage(message) if message.source == Source::User => Self::User,
            _ => Self::Context,
        })
    }
}

pub fn payload_text(event: &Event) -> String {
    match event {
        Event::AssistantChunks(chunks) => {
            chunks.stream.iter().flat_map(StreamItem::texts).map(String::as_str).collect()
        }
        _ => serde_json::to_string(event).unwrap_or_default(),
    }
}

#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct EventRow {
    seq: Seq,
    time: Millis,
    kind: String,
    source: EventSource,
    tone: Tone,
    label: String,
    /// What the event says, on one line.
    summary: String,
    turn: Option<u32>,
    step: Option<u32>,
    /// How long the request, call or wait took that this event ends.
    duration_ms: Option<Millis>,
    /// The subagent that it is about.
    member: Option<Member>,
}

/// The folds that a row is made from. They can start at any step.
#[derive(Default)]
pub struct Narrator {
    trajectory: Trajectory,
    pub lane: LaneFold,
    turn: Option<u32>,
    step: Option<u32>,
}

impl Narrator {
    /// Takes the event in, and gives all that the trajectory says of it.
    pub fn tell(&mut self, event: &SessionEvent) -> Vec<TrajectoryRow> {
        match &event.event {
            Event::TurnStart(at) => (self.turn, self.step) = (Some(at.turn), None),
            Event::StepStart(at) => (self.turn, self.step) = (Some(at.turn), Some(at.step)),
            Event::TurnEnd(_) => self.step = None,
            _ => {}
        }
        self.lane.apply(event);
        self.trajectory.apply(event);
        let mut rows = self.trajectory.take_rows();
        rows.retain(|row| row.seq == event.seq);
        rows
    }

    /// Makes the row of the event that it has just `told` of.
    pub fn row(
        &self,
        SessionEvent { seq, time, event }: &SessionEvent,
        told: &[TrajectoryRow],
    ) -> EventRow {
        let (tone, label, mut summary) = match told.iter().rfind(|row| row.tone != Tone::Quiet) {
            Some(row) if matches!(row.tone, Tone::Output | Tone::Diff) && is_result(event) => {
                (row.tone, row.label.as_str(), Cow::from(&row.body))
            }
            loud => match loud.or(told.first()).filter(|row| row.label != event.kind()) {
                Some(row) => (row.tone, row.label.as_str(), words(row).into()),
                None => {
                    let (label, summary) = bookkeeping(event);
                    (Tone::Quiet, label, summary.into())
                }
            },
        };
        if let (Event::AssistantMessage(answer), Tone::Quiet) = (event, tone) {
            let calls: Vec<_> = answer.message.calls().map(|call| call.name.as_str()).collect();
            summary = format!("{} · {summary}", calls.join(", ")).into();
        }
        let (tone, label) = match event {
            Event::ToolResult(result) if !result.message.is_error && is_failure(event) => {
                summary = format!("exit {} · {summary}", result.meta.exit_code.unwrap_or(0)).into();
                (Tone::Failure, format!("{} failed", label.trim_end_matches(" done")))
            }
            _ => (tone, label.into()),
        };
        EventRow {
            seq: *seq,
            time: *time,
            kind: event.kind().into(),
            source: EventSource::of(event),
            tone,
            label,
            summary: glimpse(&summary, SUMMARY_CHARS),
            turn: self.turn,
            step: self.step,
            duration_ms: self.lane.ended_after,
            member: match event {
                Event::SubagentStarted(it) => Some(it.member),
                Event::SubagentResumed(it) => Some(it.member),
                Event::SubagentSettled(it) => Some(it.member),
                _ => None,
            },
        }
    }
}

/// A label and a summary for an event that the trajectory has no words for.
fn bookkeeping(event: &Event) -> (&str, String) {
    match event {
        Event::ModelSelection(model) => {
            let effort = model.reasoning_effort.iter().map(|effort| format!(" · {effort}"));
            ("model chosen", format!("{model}{}", effort.collect::<String>()))
        }
        Event::Snapshot(snapshot) if snapshot.parent.is_none() => {
            ("snapshot", "the files as they were found".into())
        }
        Event::Snapshot(_) => ("snapshot", "no file has changed".into()),
        Event::AssistantChunks(_) => ("streamed", payload_text(event)),
        Event::CommandDone(_) => ("command done", String::new()),
        Event::Permission(_) => ("permission", fields(event)),
        Event::BudgetLimits(_) => ("limits", fields(event)),
        _ => (event.kind(), fields(event)),
    }
}

fn fields(event: &Event) -> String {
    let Ok(Value::Object(fields)) = serde_json::to_value(event) else { return payload_text(event) };
    let fields = fields.iter().map(|(name, value)| match value {
        Value::String(text) => format!("{name} {text}"),
        other => format!("{name} {other}"),
    });
    fields.collect::<Vec<_>>().join(" · ")
}

fn is_result(event: &Event) -> bool {
    matches!(event, Event::ToolResult(_))
}

fn words(row: &TrajectoryRow) -> String {
    let body = &row.body[..row.body.floor_char_boundary(4 * SUMMARY_CHARS)];
    let gap = if row.detail.is_empty() || body.is_empty() { "" } else { " · " };
    format!("{}{gap}{body}", row.detail)
}

/// Gives the rows of these events in order, and leaves out any event that does not exist.
pub fn rows(
    session: &dyn StoredSession,
    mut seqs: Vec<Seq>,
    query: Option<&Query>,
) -> Result<Vec<EventRow>> {
    let end = session.end()?;
    seqs.retain(|seq| *seq < end);
    seqs.sort_unstable();
    let mut rows = Vec::new();
    // Reading on to a near event is cheaper than finding its step.
    for run in seqs.chunk_by(|&earlier, &later| later - earlier <= 64) {
        let (first, last, mut narrator) = (run[0], run[run.len() - 1], Narrator::default());
        let from = step_start(session, first, first.saturating_sub(STEP_REACH))?;
        each(session, from..last + 1, |event| {
            let told = narrator.tell(&event);
            if run.binary_search(&event.seq).is_ok() {
                let row = narrator.row(&event, &told);
                let found = query.and_then(|query| excerpt(query, &event));
                rows.push(EventRow { summary: found.unwrap_or(row.summary), ..row });
            }
        })?;
    }
    Ok(rows)
}
