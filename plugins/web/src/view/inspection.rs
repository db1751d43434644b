//! All that is known of one event, from the events of its step.

use anyhow::{Context, Result};
use dsh_actors::seams::{FileDiff, StoredSession};
use dsh_events::{Attachment, CallId, Event, Millis, Occasion, Seq, SessionEvent, Usage};
use dsh_projections::{Chat, ItemBody, Projection, Tone, ToolCard, TrajectoryRow};
use serde::Serialize;
use ts_rs::TS;

use super::{
    reading::{STARTS, each, each_of, step_start},
    rows::{EventRow, Narrator, STEP_REACH},
    timeline::{Span, SpanKind},
};

const MOST_DIFFS: usize = 100;

#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Inspection {
    row: EventRow,
    /// Its payload, as it is stored.
    #[ts(type = "unknown")]
    data: Event,
    /// The event in words, with nothing cut.
    sections: Vec<Section>,
    images: Vec<Attachment>,
    /// The call that it is part of.
    call: Option<CallView>,
    /// What that call changed, or what this snapshot found.
    diffs: Vec<FileDiff>,
    /// More files changed than have a diff here.
    has_more_diffs: bool,
    /// The times of the call or the request that the event is part of.
    timing: Option<Timing>,
    usage: Option<Usage>,
}

#[derive(Serialize, TS)]
struct Section {
    label: String,
    detail: String,
    tone: Tone,
    body: String,
}

#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
struct CallView {
    card: ToolCard,
    start_seq: Option<Seq>,
    result_seq: Option<Seq>,
}

#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
struct Timing {
    start: Millis,
    first_chunk: Option<Millis>,
    end: Option<Millis>,
}

pub fn inspect(session: &dyn StoredSession, seq: Seq) -> Result<Inspection> {
    let step = step_around(session, seq)?;
    let missing = || format!("session {} has no event {seq}", session.id());
    let (mut narrator, mut shown) = (Narrator::default(), None);
    for event in &step {
        let told = narrator.tell(event);
        if event.seq == seq {
            shown = Some((narrator.row(event, &told), told, &event.event));
        }
    }
    let (row, told, event) = shown.with_context(missing)?;
    let call_id = call_of(event, &step);
    let call = call_id.and_then(|id| call_view(id, &step));

    let mut diffs = Vec::new();
    for other in &step {
        let Event::Snapshot(snapshot) = &other.event else { continue };
        let follows_call = matches!(&snapshot.occasion, Occasion::AfterCall { call_id: id } if Some(id) == call_id);
        if other.seq == seq || follows_call {
            // A session that was imported without its files has no diffs, and the rest still counts.
            diffs.extend(session.diffs(snapshot, MOST_DIFFS + 1).unwrap_or_default());
        }
    }
    let has_more_diffs = diffs.len() > MOST_DIFFS;
    diffs.truncate(MOST_DIFFS);

    let is_request = matches!(
        event,
        Event::LlmRequest(_)
            | Event::LlmRetry(_)
            | Event::AssistantChunks(_)
            | Event::AssistantMessage(_)
    );
    let is_its = |span: &&Span| match &call {
        Some(call) => call.start_seq == Some(span.seq),
        None => is_request && span.kind == SpanKind::Model && span.seq <= seq,
    };
    let timing = narrator.lane.spans.iter().rfind(is_its).map(|span| Timing {
        start: span.start,
        first_chunk: span.first_chunk,
        end: (!span.open).then_some(span.end),
    });
    let usage = match event {
        Event::AssistantMessage(answer) => answer.usage,
        Event::Summary(summary) => summary.usage,
        Event::SubagentSettled(settled) => Some(settled.usage),
        _ => None,
    };
    let section =
        |TrajectoryRow { label, detail, tone, body, .. }| Section { label, detail, tone, body };
    let asked_for = event.shown_message().into_iter().flat_map(|message| message.calls());
    let asked_for = asked_for.map(|call| Section {
        label: call.name.clone(),
        detail: String::new(),
        tone: Tone::Call,
        body: call.arguments.clone(),
    });
    Ok(Inspection {
        row,
        data: event.clone(),
        sections: told.into_iter().map(section).chain(asked_for).collect(),
        images: event.shown_message().into_iter().flat_map(|it| it.images()).cloned().collect(),
        call,
        diffs,
        has_more_diffs,
        timing,
        usage,
    })
}

/// Reads the events of the step that `seq` is in, within which call ids are unique.
pub fn step_around(session: &dyn StoredSession, seq: Seq) -> Result<Vec<SessionEvent>> {
    let (mut events, end) = (Vec::new(), session.end()?);
    if seq < end {
        let from = step_start(session, seq, seq.saturating_sub(STEP_REACH))?;
        let mut stop = end.min(seq + STEP_REACH);
        let is_start = |kind: &str| STARTS.contains(&kind);
        each_of(session, seq + 1..stop, &is_start, |next| stop = stop.min(next.seq))?;
        each(session, from..stop, |event| events.push(event))?;
    }
    Ok(events)
}

fn call_of<'a>(event: &'a Event, step: &'a [SessionEvent]) -> Option<&'a CallId> {
    match event {
        Event::ToolStart(it) => Some(&it.call_id),
        Event::ToolIntent(it) => Some(&it.call_id),
        Event::InnerCall(it) => Some(&it.call.id),
        Event::ToolResult(it) => it.message.tool_call_id.as_ref(),
        Event::QuestionAsked(it) => Some(&it.call_id),
        Event::ApprovalAsked(it) => Some(&it.call_id),
        Event::ApprovalDecided(decided) => step.iter().find_map(|other| match &other.event {
            Event::ApprovalAsked(asked) if asked.id == decided.id => Some(&asked.call_id),
            _ => None,
        }),
        _ => None,
    }
}

fn call_view(id: &CallId, step: &[SessionEvent]) -> Option<CallView> {
    let card = Chat::fold(step).take_items().into_iter().find_map(|item| match item.body {
        ItemBody::Tool(card) if card.call_id == *id => Some(*card),
        _ => None,
    })?;
    let last = |kind: &str| {
        let is_it =
            |it: &&SessionEvent| it.event.kind() == kind && call_of(&it.event, step) == Some(id);
        step.iter().rfind(is_it).map(|event| event.seq)
    };
    Some(CallView { card, start_seq: last("tool/call"), result_seq: last("tool/result") })
}
