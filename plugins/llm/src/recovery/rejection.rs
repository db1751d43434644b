//! A rejected request is never sent again as it was: one stored item would fail every later turn.

use anyhow::Result;
use dsh_actors::Session;
use dsh_events::{Event, Failure, Message, MessagePart, Omission, Role, Seq, Source};
use dsh_projections::Entry;

use crate::failure::{ABOUT_REASONING, TOO_LARGE};

const ABOUT_IMAGES: [&str; 4] = ["image", " vision", "multimodal", "maximum size"];

/// The latest answer and all after it: what the server had not yet accepted.
fn newest(history: &[Entry]) -> &[Entry] {
    &history[history.iter().rposition(|entry| entry.message.role == Role::Assistant).unwrap_or(0)..]
}

fn has(message: &Message, part: MessagePart) -> bool {
    match part {
        MessagePart::Images => message.images().next().is_some(),
        _ => matches!(message.source, Source::Model { replay_state: Some(_), .. }),
    }
}

/// Leaves out the reasoning or the images, if the server blames them: first the newest, and at the
/// next rejection the rest. A request that is too large loses the older half of its images instead.
/// Any text that a person or a tool wrote is the user's to leave out.
pub fn leave_out_the_cause(session: &Session, failure: &Failure) -> Result<bool> {
    let said = failure.message.to_lowercase();
    let blames = |fragments: &[&str]| fragments.iter().any(|fragment| said.contains(fragment));
    let is_too_large = failure.status == Some(TOO_LARGE);
    let (part, name) = match (blames(&ABOUT_REASONING), blames(&ABOUT_IMAGES)) {
        _ if is_too_large => (MessagePart::Images, "a request with so many images"),
        (true, _) => (MessagePart::Reasoning, "stored reasoning"),
        (_, true) => (MessagePart::Images, "images"),
        _ => return Ok(false),
    };
    let holders = |entries: &[Entry]| -> Vec<Seq> {
        entries.iter().filter(|entry| has(&entry.message, part)).map(|entry| entry.seq).collect()
    };
    let events = session.read(|state| match holders(newest(&state.history)) {
        _ if is_too_large => {
            let mut all = holders(&state.history);
            all.truncate((all.len() / 2).max(1));
            all
        }
        none if none.is_empty() => holders(&state.history),
        some => some,
    });
    if events.is_empty() {
        return Ok(false);
    }
    session.notify(format!(
        "the server refused {name}; going on without that part of events {events:?}"
    ))?;
    session.append(Event::Omission(Omission { events, part }))?;
    Ok(true)
}

pub fn with_advice(session: &Session, failure: Failure) -> Failure {
    let events = |entries: &[Entry]| entries.iter().map(|entry| entry.seq).collect::<Vec<_>>();
    let suspects = session.read(|state| {
        // Before any answer, the settings are the likelier cause.
        let newest = newest(&state.history);
        newest.first().filter(|first| first.message.role == Role::Assistant).map(|_| events(newest))
    });
    let message = match suspects {
        None => format!("{failure}; check the model's name and the provider's settings"),
        Some(events) => format!(
            "{failure}; if a stored item is the cause (the newest are events {events:?}), leave it out \
             with \"dsh omit {} --event N\", then resume",
            session.id()
        ),
    };
    Failure { message, ..failure }
}
