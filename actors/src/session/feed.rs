//! Hands a session's events to a front end in order, and knows how far that has come.

use std::{pin::pin, sync::Arc};

use dsh_events::{Seq, SessionEvent};
use futures_util::StreamExt;
use tokio::sync::watch;

use crate::{Scope, Session};

pub struct Feed {
    pub session: Session,
    /// It unwinds when the feed stops.
    pub scope: Scope,
    /// The seq after the last event that was handled.
    handled: watch::Receiver<Seq>,
}

impl Feed {
    /// Runs `handle` on each event from `from` on, one at a time, until the session is closed.
    pub fn start<F: Future<Output = ()> + Send>(
        scope: &Scope,
        session: Session,
        from: Seq,
        handle: impl Fn(Arc<SessionEvent>) -> F + Send + 'static,
    ) -> Self {
        let (scope, events) = (scope.child(), session.follow(from));
        let (progress, handled) = watch::channel(from);
        scope.spawn(async move {
            let mut events = pin!(events);
            while let Some(Ok(event)) = events.next().await {
                let next = event.seq + 1;
                handle(event).await;
                progress.send_replace(next);
            }
        });
        Self { session, scope, handled }
    }

    /// Waits until every event so far has been handled, or never will be.
    pub async fn caught_up(&self) {
        let end = self.session.next_seq();
        self.handled.clone().wait_for(|handled| *handled >= end).await.ok();
    }

    /// Handles the events so far, and no later one.
    pub async fn stop(&self) {
        self.caught_up().await;
        self.scope.unwind().await;
    }
}
