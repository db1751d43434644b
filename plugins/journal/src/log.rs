//! The sessions' end of the queue to their tree's writer thread. One queue keeps a tree's events in one order.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
    sync::{Arc, OnceLock},
};

use dsh_actors::{BoxFuture, Log, Prerequisite, SessionError};
use dsh_events::{Event, Member, ROOT, Seq, SessionEvent, SessionId};
use dsh_projections::{Listing, SessionState, SessionStatus};
use dsh_records::{
    Append, Link, Reader, StoreError,
    replica::{Done, Replica},
};
use futures_util::FutureExt;
use parking_lot::{Condvar, Mutex};
use tokio::sync::oneshot;

use crate::{
    checkpoint::Schedule,
    read::collect,
    writer::{died, refusal},
};

pub struct Outbox {
    /// The id of the tree's root.
    pub id: SessionId,
    pub queue: Mutex<Queue>,
    pub wake: Condvar,
    /// It is set if the tree is kept in a bucket too.
    pub replica: OnceLock<Arc<dyn Replica>>,
}

#[derive(Default)]
pub struct Queue {
    pub work: Work,
    /// The sessions that may append.
    pub open: HashMap<Member, OpenMember>,
    /// The writer is waiting with no deadline, and must be woken even for an ordinary record.
    pub asleep: bool,
    /// The latest summary, to tell when a new one is needed.
    pub listed: Option<Listing>,
    /// What was found behind the checkpoint that the root was loaded from.
    pub damage: Option<String>,
    /// Why nothing more is accepted.
    pub refusal: Option<SessionError>,
    /// The subagents that wait for the user.
    waiting: HashSet<Member>,
    /// How many logs were ever opened.
    logs: u64,
}

pub struct OpenMember {
    /// The number of the session's log, which tells it from an earlier log that was closed.
    log: u64,
    pub schedule: Schedule,
    /// A new subagent's link waits here, to be stored with its first event.
    link: Option<Link>,
}

/// What the writer has yet to do.
#[derive(Default)]
pub struct Work {
    pub prerequisites: Vec<Prerequisite>,
    pub records: Vec<Append>,
    pub syncs: Vec<oneshot::Sender<Result<(), SessionError>>>,
    /// Each is told of the next sync, and causes none.
    pub followers: Vec<oneshot::Sender<()>>,
    /// Each gets the root as it is after those records. The writer thread owns the journal, so that
    /// a session cannot keep it open.
    pub reads: Vec<oneshot::Sender<Reader>>,
    pub summary: Option<Listing>,
    pub checkpoints: Vec<(Member, SessionState)>,
    pub close: bool,
}

impl Queue {
    /// A tree waits if any of its sessions does.
    fn as_listed(&self, mut root: Listing) -> Listing {
        if root.status == SessionStatus::Running && !self.waiting.is_empty() {
            root.status = SessionStatus::Waiting;
        }
        root
    }
}

impl Outbox {
    pub fn new(id: SessionId) -> Arc<Self> {
        let (queue, wake, replica) = Default::default();
        Arc::new(Self { id, queue, wake, replica })
    }

    /// Accepts no more from this session. `state` is the fold of all that it appended.
    pub fn close_member(&self, member: Member, state: &SessionState) {
        let mut queue = self.queue.lock();
        if queue.open.remove(&member).is_some_and(|open| open.schedule.is_due_at_close()) {
            queue.work.checkpoints.push((member, state.clone()));
        }
    }

    /// Has the writer finish and close the tree.
    pub fn close(&self, root: &SessionState) {
        self.close_member(ROOT, root);
        let mut queue = self.queue.lock();
        queue.refusal.get_or_insert_with(|| closed(&self.id));
        let mut listing = queue.as_listed(Listing::of(&self.id, root));
        if let Some(damage) = queue.damage.take() {
            (listing.status, listing.error) = (SessionStatus::Damaged, Some(damage));
        }
        queue.work.summary = Some(listing);
        queue.work.close = true;
        self.wake.notify_one();
    }

