//! Which events of a trajectory pass a filter.

use std::cell::{Cell, RefCell};

use anyhow::Result;
use dsh_actors::seams::StoredSession;
use dsh_events::{Event, Member, Seq, SessionEvent, SessionId};
use dsh_projections::{Projection, Query, Trajectory, is_failure, message_text};
use serde::Serialize;
use serde_json::Value;
use ts_rs::TS;

use super::{
    reading::each_of,
    rows::{EventSource, payload_text},
};

pub struct Filter {
    /// Without it, events of every source pass.
    pub sources: Option<Vec<EventSource>>,
    pub query: Option<Query>,
    pub only_failures: bool,
}

#[derive(Serialize, TS)]
pub struct EventIndex {
    seqs: Vec<Seq>,
    /// The first event that was not looked at.
    next: Seq,
}

/// Filters the session's own events from `from` on. A filter by source alone parses hardly any.
pub fn index(session: &dyn StoredSession, from: Seq, filter: &Filter) -> Result<EventIndex> {
    let (from, next) = (from.max(session.start()), session.end()?);
    let is_shown = |source| filter.sources.as_ref().is_none_or(|all| all.contains(&source));
    let (seqs, seq) = (RefCell::new(Vec::new()), Cell::new(from));
    // A scan asks this of every event, in order.
    let needs_parsing = |kind: &str| match (seq.replace(seq.get() + 1), EventSource::of_kind(kind))
    {
        (_, Some(source)) if !is_shown(source) => false,
        (seq, Some(_)) if filter.query.is_none() && !filter.only_failures => {
            seqs.borrow_mut().push(seq);
            false
        }
        _ => true,
    };
    each_of(session, from..next, &needs_parsing, |whole| {
        if is_shown(EventSource::of(&whole.event))
            && (!filter.only_failures || is_failure(&whole.event))
            && filter.query.as_ref().is_none_or(|query| excerpt(query, &whole).is_some())
        {
            seqs.borrow_mut().push(whole.seq);
        }
    })?;
    Ok(EventIndex { seqs: seqs.into_inner(), next })
}

/// Another session of the tree, and how many of its events pass.
#[derive(Serialize, TS)]
pub struct RelativeMatches {
    session: SessionId,
    count: usize,
}

/// A subagent that was cut off before its first event, or is damaged, is left out.
pub fn in_relatives(session: &dyn StoredSession, filter: &Filter) -> Result<Vec<RelativeMatches>> {
    session.end()?;
    let all =
        Member::through(session.last_member()?).filter_map(|member| session.relative(member).ok());
    let found = all.filter(|other| other.id() != session.id()).filter_map(|other| {
        let count = index(&*other.0, Seq::FIRST, filter).ok()?.seqs.len();
        (count > 0).then(|| RelativeMatches { session: other.id().clone(), count })
    });
    Ok(found.collect())
}

/// The text around the match. What the event's row says is searched first, and then all its values.
pub fn excerpt(query: &Query, whole @ SessionEvent { event, .. }: &SessionEvent) -> Option<String> {
    let text = match (event, event.shown_message()) {
        (Event::ToolResult(result), _) => {
            [&message_text(&result.message), result.meta.diff.as_deref().unwrap_or_default()]
                .join("\n")
        }
        (_, Some(message)) => message_text(message),
        (Event::SystemMessage(system), _) => system.message.text(),
        (Event::AssistantChunks(_), _) => payload_text(event),
        (Event::ToolStart(start), _) => {
            let arguments = start.arguments.parse().map(|parsed| values(&parsed));
            format!("{} {}", start.name, arguments.as_ref().unwrap_or(&start.arguments))
        }
        _ => {
            let rows = Trajectory::fold([whole]).take_rows().into_iter();
            let said: Vec<_> = rows.flat_map(|row| [row.label, row.detail, row.body]).collect();
            format!("{} {}", said.join(" "), values(&serde_json::to_value(event).ok()?))
        }
    };
    query.excerpt(&format!("{text} {}", event.kind()))
}

/// Joins the values in it, without the names and marks of JSON, and with strings unescaped.
fn values(value: &Value) -> String {
    let parts: Vec<_> = match value {
        Value::String(text) => return text.clone(),
        Value::Number(number) => return number.to_string(),
        Value::Array(all) => all.iter().map(values).collect(),
        Value::Object(all) => all.values().map(values).collect(),
        Value::Null | Value::Bool(_) => Vec::new(),
    };
    parts.join(" ")
}
