//! Ways into the middle of a journal, at a cost that does not depend on its length.

use std::ops::Range;

use anyhow::Result;
use dsh_actors::seams::StoredSession;
use dsh_events::{Event, Millis, Seq, SessionEvent};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

/// How far a reader has come.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, TS)]
pub struct Cursor {
    /// The first event that it has not seen.
    pub next: Seq,
    /// The time of the last event that it has seen. A crash can lose an event that was shown, and
    /// another then gets its number.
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
fn latest(
    session: &dyn StoredSession,
    range: Range<Seq>,
    kinds: &[&str],
) -> Result<Option<SessionEvent>> {
    let (mut end, mut reach, mut found) = (range.end, 16, None);
    while found.is_none() && end > range.start {
        let start = end.saturating_sub(reach).max(range.start);
        each_of(session, start..end, &|kind| kinds.contains(&kind), |it| found = Some(it))?;
        (end, reach) = (start, reach.saturating_mul(4));
    }
    Ok(found)
}

/// No answer and no call is under way at an event of these kinds.
pub const STARTS: &[&str] = &["step/start", "turn/start"];

/// The start of the step or turn that `seq` is in, and at the earliest `floor`.
pub fn step_start(session: &dyn StoredSession, seq: Seq, floor: Seq) -> Result<Seq> {
    Ok(latest(session, floor..seq + 1, STARTS)?.map_or(floor, |start| start.seq))
}

/// The start of its turn, from which the turn's figures can be known. Past `most_steps` into the
/// turn, the start of its step.
pub fn turn_start(session: &dyn StoredSession, seq: Seq, most_steps: u32) -> Result<Seq> {
    let floor = session.start();
    let start = match latest(session, floor..seq + 1, STARTS)? {
        Some(SessionEvent { seq, event: Event::StepStart(at), .. }) if at.step <= most_steps => {
            latest(session, floor..seq, &["turn/start"])?
        }
        start => start,
    };
    Ok(start.map_or(floor, |start| start.seq))
}
