//! The message that stands for what was replaced, with or without a model's help.

use std::sync::Arc;

use dsh_events::{Message, Seq, Source};
use dsh_projections::{SessionState, abridged, glimpse, message_text, speaker, start_and_end};

use crate::{
    plan::{Cut, after_summary},
    window::bytes,
};

const INDEX_LINE_CHARS: usize = 120;

/// A text that is longer than it was asked to be loses its middle, so that compacting always makes room.
pub fn message(text: &str, through: Seq, cut: &Cut) -> Arc<Message> {
    let text = start_and_end(text.trim(), bytes(cut.summary_tokens), "\n[…]\n");
    let text = format!(
        "Summary of this session up to event {through}, including how far the messages above have \
         been dealt with. session_event_read(seq) and session_search reach every detail.\n\n{text}"
    );
    Arc::new(Message::plugin("compaction", text))
}

/// Writes the last resort, which is the earlier summary and then a line for each of the newest
/// events that fit.
pub fn index(state: &SessionState, cut: &Cut) -> String {
    let (history, fresh) = (&state.history, after_summary(state));
    let earlier = history[..fresh].last().map(|entry| {
        let text = entry.message.text();
        let body = text.split_once("\n\n").map_or(&*text, |(_, body)| body);
        format!("{}\n\n", abridged(body, bytes(cut.summary_tokens) / 2, entry.seq))
    });
    let lead = earlier.unwrap_or_default() + "No summary could be written. The last events were:\n";
    let end = history.place_of(cut.through).map_or(0, |last| last + 1);
    let mut room = bytes(cut.summary_tokens).saturating_sub(lead.len());
    let mut lines = Vec::new();
    for (_, entry) in
        history[..end].iter().enumerate().rev().filter(|(place, _)| place + 1 != fresh)
    {
        if matches!(entry.message.source, Source::Context { .. }) || cut.kept.contains(&entry.seq) {
            continue;
        }
        let about = glimpse(&message_text(&entry.message), INDEX_LINE_CHARS);
        let line = format!("(event {}) {}: {about}\n", entry.seq, speaker(&entry.message));
        let Some(left) = room.checked_sub(line.len()) else { break };
        room = left;
        lines.push(line);
    }
    lines.into_iter().rev().fold(lead, |text, line| text + &line)
}
