//! Where a tree's time went: a lane for each session, with a span for each request, call and wait.

use std::collections::HashMap;

use anyhow::Result;
use dsh_actors::{now, seams::StoredSession};
use dsh_events::{
    ApprovalId, CallId, Event, Member, Millis, Seq, SessionEvent, SessionId, StreamItem, ToolCode,
};
use dsh_projections::{Projection, is_failure};
use serde::Serialize;
use ts_rs::TS;

use super::Surveys;

#[derive(Serialize, TS)]
pub struct Timeline {
    /// The start and the end are those of the whole run, whatever the window.
    start: Millis,
    end: Millis,
    lanes: Vec<Lane>,
}

#[derive(Serialize, TS)]
struct Lane {
    session: SessionId,
    member: Member,
    parent: Option<Member>,
    label: String,
    spans: Vec<Span>,
}

#[derive(Clone, Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Span {
    pub kind: SpanKind,
    /// The event that began it.
    pub seq: Seq,
    pub start: Millis,
    pub end: Millis,
    pub first_chunk: Option<Millis>,
    label: String,
    failed: bool,
    /// Nothing has ended it yet.
    pub open: bool,
    /// How many were merged into it.
    count: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, TS)]
#[serde(rename_all = "lowercase")]
pub enum SpanKind {
    Model,
    Tool,
    /// The session waits for the user.
    Wait,
    Compaction,
}

/// Folds a session's events into spans. It can start at any step.
#[derive(Default)]
pub struct LaneFold {
    /// The spans are in the order in which they began.
    pub spans: Vec<Span>,
    /// The place of each open span. A request and a compaction have no call.
    open: HashMap<(SpanKind, Option<CallId>), usize>,
    approvals: HashMap<ApprovalId, CallId>,
    /// How long the span took that the latest event ended.
    pub ended_after: Option<Millis>,
    parent: Option<Member>,
    label: String,
    first: Option<Millis>,
    latest: (Seq, Millis),
}

impl LaneFold {
    fn begin(&mut self, kind: SpanKind, call: Option<&CallId>, label: String) {
        self.cut_off(kind, call);
        let (seq, time) = self.latest;
        self.open.insert((kind, call.cloned()), self.spans.len());
        self.spans.push(Span {
            kind,
            seq,
            start: time,
            end: time,
            first_chunk: None,
            label,
            failed: false,
            open: true,
            count: 1,
        });
    }

    /// Ends a span at its last sign of life, so that the time after a crash is not put down to it.
    fn cut_off(&mut self, kind: SpanKind, call: Option<&CallId>) -> Option<&mut Span> {
        let span = &mut self.spans[self.open.remove(&(kind, call.cloned()))?];
        (span.open, span.failed) = (false, true);
        Some(span)
    }

    fn end(&mut self, kind: SpanKind, call: Option<&CallId>, failed: bool) {
        let (_, time) = self.latest;
        let Some(span) = self.cut_off(kind, call) else { return };
        (span.end, span.failed) = (time.max(span.start), failed);
        self.ended_after = Some(span.end - span.start);
    }

    /// The spans that reach into the window. Neighbours within one `grain` of time become one.
    fn within(&self, from: Millis, to: Millis, most: usize, open_end: Millis) -> Vec<Span> {
        let end = |span: &Span| if span.open { open_end.max(span.start) } else { span.end };
        let visible = || self.spans.iter().filter(|span| span.start <= to && end(span) >= from);
        let is_crowded = visible().count() > most;
        let grain = to.saturating_sub(from).max(0) / most as Millis + 1;
        let (mut spans, mut slots) = (Vec::<Span>::new(), HashMap::new());
        for span in visible() {
            let is_narrow = is_crowded && !span.open && span.end - span.start < grain;
            let place = match is_narrow {
                true => *slots.entry((span.kind, span.start / grain)).or_insert(spans.len()),
                false => spans.len(),
            };
            let Some(merged) = spans.get_mut(place) else {
                spans.push(Span { end: end(span), ..span.clone() });
                continue;
            };
            (merged.end, merged.first_chunk) = (merged.end.max(span.end), None);
            (merged.count, merged.failed) = (merged.count + 1, merged.failed || span.failed);
        }
        spans
    }
}

