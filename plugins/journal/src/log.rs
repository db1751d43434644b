//! The session's end of the queue to a tree's writer thread.

use std::{
    ops::Range,
    sync::{Arc, Weak},
};

use dsh_actors::{BoxFuture, Log, SessionError};
use dsh_events::{Event, Seq, SessionEvent, SessionId};
use dsh_projections::SessionState;
use dsh_store::Writer;
use futures_util::FutureExt;
use parking_lot::{Condvar, Mutex};
use tokio::sync::oneshot;

use crate::{Listing, checkpoint::Schedule, scan};

pub struct Outbox {
    pub id: SessionId,
    pub queue: Mutex<Queue>,
    pub wake: Condvar,
}

#[derive(Default)]
pub struct Queue {
    pub work: Work,
    pub schedule: Schedule,
    /// The writer is waiting with no deadline, and must be woken even for an ordinary record.
    pub asleep: bool,
    /// Whether the latest summary shows the session as waiting for the user.
    pub waiting: bool,
    /// Why nothing more is accepted.
    pub refusal: Option<SessionError>,
    /// For reading. The writer thread owns it, so that a reader cannot keep the database open.
    pub writer: Weak<Writer>,
}

/// What the writer has yet to do.
#[derive(Default)]
pub struct Work {
    pub records: Vec<Vec<u8>>,
    pub syncs: Vec<oneshot::Sender<Result<(), SessionError>>>,
    pub summary: Option<Listing>,
    pub checkpoint: Option<Box<SessionState>>,
    pub close: bool,
}

impl Outbox {
    pub fn new(id: SessionId, schedule: Schedule) -> Arc<Self> {
        Arc::new(Self {
            id,
            queue: Mutex::new(Queue { schedule, ..Queue::default() }),
            wake: Condvar::new(),
        })
    }

    /// Has the writer finish and close the tree. `state` is the fold of all that was appended.
    pub fn close(&self, state: &SessionState) {
        let mut queue = self.queue.lock();
        queue
            .refusal
            .get_or_insert_with(|| SessionError::Storage(format!("session {} is closed", self.id)));
        queue.work.summary = Some(Listing::of(&self.id, state));
        if queue.schedule.is_due_at_close() {
            queue.work.checkpoint = Some(Box::new(state.clone()));
        }
        queue.work.close = true;
        self.wake.notify_one();
    }
}

pub struct TreeLog(pub Arc<Outbox>);

impl Log for TreeLog {
    fn append(&self, record: Vec<u8>, event: &SessionEvent, state: &SessionState) {
        let mut queue = self.0.queue.lock();
        queue.schedule.note(&record);
        queue.work.records.push(record);
        let waiting = state.approvals.waiting();
        if std::mem::replace(&mut queue.waiting, waiting) != waiting
            || changes_listing(&event.event)
        {
            queue.work.summary = Some(Listing::of(&self.0.id, state));
        }
        if matches!(event.event, Event::StepEnd(_)) && queue.schedule.is_due() {
            queue.schedule.taken();
            queue.work.checkpoint = Some(Box::new(state.clone()));
        }
        if std::mem::take(&mut queue.asleep) {
            self.0.wake.notify_one();
        }
    }

    fn sync(&self) -> BoxFuture<'static, Result<(), SessionError>> {
        let (done, synced) = oneshot::channel();
        let mut queue = self.0.queue.lock();
        match queue.refusal.clone() {
            Some(refusal) => drop(done.send(Err(refusal))),
            None => queue.work.syncs.push(done),
        }
        drop(queue);
        self.0.wake.notify_one();
        synced
            .map(|synced| {
                synced.unwrap_or_else(|_| {
                    Err(SessionError::Storage("the journal's writer died".into()))
                })
            })
            .boxed()
    }

    fn read(
        &self,
        range: Range<Seq>,
    ) -> BoxFuture<'static, Result<Vec<SessionEvent>, SessionError>> {
        let (written, outbox) = (self.sync(), self.0.clone());
        let read = move || {
            let writer = outbox
                .queue
                .lock()
                .writer
                .upgrade()
                .ok_or_else(|| anyhow::anyhow!("session {} is closed", outbox.id))?;
            let mut events = Vec::new();
            scan(&writer, range, |event, _| {
                events.push(event);
                Ok(())
            })?;
            anyhow::Ok(events)
        };
        async {
            written.await?;
            let events =
                tokio::task::spawn_blocking(read).await.unwrap_or_else(|panic| Err(panic.into()));
            events.map_err(|error| SessionError::Storage(format!("{error:#}")))
        }
        .boxed()
    }

    fn check(&self) -> Result<(), SessionError> {
        self.0.queue.lock().refusal.clone().map_or(Ok(()), Err)
    }
}

fn changes_listing(event: &Event) -> bool {
    matches!(
        event,
        Event::TurnStart(_)
            | Event::TurnEnd(_)
            | Event::ModelSelection(_)
            | Event::WorkspaceMove(_)
    )
}
