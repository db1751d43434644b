//! A fork is a new tree that starts with a copy of its parent's records, so each outlives the other.

use anyhow::{Result, ensure};
use dsh_actors::{new_id, now};
use dsh_events::{EndSeed, Event, ROOT, Seq, SessionEvent, SessionId};
use dsh_projections::SessionState;
use dsh_store::{Append, Claim, Reader, Store, Writer};

use crate::{Listing, checkpoint, read::load_with_schedule};

const BATCH_BYTES: usize = 1 << 20;

/// Copies the whole tree as it was at the event `at` of one of its sessions, and returns the new
/// root. That session also gets whatever `more` makes of its state there. The parent is only read.
pub fn fork(
    store: &Store,
    parent: &Reader,
    at: Seq,
    more: impl FnOnce(&SessionState) -> Result<Vec<Event>>,
) -> Result<SessionId> {
    ensure!(at < parent.end()?, "session {} has no event {at}", parent.id());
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
    let (mut batch, mut bytes, mut forked) = (Vec::new(), 0, ROOT);
    for (member, run) in parent.runs_until(at)? {
        let source = parent.relative(member)?;
        source.scan(run, |seq, record| {
            let link = if seq == source.start() { source.link(member)? } else { None };
            batch.push(Append { member, seq, record: record.into(), link });
            bytes += record.len();
            if bytes > BATCH_BYTES {
                bytes = 0;
                writer.append(&std::mem::take(&mut batch), false)?;
            }
            anyhow::Ok(())
        })?;
        forked = member;
    }
    writer.append(&batch, false)?;

    let (mut root, schedule) = load_with_schedule(claim, &writer)?;
    extend(
        &writer,
        &writer,
        &mut root,
        vec![Event::EndSeed(EndSeed { parent_session: parent.id().relative(ROOT) })],
    )?;
    let reader = writer.relative(forked)?;
    let mut child = (forked != ROOT).then(|| crate::load(claim, &reader)).transpose()?;
    let state = child.as_mut().unwrap_or(&mut root);
    let (events, workspace) = (more(state)?, state.settings.workspace.clone());
    let moved = events.iter().find(|event| matches!(event, Event::WorkspaceMove(_))).cloned();
    extend(&writer, &reader, state, events)?;
    // The sessions that shared its workspace move with it, or they would go on in the old one.
    if let Some(moved) = moved {
        for member in (ROOT..=writer.last_member()?).filter(|member| *member != forked) {
            let Ok(reader) = writer.relative(member) else { continue };
            let mut child = (member != ROOT).then(|| crate::load(claim, &reader)).transpose()?;
            let state = child.as_mut().unwrap_or(&mut root);
            if state.settings.workspace == workspace {
                extend(&writer, &reader, state, vec![moved.clone()])?;
            }
        }
    }

    writer.append(&[], true)?;
    writer.tidy()?;
    if schedule.is_due_at_close() {
        checkpoint::save(claim, &writer, &root)?;
    }
    Ok(claim.write_summary(&Listing::of(claim.id(), &root))?)
}

pub(crate) fn extend(
    writer: &Writer,
    session: &Reader,
    state: &mut SessionState,
    events: Vec<Event>,
) -> Result<()> {
    for mut event in events {
        let seq = state.position.next_seq();
        event.name_messages(seq);
        let (record, event) = SessionEvent { seq, time: now(), event }.seal(|json| json)?;
        state.apply(&event)?;
        writer.append(&[Append { member: session.member(), seq, record, link: None }], false)?;
    }
    Ok(())
}
