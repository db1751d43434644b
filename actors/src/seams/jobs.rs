//! Work that goes on after the call that started it has returned.

use std::sync::{Arc, OnceLock};

use dsh_events::{JobId, JobSettled, JobStatus};
use dsh_projections::JobRow;
use tokio::sync::oneshot;

use super::Ports;
use crate::{CancellationToken, Session, seam, tool::ToolError};

seam! {
    /// Journals each session's jobs, and tells the model how they end. It does not run them.
    pub Jobs: JobsProvider = "jobs" {
        /// Call it before the work starts: it fails if the session has too many jobs.
        fn register(session: Session, job: NewJob) -> Result<Job, ToolError>;
        fn list(session: Session) -> Result<Vec<JobRow>, ToolError>;
        /// The job, and its unread output. Whoever reads its end gets no notice of it.
        fn read(session: Session, id: JobId) -> Result<(JobRow, String), ToolError>;
        /// A token that is cancelled once the job has ended.
        fn ending(session: Session, id: JobId) -> Result<CancellationToken, ToolError>;
        /// Asks the job to stop. It is false if the job had already ended.
        fn kill(session: Session, id: JobId) -> Result<bool, ToolError>;
    }
}

pub struct NewJob {
    /// The first part of its id.
    pub kind: &'static str,
    pub label: String,
    /// Whether the model is told of its end. An open shell has no result to wait for.
    pub announced: bool,
    /// Takes what it has written since the last call.
    pub unread: Box<dyn Fn() -> String + Send + Sync>,
}

/// Held by the task that does the work. A job that is dropped unsettled is lost.
pub struct Job {
    pub id: JobId,
    /// Cancelled when the work should stop.
    pub stop: CancellationToken,
    /// Set it once the work has started.
    pub window: Arc<OnceLock<JobWindow>>,
    end: oneshot::Sender<JobSettled>,
}

/// What a person can see of a running job, without taking anything from the model.
pub struct JobWindow {
    pub ports: Ports,
    /// The end of its unread output.
    pub latest: Box<dyn Fn() -> String + Send + Sync>,
}

impl Job {
    /// For providers: a job, and where its end arrives.
    pub fn new(id: JobId) -> (Self, oneshot::Receiver<JobSettled>) {
        let (end, ended) = oneshot::channel();
        (Self { id, stop: CancellationToken::new(), window: Arc::default(), end }, ended)
    }

    pub fn settle(self, status: JobStatus, output: String, exit_code: Option<i32>) {
        self.end.send(JobSettled { id: self.id, status, output, exit_code }).ok();
    }
}