    pub fn sync(&self) -> BoxFuture<'static, Result<(), SessionError>> {
        let (done, synced) = oneshot::channel();
        let mut queue = self.queue.lock();
        match queue.refusal.clone() {
            Some(refusal) => drop(done.send(Err(refusal))),
            None => queue.work.syncs.push(done),
        }
        drop(queue);
        self.wake.notify_one();
        synced.map(|synced| synced.unwrap_or_else(|_| Err(died()))).boxed()
    }

    /// Syncs, and then waits for what it asks of the replica.
    fn sync_and(
        self: &Arc<Self>,
        replica: Option<&Arc<dyn Replica>>,
        ask: fn(&dyn Replica, Done),
    ) -> BoxFuture<'static, Result<(), SessionError>> {
        let synced = self.sync();
        let Some(replica) = replica.cloned() else { return synced };
        let outbox = self.clone();
        async move {
            synced.await?;
            let (done, answer) = oneshot::channel();
            ask(&*replica, Box::new(|outcome| drop(done.send(outcome))));
            answer.await.map_err(|_| closed(&outbox.id))?.map_err(|it| refusal(&outbox, &it))
        }
        .boxed()
    }

    /// Runs `read` off the actors' thread, once all that is queued has been stored.
    pub fn read<T: Send + 'static>(
        self: &Arc<Self>,
        member: Member,
        read: impl FnOnce(&Reader) -> anyhow::Result<T> + Send + 'static,
    ) -> BoxFuture<'static, anyhow::Result<T>> {
        let ((wanted, root), id) = (oneshot::channel(), self.id.clone());
        self.queue.lock().work.reads.push(wanted);
        let written = self.sync();
        async move {
            written.await?;
            let root = root.await.map_err(|_| closed(&id))?;
            tokio::task::spawn_blocking(move || read(&root.relative(member)?)).await?
        }
        .boxed()
    }
}

fn closed(id: &SessionId) -> SessionError {
    SessionError::Storage(format!("session {id} is closed"))
}

pub struct MemberLog {
    outbox: Arc<Outbox>,
    member: Member,
    number: u64,
}

impl MemberLog {
    /// A new subagent comes with its `link`.
    pub fn new(
        outbox: &Arc<Outbox>,
        member: Member,
        schedule: Schedule,
        link: Option<Link>,
    ) -> Self {
        let mut queue = outbox.queue.lock();
        queue.logs += 1;
        let number = queue.logs;
        queue.open.insert(member, OpenMember { log: number, schedule, link });
        Self { outbox: outbox.clone(), member, number }
    }
}

impl Log for MemberLog {
    fn append(&self, record: Vec<u8>, event: &SessionEvent, state: &SessionState) {
        let (member, queue) = (self.member, &mut *self.outbox.queue.lock());
        let Some(open) = queue.open.get_mut(&member) else { return };
        open.schedule.note(&record);
        queue.work.records.push(Append { member, seq: event.seq, record, link: open.link.take() });
        if matches!(event.event, Event::StepEnd(_)) && open.schedule.is_due() {
            open.schedule.taken();
            queue.work.checkpoints.push((member, state.clone()));
        }
        let is_outdated = match (member, state.approvals.waiting()) {
            (ROOT, _) => {
                event.seq > Seq::FIRST
                    && queue.listed.as_ref().is_none_or(|it| it.is_outdated_by(&event.event, state))
            }
            (_, true) => queue.waiting.insert(member),
            (_, false) => queue.waiting.remove(&member),
        };
        if is_outdated {
            if member == ROOT {
                queue.listed = Some(Listing::of(&self.outbox.id, state));
            }
            queue.work.summary = queue.listed.clone().map(|it| queue.as_listed(it));
        }
        if std::mem::take(&mut queue.asleep) {
            self.outbox.wake.notify_one();
        }
    }

    fn store_after(&self, ready: Prerequisite) -> Result<(), StoreError> {
        self.outbox.queue.lock().work.prerequisites.push(ready);
        Ok(())
    }

    fn sync(&self) -> BoxFuture<'static, Result<(), SessionError>> {
        let in_doubt = self.outbox.replica.get().filter(|replica| replica.is_in_doubt());
        self.outbox.sync_and(in_doubt, |replica, done| replica.confirm(done))
    }

    fn secure(&self) -> BoxFuture<'static, Result<(), SessionError>> {
        self.outbox.sync_and(self.outbox.replica.get(), |replica, done| replica.secure(done))
    }

    fn may_be_lost(&self) -> bool {
        self.outbox.replica.get().is_some_and(|replica| replica.may_be_lost())
    }

    fn home(&self) -> Option<String> {
        self.outbox.replica.get().map(|replica| replica.home().into())
    }

    fn next_sync(&self) -> BoxFuture<'static, bool> {
        let (follower, synced) = oneshot::channel();
        self.outbox.queue.lock().work.followers.push(follower);
        synced.map(|synced| synced.is_ok()).boxed()
    }

    fn read(
        &self,
        range: Range<Seq>,
    ) -> BoxFuture<'static, Result<Vec<SessionEvent>, SessionError>> {
        let events = self.outbox.read(self.member, |reader| collect(reader, range));
        events
            .map(|events| events.map_err(|error| SessionError::Storage(format!("{error:#}"))))
            .boxed()
    }

    fn check(&self) -> Result<(), SessionError> {
        let queue = self.outbox.queue.lock();
        match (&queue.refusal, queue.open.get(&self.member)) {
            (Some(refusal), _) => Err(refusal.clone()),
            (None, Some(open)) if open.log == self.number => Ok(()),
            (None, _) => Err(closed(&self.outbox.id.relative(self.member))),
        }
    }
}
