//! From records to events, and from events to a session's state.

use std::ops::Range;

use anyhow::{Result, anyhow};
use dsh_events::{RecordError, Seq, SessionEvent};
use dsh_projections::SessionState;
use dsh_records::{Reader, StoreError, Tree};

use crate::checkpoint::{Checkpoint, Schedule};

fn damaged(reader: &Reader, detail: String) -> anyhow::Error {
    StoreError::Damaged { id: reader.id().clone(), detail }.into()
}

/// Visits each event in `range` with its record, decoded but not validated against those before it.
pub fn scan(
    reader: &Reader,
    range: Range<Seq>,
    mut visit: impl FnMut(SessionEvent, &[u8]) -> Result<()>,
) -> Result<()> {
    let (from_the_start, mut last_read) = (range.start == Seq::FIRST, None);
    let scanned = reader.scan(range, |seq, record| match SessionEvent::decode(record) {
        Ok(event) => visit(event, record).map(|()| last_read = Some(seq)),
        Err(error @ RecordError::Newer(_)) => {
            Err(anyhow!("cannot read event {seq} of session {}: {error}", reader.id()))
        }
        Err(error) => Err(damaged(reader, format!("event {seq} cannot be read: {error}"))),
    });
    scanned.map_err(|error| match (error.downcast_ref(), last_read) {
        (Some(StoreError::Damaged { id, detail }), Some(last)) if from_the_start => damaged(
            reader,
            format!(
                "{detail}. Events 0 to {last} can be read, and the rest is lost: \"dsh replay {id}\" shows them, and \"dsh fork {id} --at {last}\" goes on from there"
            ),
        ),
        _ => error,
    })
}

pub(crate) fn collect(reader: &Reader, range: Range<Seq>) -> Result<Vec<SessionEvent>> {
    let mut events = Vec::new();
    scan(reader, range, |event, _| {
        events.push(event);
        Ok(())
    })?;
    Ok(events)
}

/// Validates and folds the events from where `state` is up to `end`. `visit` sees each one, with
/// its record and the state after it.
pub fn fold(
    reader: &Reader,
    state: &mut SessionState,
    end: Seq,
    mut visit: impl FnMut(&SessionEvent, &[u8], &SessionState) -> Result<()>,
) -> Result<()> {
    scan(reader, state.position.next_seq()..end, |event, record| {
        state.apply(&event).map_err(|invalid| damaged(reader, invalid.to_string()))?;
        visit(&event, record, state)
    })
}

/// The state after the last event: the checkpoint, if it is sound, and the tail.
pub fn load(tree: &Tree, reader: &Reader) -> Result<SessionState> {
    Ok(load_with_schedule(tree, reader)?.0)
}

/// The state before the event `end`.
pub fn load_before(tree: &Tree, reader: &Reader, end: Seq) -> Result<SessionState> {
    Ok(load_until(Checkpoint::read(tree, reader.member()), reader, end)?.0)
}

pub(crate) fn load_with_schedule(tree: &Tree, reader: &Reader) -> Result<(SessionState, Schedule)> {
    load_until(Checkpoint::read(tree, reader.member()), reader, Seq::MAX)
}

pub(crate) fn load_until(
    checkpoint: Option<Checkpoint>,
    reader: &Reader,
    end: Seq,
) -> Result<(SessionState, Schedule)> {
    let usable = checkpoint
        .and_then(|it| it.restore(reader))
        .filter(|(_, schedule)| schedule.skipped <= end);
    let (mut state, mut schedule) = usable.unwrap_or_default();
    let folded = fold(reader, &mut state, end, |_, record, _| {
        schedule.note(record);
        Ok(())
    });
    if folded.is_err() && schedule.skipped > Seq::FIRST {
        // Only reading from the start tells how much of it is sound.
        fold(reader, &mut SessionState::default(), end, |_, _, _| Ok(()))?;
    }
    folded?;
    if state.position.next_seq() == Seq::FIRST {
        return Err(damaged(reader, "it holds no events".into()));
    }
    Ok((state, schedule))
}
