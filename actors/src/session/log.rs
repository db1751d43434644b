//! What a session needs of the place that keeps its events.

use std::ops::Range;

use dsh_events::{Seq, SessionEvent};
use dsh_projections::SessionState;
use dsh_records::StoreError;
use futures_util::FutureExt;

use crate::{BoxFuture, SessionError};

/// Waits until something that an event names would survive a power cut.
pub type Prerequisite = Box<dyn FnOnce() -> Result<(), StoreError> + Send>;

/// Where a journal provider keeps a session's records.
pub trait Log: Send + Sync {
    /// Queues the record of the event that `state` has just taken in. It must not block, and it
    /// must reach the operating system within 50 ms.
    fn append(&self, record: Vec<u8>, event: &SessionEvent, state: &SessionState);

    /// Stores nothing that is queued from now on before `ready` has returned, and nothing at all if
    /// that fails. It may block.
    fn store_after(&self, ready: Prerequisite) -> Result<(), StoreError> {
        ready()
    }

    /// Resolves once all that was queued before this call would survive a power cut.
    fn sync(&self) -> BoxFuture<'static, Result<(), SessionError>>;

    /// As [`Self::sync`], and if there is a bucket, it would survive the loss of this machine too.
    fn secure(&self) -> BoxFuture<'static, Result<(), SessionError>> {
        self.sync()
    }

    /// Whether another machine may have taken the tree over unnoticed.
    fn may_be_lost(&self) -> bool {
        false
    }

    /// If there is a bucket: what tells this home from the others that reach it.
    fn home(&self) -> Option<String> {
        None
    }

    /// As [`Self::sync`], but it asks for none, and waits for one that something else asks for.
    /// It gives `false` if it cannot vouch for that.
    fn next_sync(&self) -> BoxFuture<'static, bool> {
        std::future::ready(false).boxed()
    }

    fn read(
        &self,
        range: Range<Seq>,
    ) -> BoxFuture<'static, Result<Vec<SessionEvent>, SessionError>>;

    /// Fails once the log is closed or a write has failed.
    fn check(&self) -> Result<(), SessionError>;
}

/// The log of a [`crate::Session::draft`].
pub(super) struct Unstored;

impl Log for Unstored {
    fn append(&self, _: Vec<u8>, _: &SessionEvent, _: &SessionState) {}

    fn sync(&self) -> BoxFuture<'static, Result<(), SessionError>> {
        std::future::ready(Err(SessionError::Storage("a draft is not stored".into()))).boxed()
    }

    fn read(&self, _: Range<Seq>) -> BoxFuture<'static, Result<Vec<SessionEvent>, SessionError>> {
        std::future::ready(Ok(Vec::new())).boxed()
    }

    fn check(&self) -> Result<(), SessionError> {
        Ok(())
    }
}
