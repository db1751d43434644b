//! A session's jobs: all that are running, and the latest that have ended.

use std::collections::{BTreeMap, VecDeque};

use dsh_events::{Event, JobId, JobStatus, Queue, Seq, SessionEvent, Source};
use serde::{Deserialize, Serialize};

use crate::Projection;

const SETTLED_KEPT: usize = 50;
/// The kind of job that stands for what a command has left running, as with `server &`.
pub const LEFT_RUNNING: &str = "child";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct JobTable {
    pub running: Vec<JobRow>,
    /// Those of the kind [`LEFT_RUNNING`]. They are shown to people, and the model has no handle on them.
    pub left_running: Vec<JobRow>,
    settled: VecDeque<JobRow>,
    /// How many of each kind there have been.
    counts: BTreeMap<String, u32>,
    /// How many turns plugins have asked for since a person last spoke.
    pub unasked_turns: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobRow {
    pub id: JobId,
    pub kind: String,
    pub label: String,
    pub status: JobStatus,
    pub exit_code: Option<i32>,
    /// The number of its `job/settled` event, which holds its last output.
    pub settled_at: Option<Seq>,
}

impl JobTable {
    pub fn rows(&self) -> impl Iterator<Item = &JobRow> {
        self.settled.iter().chain(&self.running)
    }

    pub fn next_id(&self, kind: &str) -> JobId {
        format!("{kind}-{}", self.counts.get(kind).map_or(1, |count| count + 1)).into()
    }
}

impl Projection for JobTable {
    fn apply(&mut self, SessionEvent { seq, event, .. }: &SessionEvent) {
        match event {
            Event::JobRegistered(job) => {
                *self.counts.entry(job.kind.clone()).or_default() += 1;
                let list = if job.kind == LEFT_RUNNING {
                    &mut self.left_running
                } else {
                    &mut self.running
                };
                list.push(JobRow {
                    id: job.id.clone(),
                    kind: job.kind.clone(),
                    label: job.label.clone(),
                    status: JobStatus::Running,
                    exit_code: None,
                    settled_at: None,
                });
            }
            Event::JobSettled(end) => {
                let (status, exit_code, settled_at) = (end.status, end.exit_code, Some(*seq));
                self.left_running.retain(|row| row.id != end.id);
                let ended = self.running.extract_if(.., |row| row.id == end.id);
                self.settled.extend(ended.map(|row| JobRow {
                    status,
                    exit_code,
                    settled_at,
                    ..row
                }));
                self.settled.drain(..self.settled.len().saturating_sub(SETTLED_KEPT));
            }
            Event::InboxSplice(splice) => {
                for message in &splice.inserted {
                    if message.source == Source::User {
                        self.unasked_turns = 0;
                    } else if splice.target == Queue::NextTurn {
                        self.unasked_turns += 1;
                    }
                }
            }
            _ => {}
        }
    }
}
