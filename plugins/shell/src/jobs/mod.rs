//! Provides the `jobs` seam.
//!
//! The journal says which jobs should be running, and this process knows which are. One that only
//! the journal has is lost, whether to a crash, an exit, a fork or a restarted plugin.

mod command;
mod notices;
#[cfg(test)]
mod tests;
pub mod tools;

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, OnceLock},
};

use dsh_actors::{
    CancellationToken, Plugin, Reply, Scope, Session, SessionError,
    hooks::{PreStep, TurnStopping},
    seams::{Job, JobWindow, Jobs, JobsProvider, NewJob},
    tool::ToolError,
};
use dsh_events::{Event, JobId, JobRegistered, JobSettled, JobStatus, Message, SessionId};
use dsh_projections::{JobRow, LEFT_RUNNING, one_line};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

const LABEL_BYTES: usize = 120;

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
struct Config {
    /// How many may run at once in a session, open shells included.
    max_jobs: usize,
    /// How many turns the ends of jobs may start before a person speaks again.
    max_wake_ups: u32,
}

impl Default for Config {
    fn default() -> Self {
        Self { max_jobs: 10, max_wake_ups: 3 }
    }
}

pub fn plugin() -> Plugin {
    Plugin::new("jobs", |config: Config, context| {
        let board = Board { config, scope: context.scope.clone(), memory: Arc::default() };
        let (stepping, stopping) = (board.clone(), board.clone());
        context.around(PreStep, move |mut step, next| {
            let lost = stepping.settle_lost(&step.session);
            async move {
                step.messages.splice(..0, lost?.into_iter().map(Arc::new));
                next.run(step).await
            }
        });
        context.on(TurnStopping, move |session| {
            std::future::ready(stopping.warn_of_exit(&session).map_err(Into::into))
        });
        context.register(board.command());
        context.provide::<Jobs>(Box::new(board)).map(drop)
    })
    .provides::<Jobs>()
}

#[derive(Clone)]
struct Board {
    config: Config,
    scope: Scope,
    memory: Arc<Mutex<Memory>>,
}

type Key = (SessionId, JobId);

#[derive(Default)]
struct Memory {
    live: HashMap<Key, Live>,
    /// The jobs whose last output has been read.
    collected: HashSet<Key>,
}

struct Live {
    job: NewJob,
    stop: CancellationToken,
    ended: CancellationToken,
    window: Arc<OnceLock<JobWindow>>,
    /// Whether the model has been told that the job will end with this process.
    warned: bool,
}

fn key(session: &Session, id: &JobId) -> Key {
    (session.id().clone(), id.clone())
}

/// What a command has left running is for people only. The model cannot name it, is not told of
/// its end, and is not refused a job because of it.
fn is_known_to_model(kind: &str) -> bool {
    kind != LEFT_RUNNING
}

fn alive_in_journal(session: &Session) -> Vec<JobRow> {
    session
        .read(|state| state.jobs.running.iter().chain(&state.jobs.left_running).cloned().collect())
}

impl Board {
    /// Ends each job that the journal has and this process lacks. It returns the notices that it has
    /// queued for the model, which hears only of the jobs that it knows.
    fn settle_lost(&self, session: &Session) -> Result<Vec<Message>, SessionError> {
        let mut lost = alive_in_journal(session);
        lost.retain(|row| !self.memory.lock().live.contains_key(&key(session, &row.id)));
        let mut queued = Vec::new();
        for row in lost {
            let (id, status) = (row.id.clone(), JobStatus::Lost);
            if is_known_to_model(&row.kind) {
                queued.push(notices::queue_end(session, &JobRow { status, ..row })?);
            }
            let end = JobSettled { id, status, output: String::new(), exit_code: None };
            session.append(Event::JobSettled(end))?;
        }
        Ok(queued)
    }

    fn rows(&self, session: &Session) -> Result<Vec<JobRow>, ToolError> {
        self.settle_lost(session)?;
        let mut rows: Vec<_> = session.read(|state| state.jobs.rows().cloned().collect());
        let memory = self.memory.lock();
        for row in &mut rows {
            if memory.live.get(&key(session, &row.id)).is_some_and(|job| job.stop.is_cancelled()) {
                row.status = JobStatus::Stopping;
            }
        }
        Ok(rows)
    }

    fn row(&self, session: &Session, id: &JobId) -> Result<JobRow, ToolError> {
        self.rows(session)?.into_iter().find(|row| row.id == *id).ok_or_else(|| {
            ToolError::new("JOB_NOT_FOUND", format!("there is no job {id}; job_list names them"))
        })
    }

