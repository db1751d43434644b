//! A fork is a new tree that starts with a copy of its parent's records, so each outlives the other.

use anyhow::{Result, ensure};
use dsh_actors::{new_id, now};
use dsh_events::{EndSeed, Event, Seq, SessionEvent, SessionId};
use dsh_projections::SessionState;
use dsh_store::{Claim, Reader, Store};

use crate::{Listing, checkpoint, fold};

const BATCH_BYTES: usize = 1 << 20;

/// Copies events 0 to `at`, then adds `session/end-seed` and whatever `more` makes of the state
/// at that point. The parent is only read.
pub fn fork(
    store: &Store,
    parent: &Reader,
    at: Seq,
    more: impl FnOnce(&SessionState) -> Result<Vec<Event>>,
) -> Result<SessionId> {
    let id = SessionId::from(new_id());
    let claim = store.stage(&id)?;
    match fill(&claim, parent, at, more) {
        Ok(()) => Ok(claim.publish().map(|()| id)?),
        Err(error) => {
            claim.discard().ok();
            Err(error)
        }
    }
}

fn fill(
    claim: &Claim,
    parent: &Reader,
    at: Seq,
    more: impl FnOnce(&SessionState) -> Result<Vec<Event>>,
) -> Result<()> {
    let writer = claim.create_journal()?;
    let (mut state, mut schedule) = (SessionState::default(), checkpoint::Schedule::default());
    let (mut first, mut batch, mut bytes) = (0, Vec::new(), 0);
    fold(parent, &mut state, at + 1, |event, record, _| {
        schedule.note(record);
        bytes += record.len();
        batch.push(record.to_vec());
        if bytes > BATCH_BYTES {
            writer.append(first, &std::mem::take(&mut batch), false)?;
            (first, bytes) = (event.seq + 1, 0);
        }
        Ok(())
    })?;
    ensure!(state.position.next_seq() == at + 1, "session {} has no event {at}", parent.id());

    let end_seed = Event::EndSeed(EndSeed { parent_session: parent.id().clone() });
    for mut event in [end_seed].into_iter().chain(more(&state)?) {
        let seq = state.position.next_seq();
        event.name_messages(seq);
        let (record, event) = SessionEvent { seq, time: now(), event }.seal(|json| json)?;
        state.apply(&event)?;
        batch.push(record);
    }
    writer.append(first, &batch, true)?;
    writer.tidy()?;
    if schedule.is_due_at_close() {
        checkpoint::save(claim, &writer, &state)?;
    }
    Ok(claim.write_summary(&Listing::of(claim.id(), &state))?)
}
