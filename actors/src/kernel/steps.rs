//! Keeps a reload out of the middle of a step.

use parking_lot::Mutex;
use tokio::sync::watch;

use crate::{Scope, Session};

#[derive(Default)]
pub(crate) struct Steps {
    pub traffic: watch::Sender<Traffic>,
    /// Sessions whose loop was stopped while they waited for a reload.
    pub stranded: Mutex<Vec<Session>>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Traffic {
    pub under_way: usize,
    pub reload: Reload,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Reload {
    #[default]
    None,
    /// No step may begin.
    Due,
    /// Some step is slow, or waits for another session's, so steps may begin until it ends.
    Overdue,
}

/// While there is one, a reload waits.
pub struct StepUnderWay(watch::Sender<Traffic>);

impl Drop for StepUnderWay {
    fn drop(&mut self) {
        self.0.send_if_modified(|traffic| {
            traffic.under_way -= 1;
            traffic.reload != Reload::None
        });
    }
}

struct Held<'a>(&'a Scope, &'a Session);

impl Drop for Held<'_> {
    fn drop(&mut self) {
        if self.0.is_stopping() {
            self.0.registry().steps.stranded.lock().push(self.1.clone());
        }
    }
}

impl Scope {
    /// A loop holds this from a step's request to its last result. It waits for a reload that is
    /// due, and if that replaces the loop, the new one is asked to resume the session.
    pub async fn begin_step(&self, session: &Session) -> StepUnderWay {
        let traffic = &self.registry().steps.traffic;
        let is_open = |traffic: &Traffic| match traffic.reload {
            Reload::None => true,
            Reload::Due => false,
            Reload::Overdue => traffic.under_way > 0,
        };
        if !is_open(&traffic.borrow()) {
            let _held = Held(self, session);
            traffic.subscribe().wait_for(is_open).await.ok();
        }
        traffic.send_if_modified(|traffic| {
            traffic.under_way += 1;
            false
        });
        StepUnderWay(traffic.clone())
    }
}
