//! The chat, a page at a time from its end.

use anyhow::Result;
use dsh_actors::seams::StoredSession;
use dsh_events::Seq;
use dsh_projections::{Chat, ChatItem, Projection};
use serde::Serialize;
use ts_rs::TS;

use super::reading::{Cursor, each, turn_start};

/// About how many events the latest page holds. It is small, as opening a session waits for it.
const FIRST_PAGE: u64 = 96;
const OLDER_PAGE: u64 = 384;
/// A page grows until it has this many items, since a streamed answer is hundreds of events.
const FEWEST_ITEMS: usize = 12;
/// How many steps a page and a watch go back to take in the start of a turn.
const PAGE_STEPS: u32 = 30;
const WATCH_STEPS: u32 = 500;

#[derive(Serialize, TS)]
pub struct ChatPage {
    items: Vec<ChatItem>,
    /// What to ask for the page before this one, if there is one.
    older: Option<Seq>,
    /// Where this page ends.
    cursor: Cursor,
}

/// A subagent's chat leaves out what it inherited.
pub fn chat_page(session: &dyn StoredSession, before: Option<Seq>) -> Result<ChatPage> {
    let (start, end) = (session.start(), session.end()?);
    let end = before.map_or(end, |before| before.min(end));
    let (mut reach, mut from) = (before.map_or(FIRST_PAGE, |_| OLDER_PAGE), end);
    let (mut items, mut cursor) = (Vec::new(), None);
    while from > start && items.len() < FEWEST_ITEMS {
        let (stop, mut chat, mut last) = (from, Chat::default(), Cursor::default());
        from = turn_start(session, stop.saturating_sub(reach).max(start), PAGE_STEPS)?;
        each(session, from..stop, |event| {
            chat.apply(&event);
            last = Cursor::after(&event);
        })?;
        items.splice(..0, chat.take_items());
        cursor.get_or_insert(last);
        reach = reach.saturating_mul(2);
    }
    Ok(ChatPage {
        items,
        older: (from > start).then_some(from),
        cursor: cursor.unwrap_or_default(),
    })
}

/// The fold as it was at the cursor, with no update pending. `None` if the cursor is not this journal's.
pub fn chat_at(session: &dyn StoredSession, cursor: Cursor) -> Result<Option<Chat>> {
    let mut chat = Chat::default();
    if cursor.next > session.end()? || !cursor.holds_in(session)? {
        return Ok(None);
    }
    if cursor.next > session.start() {
        let from = turn_start(session, cursor.next - 1, WATCH_STEPS)?;
        each(session, from..cursor.next, |event| {
            chat.apply(&event);
            chat.take_updates();
        })?;
    }
    Ok(Some(chat))
}
