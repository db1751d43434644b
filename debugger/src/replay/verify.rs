//! `dsh replay --verify`: shows that the journal explains every request that was sent.

use std::io::Write;

use anyhow::{Result, ensure};
use dsh_events::{Member, ROOT, Seq};
use dsh_projections::SessionState;
use dsh_store::{Reader, Tree};

/// A root is checked with all its subagents.
pub fn verify(tree: &Tree, reader: &Reader, out: &mut impl Write) -> Result<()> {
    verify_one(tree, reader, out)?;
    let last = if reader.member() == ROOT { reader.last_member()? } else { ROOT };
    Member::subagents_through(last)
        .try_for_each(|member| verify_one(tree, &reader.relative(member)?, out))
}

fn verify_one(tree: &Tree, reader: &Reader, out: &mut impl Write) -> Result<()> {
    let (id, mut state, mut requests) = (reader.id(), SessionState::default(), 0);
    dsh_journal::fold(reader, &mut state, Seq::MAX, |event, _, state| {
        if let Some((request, recorded)) = state.sent(&event.event) {
            let rebuilt = request.hash();
            ensure!(
                rebuilt == recorded,
                "event {} of session {id} sent the request {}, but the events before it give {rebuilt}",
                event.seq,
                recorded
            );
            requests += 1;
        }
        Ok(())
    })?;
    ensure!(
        dsh_journal::load(tree, reader)? == state,
        "the checkpoint of session {id} disagrees with its events; delete journals/{id}/checkpoint in the dsh home"
    );
    Ok(writeln!(
        out,
        "session {id}: {} valid events; {requests} requests rebuilt, each with the hash that was recorded",
        state.position.next_seq()
    )?)
}
