//! What a session last knew of its workspace's files, and what may have changed them unwatched.

use std::collections::BTreeSet;

use dsh_events::{BlobId, CallId, Effects, Event, GitHead, Millis, SessionEvent, Snapshot};
use serde::{Deserialize, Serialize};

use crate::{LEFT_RUNNING, Projection};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LatestSnapshot {
    /// The tree of the latest snapshot that did not fail.
    pub tree: Option<BlobId>,
    pub whole: Option<BlobId>,
    pub repositories: Option<BlobId>,
    /// The git work of the latest snapshot that recorded any.
    pub git_work: Option<BlobId>,
    pub head: Option<GitHead>,
    pub time: Millis,
    /// Why the latest snapshot failed, if it did.
    pub failure: Option<String>,
    pub pinned: BTreeSet<String>,
    /// A call that may change any file has started, and no snapshot has seen its end.
    pub unwatched_call: Option<CallId>,
    /// A background job has ended since the files were last looked at.
    pub job_ended: bool,
}

impl LatestSnapshot {
    /// Takes in a snapshot that did not fail.
    pub fn take(&mut self, snapshot: &Snapshot, time: Millis) {
        (self.tree, self.whole) = (snapshot.tree.clone(), snapshot.whole.clone());
        (self.repositories, self.head) = (snapshot.repositories.clone(), snapshot.head.clone());
        self.git_work = snapshot.git_work.clone().or(self.git_work.take());
        self.time = time;
    }
}

impl Projection for LatestSnapshot {
    fn apply(&mut self, event: &SessionEvent) {
        match &event.event {
            Event::Snapshot(snapshot) => {
                (self.unwatched_call, self.job_ended) = (None, false);
                self.failure = snapshot.failure.clone();
                self.pinned.extend(snapshot.pinned.iter().cloned());
                if snapshot.tree.is_some() {
                    self.take(snapshot, event.time);
                }
            }
            Event::ToolStart(start) if start.effects == Effects::Irreversible => {
                self.unwatched_call = self.tree.as_ref().map(|_| start.call_id.clone());
                self.job_ended = false;
            }
            Event::ToolResult(result) if result.message.tool_call_id == self.unwatched_call => {
                self.unwatched_call.take_if(|_| !result.is_cut_off());
            }
            // What a command left running may be a daemon, beside which the user works for hours.
            Event::JobSettled(end) if !end.id.as_str().starts_with(LEFT_RUNNING) => {
                self.job_ended = true
            }
            _ => {}
        }
    }
}
