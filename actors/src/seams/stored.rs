//! Reads one stored session, whichever process holds it.

use std::{ops::Range, sync::Arc, time::Duration};

use anyhow::Result;
use dsh_events::{ChangeKind, Member, Seq, SessionEvent, SessionId, Snapshot};
use dsh_projections::SessionState;
use futures_util::Stream;
use serde::Serialize;
use ts_rs::TS;

use super::{Prompt, WorkDiff};
use crate::{blocking::off_thread, session::PAGE};

/// How often a session that another process writes is looked at.
const POLL: Duration = Duration::from_millis(50);

/// One stored session. Every method but `id` and `start` may block, so call them through [`Stored::with`].
pub trait StoredSession: Send + Sync {
    fn id(&self) -> &SessionId;
    /// The first event that it did not inherit from its parent.
    fn start(&self) -> Seq;
    /// Takes in what was appended since the last call, and gives the seq after the last event.
    fn end(&self) -> Result<Seq>;
    /// Whether a process holds its tree now.
    fn is_held(&self) -> bool;
    /// Visits the events in `range` that exist. Those whose kind is not `wanted` are passed over
    /// unparsed, which is several times as fast.
    fn scan(
        &self,
        range: Range<Seq>,
        wanted: &dyn Fn(&str) -> bool,
        visit: &mut dyn FnMut(SessionEvent) -> Result<()>,
    ) -> Result<()>;
    /// The state before the event `end`, from a checkpoint if one is early enough.
    fn state(&self, end: Seq) -> Result<SessionState>;
    /// The event that a number or `turn:N` means.
    fn locate(&self, event: &str) -> Result<Seq>;
    /// Another session of the same tree.
    fn relative(&self, member: Member) -> Result<Stored>;
    /// The highest member of its tree.
    fn last_member(&self) -> Result<Member>;
    /// The request of this event's step.
    fn request(&self, event: Seq) -> Result<SentRequest>;
    /// The diffs of up to `most` of the files that a snapshot found changed.
    fn diffs(&self, snapshot: &Snapshot, most: usize) -> Result<Vec<FileDiff>>;
    /// What the agent and its subagents changed in a turn, or else in all.
    fn changes(&self, turn: Option<u32>) -> Result<WorkDiff>;
    /// The messages of the user's that began a turn, the oldest first.
    fn prompts(&self) -> Result<Vec<Prompt>>;
}

/// Clones refer to the same reader.
#[derive(Clone)]
pub struct Stored(pub Arc<dyn StoredSession>);

impl Stored {
    pub fn id(&self) -> &SessionId {
        self.0.id()
    }

    /// Runs `read` off the actors' thread.
    pub async fn with<T: Send + 'static>(
        &self,
        read: impl FnOnce(&dyn StoredSession) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let session = self.0.clone();
        off_thread(move || read(&*session)).await?
    }

    /// The events in `range` that exist by now.
    pub async fn events(&self, range: Range<Seq>) -> Result<Vec<SessionEvent>> {
        self.with(move |session| {
            let mut events = Vec::new();
            session.scan(range.start..range.end.min(session.end()?), &|_| true, &mut |event| {
                events.push(event);
                Ok(())
            })?;
            Ok(events)
        })
        .await
    }

    /// Every event from `from` on, for ever, by polling. For a session that this process holds,
    /// [`crate::Session::follow`] is quicker and costs nothing while it waits.
    pub fn follow(&self, mut from: Seq) -> impl Stream<Item = Result<SessionEvent>> + Send + use<> {
        let session = self.clone();
        async_stream::try_stream! {
            loop {
                let events = session.events(from..from.saturating_add(PAGE)).await?;
                if events.is_empty() {
                    tokio::time::sleep(POLL).await;
                }
                for event in events {
                    from = event.seq + 1;
                    yield event;
                }
            }
        }
    }
}

pub struct SentRequest {
    /// The event that recorded it.
    pub seq: Seq,
    /// With its system prompt, tools and history.
    pub request: dsh_projections::Request,
    /// The very bytes that the provider got, or why they cannot be made again.
    pub body: Result<String>,
}

#[derive(Clone, Debug, Serialize, TS)]
pub struct FileDiff {
    pub path: String,
    pub kind: ChangeKind,
    /// Unified hunks, without the lines that hold secrets.
    pub patch: String,
}