    /// `look` gets the job if it is still running.
    fn with_live<T>(
        &self,
        session: &Session,
        id: &JobId,
        look: impl FnOnce(&Live) -> T,
    ) -> Result<Option<T>, ToolError> {
        self.row(session, id)?;
        Ok(self.memory.lock().live.get(&key(session, id)).map(look))
    }

    fn add(&self, session: Session, new: NewJob) -> Result<Job, ToolError> {
        self.settle_lost(&session)?;
        let (running, id) =
            session.read(|state| (state.jobs.running.len(), state.jobs.next_id(new.kind)));
        if running >= self.config.max_jobs && is_known_to_model(new.kind) {
            return Err(ToolError::new(
                "TOO_MANY_JOBS",
                format!(
                    "{running} jobs are running, which is the limit; wait for one, or kill one"
                ),
            ));
        }
        let mut label = one_line(&new.label);
        if label.len() > LABEL_BYTES {
            label.replace_range(label.floor_char_boundary(LABEL_BYTES).., "…");
        }
        let registered = JobRegistered { id: id.clone(), kind: new.kind.into(), label };
        session.append(Event::JobRegistered(registered))?;

        let (job, end) = Job::new(id.clone());
        let (stop, ended, key) = (job.stop.clone(), CancellationToken::new(), key(&session, &id));
        let window = job.window.clone();
        let live =
            Live { job: new, stop: stop.clone(), ended: ended.clone(), window, warned: false };
        self.memory.lock().live.insert(key.clone(), live);
        // If this plugin stops, nobody could read the job or kill it, so it stops too.
        let (board, guards) = (self.clone(), (stop.drop_guard(), ended.drop_guard()));
        self.scope.spawn(async move {
            let end = end.await;
            let live = board.memory.lock().live.remove(&key);
            if let (Ok(end), Some(live)) = (end, live) {
                // If the journal has failed the loop says so, and the job is later found lost.
                board.settle(&session, end, live.job.announced).await.ok();
            }
            drop(guards);
        });
        Ok(job)
    }

    async fn settle(
        &self,
        session: &Session,
        end: JobSettled,
        announced: bool,
    ) -> Result<(), ToolError> {
        let (id, status) = (end.id.clone(), end.status);
        session.append(Event::JobSettled(end))?;
        if status == JobStatus::Lost || (announced && status != JobStatus::Killed) {
            self.announce(session, &self.row(session, &id)?).await?;
        }
        Ok(())
    }

    async fn collect(self, session: Session, id: JobId) -> Result<(JobRow, String), ToolError> {
        let (row, key) = (self.row(&session, &id)?, key(&session, &id));
        let Some(seq) = row.settled_at else {
            let unread = self.with_live(&session, &id, |live| (live.job.unread)())?;
            return Ok((row, unread.unwrap_or_default()));
        };
        notices::withdraw_end(&session, &id)?;
        let event = session.events(seq..seq + 1).await?.pop().map(|event| event.event);
        match event {
            Some(Event::JobSettled(end)) if self.memory.lock().collected.insert(key) => {
                Ok((row, end.output))
            }
            _ => Ok((row, String::new())),
        }
    }
}

impl JobsProvider for Board {
    fn register(&mut self, session: Session, job: NewJob) -> Reply<Result<Job, ToolError>> {
        Reply::Now(self.add(session, job))
    }

    fn list(&mut self, session: Session) -> Reply<Result<Vec<JobRow>, ToolError>> {
        Reply::Now(self.rows(&session))
    }

    fn read(&mut self, session: Session, id: JobId) -> Reply<Result<(JobRow, String), ToolError>> {
        Reply::later(self.clone().collect(session, id))
    }

    fn ending(
        &mut self,
        session: Session,
        id: JobId,
    ) -> Reply<Result<CancellationToken, ToolError>> {
        let over = || {
            let token = CancellationToken::new();
            token.cancel();
            token
        };
        let ending = self.with_live(&session, &id, |live| live.ended.child_token());
        Reply::Now(ending.map(|ending| ending.unwrap_or_else(over)))
    }

    fn kill(&mut self, session: Session, id: JobId) -> Reply<Result<bool, ToolError>> {
        let asked = self.with_live(&session, &id, |live| live.stop.cancel());
        Reply::Now(asked.map(|asked| asked.is_some()))
    }
}

/// Ends a job that could not start. The call's own error says so, and no notice does.
pub async fn abandon(jobs: &Jobs, session: &Session, job: Job, error: ToolError) -> ToolError {
    let (ending, id) = (jobs.ending(session.clone(), job.id.clone()), job.id.clone());
    job.settle(JobStatus::Failed, error.message.clone(), None);
    if let Ok(ending) = ending.await {
        ending.cancelled().await;
    }
    jobs.read(session.clone(), id).await.err().unwrap_or(error)
}
