//! `session_event_read`.

use dsh_actors::{
    seams::Journal,
    tool::{Invocation, Outcome, Output, Tool, ToolError},
};
use dsh_events::{Block, Effects, Seq, SessionEvent};
use dsh_projections::{glimpse, message_text, speaker};
use schemars::JsonSchema;
use serde::Deserialize;

const MOST_PAGE_BYTES: u64 = 16_000;
const LEAST_PAGE_BYTES: u64 = 500;
const MOST_NEIGHBOURS: usize = 20;
const NEIGHBOUR_CHARS: usize = 160;

/// How far to look for neighbours. A long answer is many events, of which one is a message.
const NEARBY_EVENTS: u64 = 2000;

pub struct EventRead(pub Journal);

/// Read one journal event in full, by the number that a summary or session_search gives.
#[derive(Deserialize, JsonSchema)]
pub struct Args {
    seq: Seq,
    /// Default: this one
    session_id: Option<String>,
    /// Also list this many messages before it
    before: Option<usize>,
    after: Option<usize>,
    /// Byte to start at
    offset: Option<usize>,
}

impl Tool for EventRead {
    type Args = Args;
    const NAME: &str = "session_event_read";
    const EFFECTS: Effects = Effects::ReadOnly;

    async fn run(&self, args: Args, call: &Invocation) -> Outcome {
        let (session, seq) = (&call.session, args.seq);
        let named = args.session_id.filter(|id| !id.is_empty());
        let id = named.map_or_else(|| session.id().clone(), Into::into);
        let [before, after] =
            [args.before, args.after].map(|n| n.unwrap_or(0).min(MOST_NEIGHBOURS));
        let reach = |count| if count > 0 { NEARBY_EVENTS } else { 0 };
        let range = seq.saturating_sub(reach(before))..seq.saturating_add(1 + reach(after));
        let events = self.0.read(session.clone(), id.clone(), range).await?;
        let Some(place) = events.iter().position(|event| event.seq == seq) else {
            return Err(ToolError::invalid_arguments(format!("session {id} has no event {seq}")));
        };
        // A page that had to be pruned at once would hide what it was read for.
        let window = session.read(|state| state.preamble.header().config.context_window);
        let page = window.map_or(MOST_PAGE_BYTES, |tokens| tokens / 4);
        let page = page.clamp(LEAST_PAGE_BYTES, MOST_PAGE_BYTES) as usize;

        let mut lines: Vec<_> =
            events[..place].iter().rev().filter_map(neighbour).take(before).collect();
        lines.reverse();
        let offset = args.offset.unwrap_or(0);
        lines.push(show(&events[place], offset, page)?);
        lines.extend(events[place + 1..].iter().filter_map(neighbour).take(after));
        let mut output = Output::text(lines.join("\n"));
        let message = events[place].event.shown_message().filter(|_| offset == 0);
        let blocks = message.into_iter().flat_map(|message| &message.content);
        output.content.extend(blocks.filter(|block| matches!(block, Block::Image { .. })).cloned());
        Ok(output)
    }
}

fn neighbour(SessionEvent { seq, event, .. }: &SessionEvent) -> Option<String> {
    let message = event.shown_message()?;
    let about = glimpse(&message_text(message), NEIGHBOUR_CHARS);
    Some(format!("(event {seq}, {}: {about})", speaker(message)))
}

fn show(
    SessionEvent { seq, event, .. }: &SessionEvent,
    offset: usize,
    page: usize,
) -> Result<String, ToolError> {
    let (what, text) = match event.shown_message() {
        Some(message) => (speaker(message), message_text(message)),
        None => (event.kind().into(), serde_json::to_string(event).unwrap_or_default()),
    };
    let size = text.len();
    if offset > size {
        return Err(ToolError::invalid_arguments(format!("event {seq} has only {size} bytes")));
    }
    let (start, end) = (text.floor_char_boundary(offset), text.floor_char_boundary(offset + page));
    let rest = if end < size {
        format!("\n[{size} bytes in all; go on with offset={end}]")
    } else {
        String::new()
    };
    Ok(format!("[event {seq}, {what}]\n{}{rest}", &text[start..end]))
}
