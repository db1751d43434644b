//! The thread that writes one tree. It gathers records so that a step costs one write and one sync.

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use dsh_actors::SessionError;
use dsh_projections::{Listing, SessionStatus};
use dsh_records::{Claim, Reader, StoreError, Writer};

use crate::{
    checkpoint,
    log::{Outbox, Work},
    summary,
};

/// How long a record that nobody is waiting for is held, so that it can be written with later ones.
const LINGER: Duration = Duration::from_millis(20);

/// A new tree's first records are held longer, so that its task is stored with its start and a crash leaves no
/// session without one for a later `dsh resume` to pick.
const FIRST_LINGER: Duration = Duration::from_secs(1);

/// With more trees than this open in one process, an idle one closes its journal and keeps only its lock.
const CROWD: usize = 32;
static TREES: AtomicUsize = AtomicUsize::new(0);

/// Runs until the tree is closed or a write fails. Without a `writer` it first creates the
/// journal, while the session gets its first request ready.
pub fn run(outbox: &Outbox, claim: Claim, writer: Option<Writer>) {
    let _ending = RefuseOnExit(outbox);
    if TREES.fetch_add(1, Ordering::Relaxed) == CROWD {
        dsh_actors::open_files::raise_limit();
    }
    let linger = if writer.is_some() { LINGER } else { FIRST_LINGER };
    match writer
        .map_or_else(|| claim.create_journal(), Ok)
        .and_then(|writer| serve(outbox, &claim, writer, linger))
    {
        Ok(last) => {
            // If the summary cannot be sealed, the next listing reads the journal instead.
            last.map(|listing| summary::seal(&claim, listing));
            claim.release();
        }
        Err(error) => outbox.queue.lock().refusal = Some(refusal(outbox, &error)),
    }
}

/// Returns the last summary, which can be sealed only once the database is closed.
fn serve(
    outbox: &Outbox,
    claim: &Claim,
    writer: Writer,
    mut linger: Duration,
) -> Result<Option<Listing>, StoreError> {
    let (mut open, mut unsynced, mut following) = (Some(writer), false, Vec::new());
    loop {
        let Work {
            prerequisites,
            records,
            mut syncs,
            followers,
            reads,
            summary,
            checkpoints,
            close,
        } = next_work(outbox, linger);
        linger = LINGER;
        let mut refuse = |error: &StoreError| {
            syncs.drain(..).for_each(|waiter| drop(waiter.send(Err(refusal(outbox, error)))))
        };
        prerequisites.into_iter().try_for_each(|ready| ready()).inspect_err(&mut refuse)?;
        let writer = match open.take() {
            Some(writer) => writer,
            None if records.is_empty() && reads.is_empty() && checkpoints.is_empty() => {
                syncs.into_iter().for_each(|waiter| drop(waiter.send(Ok(()))));
                if close {
                    return Ok(summary);
                }
                continue;
            }
            None => claim.open_journal().inspect_err(refuse)?,
        };
        unsynced |= !records.is_empty();
        let sync = unsynced && (close || !syncs.is_empty());
        let written =
            if sync || !records.is_empty() { writer.append(&records, sync) } else { Ok(()) };
        let answer = written.as_ref().map(drop).map_err(|error| refusal(outbox, error));
        syncs.into_iter().for_each(|waiter| drop(waiter.send(answer.clone())));
        written?;
        unsynced &= !sync;
        following.extend(followers);
        if !unsynced {
            following.drain(..).for_each(|follower| _ = follower.send(()));
        }
        reads.into_iter().for_each(|wanted| drop(wanted.send(Reader::clone(&writer))));

        // The files beside the journal can be rebuilt, so failing to write one stops nothing.
        if let Some(summary) = summary.as_ref().filter(|_| !close) {
            claim.write_summary(summary).ok();
        }
        for (member, state) in checkpoints {
            let saved = writer
                .relative(member)
                .map_err(Into::into)
                .and_then(|reader| checkpoint::save(claim, &reader, &state));
            match (saved, outbox.queue.lock().open.get_mut(&member)) {
                (Ok(size), Some(open)) => open.schedule.saved(size),
                (Ok(_), None) => {}
                (Err(error), _) => tracing::warn!(session = %outbox.id, "no checkpoint: {error:#}"),
            }
        }
        if close {
            writer.tidy().ok();
            return Ok(summary);
        }
        let is_idle =
            |it: &Listing| matches!(it.status, SessionStatus::Idle | SessionStatus::Interrupted);
        let may_rest = TREES.load(Ordering::Relaxed) > CROWD && !unsynced && !writer.has_readers();
        if may_rest && outbox.queue.lock().listed.as_ref().is_some_and(is_idle) {
            writer.tidy()?;
        } else {
            open = Some(writer);
        }
    }
}

fn next_work(outbox: &Outbox, linger: Duration) -> Work {
    let mut queue = outbox.queue.lock();
    while queue.work.syncs.is_empty() && !queue.work.close {
        if !outbox.wake.wait_for(&mut queue, linger).timed_out() {
            continue;
        }
        if !queue.work.records.is_empty() {
            break;
        }
        queue.asleep = true;
        while queue.asleep && queue.work.syncs.is_empty() && !queue.work.close {
            outbox.wake.wait(&mut queue);
        }
        queue.asleep = false;
    }
    std::mem::take(&mut queue.work)
}

pub fn refusal(outbox: &Outbox, error: &StoreError) -> SessionError {
    let id = &outbox.id;
    if let StoreError::Fenced = error {
        return SessionError::Storage(format!("session {id} has stopped here: {error}"));
    }
    SessionError::Storage(format!(
        "session {id} cannot be recorded, so the run has stopped: {error}. Then \"dsh resume {id}\" goes on from the last recorded event"
    ))
}

pub fn died() -> SessionError {
    SessionError::Storage("the journal's writer died".into())
}

/// However the thread ends, nobody is left waiting for it.
struct RefuseOnExit<'a>(&'a Outbox);

impl Drop for RefuseOnExit<'_> {
    fn drop(&mut self) {
        TREES.fetch_sub(1, Ordering::Relaxed);
        let mut queue = self.0.queue.lock();
        let refusal = queue.refusal.get_or_insert_with(died).clone();
        queue.work.syncs.drain(..).for_each(|waiter| drop(waiter.send(Err(refusal.clone()))));
    }
}
