//! The thread that writes one tree. It gathers records so that a step costs one write and one sync.

use std::{sync::Arc, time::Duration};

use dsh_actors::SessionError;
use dsh_store::{Claim, StoreError, Writer};

use crate::{
    checkpoint,
    log::{Outbox, Work},
};

/// How long a record waits for company when nobody is waiting for it.
const LINGER: Duration = Duration::from_millis(20);

/// Runs until the tree is closed or a write fails. Without a `writer` it first creates the
/// journal, while the session gets its first request ready.
pub fn run(outbox: &Outbox, claim: Claim, writer: Option<Writer>) {
    let _ending = RefuseOnExit(outbox);
    match writer
        .map_or_else(|| claim.create_journal(), Ok)
        .and_then(|writer| serve(outbox, &claim, Arc::new(writer)))
    {
        Ok(()) => claim.release(),
        Err(error) => outbox.queue.lock().refusal = Some(refusal(outbox, &error)),
    }
}

fn serve(outbox: &Outbox, claim: &Claim, writer: Arc<Writer>) -> Result<(), StoreError> {
    outbox.queue.lock().writer = Arc::downgrade(&writer);
    let mut unsynced = false;
    loop {
        let Work { records, syncs, summary, checkpoints, close } = next_work(outbox);
        unsynced |= !records.is_empty();
        let sync = unsynced && (close || !syncs.is_empty());
        let written =
            if sync || !records.is_empty() { writer.append(&records, sync) } else { Ok(()) };
        let answer = written.as_ref().map(drop).map_err(|error| refusal(outbox, error));
        syncs.into_iter().for_each(|waiter| drop(waiter.send(answer.clone())));
        written?;
        unsynced &= !sync;

        // The files beside the journal can be rebuilt, so failing to write one stops nothing.
        let summarised = summary.map_or(Ok(()), |summary| claim.write_summary(&summary));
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
            return summarised.and(writer.tidy());
        }
    }
}

fn next_work(outbox: &Outbox) -> Work {
    let mut queue = outbox.queue.lock();
    while queue.work.syncs.is_empty() && !queue.work.close {
        if !outbox.wake.wait_for(&mut queue, LINGER).timed_out() {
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

fn refusal(outbox: &Outbox, error: &StoreError) -> SessionError {
    let id = &outbox.id;
    SessionError::Storage(format!(
        "session {id} cannot be recorded, so the run has stopped: {error}"
    ))
}

/// However the thread ends, nobody is left waiting for it.
struct RefuseOnExit<'a>(&'a Outbox);

impl Drop for RefuseOnExit<'_> {
    fn drop(&mut self) {
        let mut queue = self.0.queue.lock();
        let refusal = queue
            .refusal
            .get_or_insert_with(|| SessionError::Storage("the journal's writer died".into()))
            .clone();
        queue.work.syncs.drain(..).for_each(|waiter| drop(waiter.send(Err(refusal.clone()))));
    }
}
