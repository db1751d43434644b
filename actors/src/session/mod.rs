//! A session that is open for writing: the one way to add a fact, and to see what the facts add up to.

mod arrival;
mod consulting;
mod descendants;
mod desk;
mod feed;
mod folds;
mod live_output;
mod log;
mod mirror;
mod neighbours;
mod options;
mod owner;
mod results;
mod waiting;
mod worktree;

use std::{
    collections::HashMap,
    ops::Range,
    path::PathBuf,
    sync::Arc,
    time::{SystemTime, UNIX_EPOCH},
};

use dsh_events::*;
use dsh_projections::{Digest, SessionState};
use futures_util::{Stream, future::BoxFuture};
use parking_lot::Mutex;
use tokio::sync::broadcast;

pub use self::{
    descendants::follow_subagents,
    desk::Desk,
    feed::Feed,
    folds::Folded,
    live_output::LiveOutput,
    log::{Log, Prerequisite},
    options::SessionOptions,
    owner::{HolderFlags, Line, forget_dead_holders, owners},
};
use self::{log::Unstored, mirror::Mirror};
use crate::{Stopped, seams::Secrets};

/// How far a follower may fall behind before it has to catch up from the journal.
const FOLLOW_BUFFER: usize = 128;

/// How many stored events are read at once by whatever has to catch up.
pub(crate) const PAGE: u64 = 4096;

pub fn now() -> Millis {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_millis() as Millis)
}

/// A random id for a session or a message.
pub fn new_id() -> String {
    format!("{:012x}", fastrand::u64(..1 << 48))
}

