//! Ways into the middle of a journal, at a cost that does not depend on its length.

use std::ops::Range;

use anyhow::Result;
use dsh_actors::seams::StoredSession;
use dsh_events::{Millis, Seq, SessionEvent};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How far a reader has come.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cursor {
    /// The first event that it has not seen.
    pub next: Seq,
    /// Of the last that it has. A crash can lose an event that was shown, and another then gets its number.
    pub time: Millis,
}

impl Cursor {
    pub fn after(event: &SessionEvent) -> Self {
        Self { next: event.seq + 1, time: event.time }
    }

    /// Whether the events that it has seen are still the session's.
    pub fn holds_in(self, session: &dyn StoredSession) -> Result<bool> {
        let mut found = Self::default();
        each(session, self.next.saturating_sub(1)..self.next, |it| found = Self::after(&it))?;
        Ok(found == self)
    }
}

pub fn each(
    session: &dyn StoredSession,
    range: Range<Seq>,
    visit: impl FnMut(SessionEvent),
) -> Result<()> {
    each_of(session, range, &|_| true, visit)
}

/// Events of the other kinds are not parsed.
pub fn each_of(
    session: &dyn StoredSession,
    range: Range<Seq>,
    wanted: &dyn Fn(&str) -> bool,
    mut visit: impl FnMut(SessionEvent),
) -> Result<()> {
    session.scan(range, wanted, &mut |event| {
        visit(event);
        Ok(())
    })
}

/// The latest event of one of these kinds in `range`.
fn latest(session: &dyn StoredSession, range: Range<Seq>, kinds: &[&str]) -> Result<Option<Seq>> {
    let (mut end, mut reach, mut found) = (range.end, 16, None);
    while found.is_none() && end > range.start {
        let start = end.saturating_sub(reach).max(range.start);
        each_of(session, start..end, &|kind| kinds.contains(&kind), |it| found = Some(it.seq))?;
        (end, reach) = (start, reach.saturating_mul(4));
    }
    Ok(found)
}

/// The start of the step or turn that `seq` is in, and at the earliest `floor`. No answer and no
/// call is under way there.
pub fn step_start(session: &dyn StoredSession, seq: Seq, floor: Seq) -> Result<Seq> {
    Ok(latest(session, floor..seq + 1, &["step/start", "turn/start"])?.unwrap_or(floor))
}

/// The start of its turn if that is within `reach`, so that the turn's figures are known; else of its step.
pub fn turn_start(session: &dyn StoredSession, seq: Seq, reach: Seq) -> Result<Seq> {
    let floor = seq.saturating_sub(reach).max(session.start());
    match latest(session, floor..seq + 1, &["turn/start"])? {
        Some(start) => Ok(start),
        None if floor == session.start() => Ok(floor),
        None => step_start(session, seq, session.start()),
    }
}