impl Projection for LaneFold {
    fn apply(&mut self, SessionEvent { seq, time, event }: &SessionEvent) {
        use SpanKind::*;
        (self.latest, self.ended_after) = ((*seq, *time), None);
        self.first.get_or_insert(*time);
        match event {
            Event::Branch(branch) => self.parent = Some(branch.parent),
            Event::SubagentDescriptor(made) => self.label = made.label.clone(),
            Event::LlmRequest(at) => {
                self.begin(Model, None, format!("turn {} step {}", at.turn, at.step))
            }
            Event::AssistantChunks(chunks) => {
                if let Some(&place) = self.open.get(&(Model, None)) {
                    let (span, first) = (&mut self.spans[place], chunks.stream.first());
                    span.first_chunk = span.first_chunk.or(first.map(StreamItem::time));
                    span.end = span.end.max(*time);
                }
            }
            Event::AssistantMessage(_) => self.end(Model, None, false),
            Event::LlmRetry(_) | Event::StepEnd(_) => self.end(Model, None, true),
            Event::ToolStart(start) => self.begin(Tool, Some(&start.call_id), start.name.clone()),
            Event::ToolResult(result) => {
                let call = result.message.tool_call_id.as_ref();
                if result.failed_with(ToolCode::TOOL_OUTCOME_UNKNOWN) {
                    self.cut_off(Tool, call);
                }
                self.end(Wait, call, result.message.is_error);
                self.end(Tool, call, is_failure(event));
            }
            Event::ApprovalAsked(asked) => {
                self.approvals.insert(asked.id.clone(), asked.call_id.clone());
                self.begin(Wait, Some(&asked.call_id), asked.tool_name.clone());
            }
            Event::ApprovalDecided(decided) => {
                let call = self.approvals.remove(&decided.id);
                self.end(Wait, call.as_ref(), !decided.outcome.allows());
            }
            Event::QuestionAsked(asked) => {
                self.begin(Wait, Some(&asked.call_id), "question".into())
            }
            Event::CompactionStart(_) => self.begin(Compaction, None, "compaction".into()),
            Event::CompactionEnd(_) => self.end(Compaction, None, false),
            _ => {}
        }
    }
}

pub fn timeline(
    root: &dyn StoredSession,
    surveys: &Surveys<LaneFold>,
    from: Option<Millis>,
    to: Option<Millis>,
    most: usize,
) -> Result<Timeline> {
    root.end()?;
    // A subagent that was cut off before its first event, or is damaged, has no lane.
    let children = Member::subagents_through(root.last_member()?)
        .filter_map(|member| root.relative(member).ok());
    let children: Vec<_> = children.collect();
    let members = || [root].into_iter().chain(children.iter().map(|child| &*child.0));
    let (is_held, mut start, mut end) = (root.is_held(), Millis::MAX, 0);
    for session in members() {
        let extent = surveys.look(session, |lane| {
            let is_going = is_held && !lane.open.is_empty();
            start = start.min(lane.first.unwrap_or(start));
            end = end.max(if is_going { now() } else { lane.latest.1 });
        });
        extent.or_else(|error| if session.id().is_root() { Err(error) } else { Ok(()) })?;
    }
    let (from, to) = (from.unwrap_or(start), to.unwrap_or(end));
    let lane = |session: &dyn StoredSession| {
        let lane = surveys.look(session, |lane| Lane {
            session: session.id().clone(),
            member: session.id().split().1,
            parent: lane.parent,
            label: lane.label.clone(),
            spans: lane.within(from, to, most, if is_held { end } else { lane.latest.1 }),
        });
        lane.ok()
    };
    Ok(Timeline { start: start.min(end), end, lanes: members().filter_map(lane).collect() })
}