/// The id of a root that another program has named. A name that a folder can have is kept.
pub fn id_for(name: &str) -> SessionId {
    let is_plain = |c: &char| c.is_ascii_alphanumeric() || "-_".contains(*c);
    let plain: String = name.chars().filter(is_plain).take(100).collect();
    match plain == name && !name.is_empty() {
        true => plain.into(),
        false => format!("{plain}_{:016x}", Digest::default().then(&name).0).into(),
    }
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum SessionError {
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error("an event cannot be recorded: {0}")]
    Record(#[from] RecordError),
    /// Nothing more can be recorded, so nothing more may be done.
    #[error("{0}")]
    Storage(String),
    #[error(transparent)]
    Stopped(#[from] Stopped),
}

/// Clones refer to the same session.
#[derive(Clone)]
pub struct Session(Arc<Inner>);

struct Inner {
    id: SessionId,
    state: Mutex<SessionState>,
    log: Arc<dyn Log>,
    secrets: Secrets,
    followers: broadcast::Sender<Arc<SessionEvent>>,
    output: broadcast::Sender<LiveOutput>,
    /// What calls had printed when they were dropped.
    printed: Mutex<HashMap<CallId, String>>,
    keeper: Keeper,
    /// This is set as the process begins to let go of the session, which then gets no new owner.
    leaving: std::sync::OnceLock<()>,
}

/// Who may add to a session.
enum Keeper {
    /// Its owner and the plugins of this process.
    Here,
    /// Whoever has the handle, as the session is not stored yet.
    Draft,
    /// Another process, which this one follows.
    Elsewhere(Arc<Mirror>),
}

impl Session {
    /// A journal provider makes a session with this. `state` is the fold of all that `log` holds.
    pub fn new(id: SessionId, state: SessionState, log: Arc<dyn Log>, secrets: Secrets) -> Self {
        Self::kept_by(Keeper::Here, id, state, log, secrets)
    }

    fn kept_by(
        keeper: Keeper,
        id: SessionId,
        state: SessionState,
        log: Arc<dyn Log>,
        secrets: Secrets,
    ) -> Self {
        let (followers, output) =
            (broadcast::Sender::new(FOLLOW_BUFFER), broadcast::Sender::new(4));
        let (state, (printed, leaving)) = (Mutex::new(state), Default::default());
        Self(Arc::new(Inner {
            id,
            state,
            log,
            secrets,
            followers,
            output,
            printed,
            keeper,
            leaving,
        }))
    }

    fn may_be_owned(&self) -> Result<(), SessionError> {
        match self.0.leaving.get() {
            Some(()) => Err(SessionError::Storage(format!("session {} is closed", self.id()))),
            None => self.0.log.check(),
        }
    }

    /// Stands in for a session that has no message yet, so that its commands and files can be
    /// listed without storing it. It cannot be synced, so no agent can run on it.
    pub fn draft(workspace: PathBuf) -> Result<Self, SessionError> {
        let (state, secrets) = Default::default();
        let draft =
            Self::kept_by(Keeper::Draft, new_id().into(), state, Arc::new(Unstored), secrets);
        draft.append(Event::SessionStart(SessionStart { cwd: workspace }))?;
        Ok(draft)
    }

    pub fn id(&self) -> &SessionId {
        &self.0.id
    }

    /// Whether it is the same handle. A session that was closed and opened again has another.
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// The values that are replaced in every event, before the journal and so before the model.
    pub fn secrets(&self) -> &Secrets {
        &self.0.secrets
    }

    /// Looks at the projections. `look` must not call back into the session.
    pub fn read<T>(&self, look: impl FnOnce(&SessionState) -> T) -> T {
        look(&self.0.state.lock())
    }

    /// The number that the next event will get.
    pub fn next_seq(&self) -> Seq {
        self.read(|state| state.position.next_seq())
    }

    /// Validates the event, folds it in and queues it for the disk. [`Self::sync`] makes it durable.
    pub fn append(&self, mut event: Event) -> Result<Seq, SessionError> {
        self.0.log.check()?;
        let mut state = self.0.state.lock();
        let seq = state.position.next_seq();
        event.name_messages(seq);
        let (record, event) = SessionEvent { seq, time: now(), event }
            .seal(|json| self.0.secrets.redact_json(json))?;
        state.apply(&event)?;
        tracing::trace!(session = %self.0.id, %seq, kind = event.event.kind(), "append");
        self.0.log.append(record, &event, &state);
        self.0.followers.send(Arc::new(event)).ok();
        Ok(seq)
    }

    /// Await this between recording an intent and acting on it.
    pub fn sync(&self) -> BoxFuture<'static, Result<(), SessionError>> {
        self.0.log.sync()
    }

    /// Await this in the place of [`Self::sync`] if the act must never be done twice. It waits out an outage of the bucket.
    pub fn secure(&self) -> BoxFuture<'static, Result<(), SessionError>> {
        self.0.log.secure()
    }

    /// Whether another machine may have taken the run over unnoticed. [`Self::secure`] finds out.
    pub fn may_be_lost(&self) -> bool {
        self.0.log.may_be_lost()
    }

    /// See [`Log::store_after`].
    pub fn store_after(&self, ready: Prerequisite) -> Result<(), dsh_records::StoreError> {
        self.0.log.store_after(ready)
    }

    /// See [`Log::next_sync`].
    pub fn next_sync(&self) -> BoxFuture<'static, bool> {
        self.0.log.next_sync()
    }

    /// Stored events. The range is cut to those that exist.
    pub fn events(
        &self,
        range: Range<Seq>,
    ) -> BoxFuture<'static, Result<Vec<SessionEvent>, SessionError>> {
        self.0.log.read(range)
    }

    /// Every event from `from` on, for ever. A slow follower never slows the session, and misses nothing.
    pub fn follow(
        &self,
        mut from: Seq,
    ) -> impl Stream<Item = Result<Arc<SessionEvent>, SessionError>> + Send + use<> {
        let session = self.clone();
        let (mut live, mut stored) =
            self.read(|state| (self.0.followers.subscribe(), state.position.next_seq()));
        async_stream::try_stream! {
            loop {
                while from < stored {
                    let end = stored.min(from + PAGE);
                    for event in session.events(from..end).await? {
                        yield Arc::new(event);
                    }
                    from = end;
                }
                match live.recv().await {
                    Ok(event) if event.seq < from => {}
                    Ok(event) if event.seq == from => {
                        from += 1;
                        yield event;
                    }
                    _ => stored = session.next_seq(),
                }
            }
        }
    }

    /// Adds a message to the end of a queue. It wakes no agent; [`crate::seams::Agents::send`] does.
    pub fn enqueue(&self, target: Queue, message: Message) -> Result<Seq, SessionError> {
        let start = self.read(|state| state.inbox.queue(target).len());
        self.append(Event::InboxSplice(InboxSplice {
            target,
            start,
            removed_count: 0,
            inserted: vec![Arc::new(message)],
        }))
    }

    /// Takes a message out of the inbox, if it is still waiting there.
    pub fn withdraw(&self, id: &MessageId) -> Result<(), SessionError> {
        for target in [Queue::NextTurn, Queue::NextStep] {
            let place = self.read(|it| it.inbox.queue(target).iter().position(|it| it.id == *id));
            if let Some(start) = place {
                let splice = InboxSplice { target, start, removed_count: 1, inserted: Vec::new() };
                self.append(Event::InboxSplice(splice))?;
            }
        }
        Ok(())
    }

    /// Makes sure that the model's latest word on `topic` is `text`, by appending it if it is not.
    /// Call it before each step: what was compacted away then comes back by itself.
    pub fn tell_context(&self, topic: &str, text: String) -> Result<(), SessionError> {
        if self.read(|state| state.settings.preset.no_context) {
            return Ok(());
        }
        let text = self.0.secrets.redact(text);
        if !self
            .read(|state| state.history.context(topic).is_some_and(|told| told.texts().eq([&text])))
        {
            let message = Message::new(
                Role::User,
                Source::Context { topic: topic.into() },
                vec![Block::text(text)],
            );
            self.append(Event::UserMessage(Arc::new(message)))?;
        }
        Ok(())
    }

    /// Tells the user, in whichever front end, and not the model.
    pub fn notify(&self, text: impl Into<String>) -> Result<Seq, SessionError> {
        self.append(Event::Notice(Notice { text: text.into() }))
    }
}
