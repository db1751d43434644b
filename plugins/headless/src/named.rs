//! Opens a run that may have been started before, here or on another machine.

use std::time::Duration;

use anyhow::{Result, ensure};
use dsh_actors::{Desk, Misuse, Session, seams::Change, stdio::warn_soon};
use dsh_events::SessionName;
use dsh_projections::{Digest, SessionState, SessionStatus};
use dsh_records::StoreError;

use crate::Job;

const RETRY: Duration = Duration::from_secs(1);

impl Job {
    /// Makes it the run of this name, whose task counts once however often it is given.
    pub fn named(mut self, name: String) -> Self {
        self.task_id = format!("task-{}", self.digest()).into();
        Self { session: dsh_actors::id_for(&name), name: Some(name), ..self }
    }

    fn digest(&self) -> String {
        let workflow = self.workflow.as_ref().map(|it| (&it.source, it.args.to_string()));
        let work = (self.task.as_deref().map(str::trim), workflow);
        format!("{:016x}", Digest::default().then(&work).0)
    }

    fn has_work(&self) -> bool {
        self.task.is_some() || self.workflow.is_some()
    }

    /// Waits while the run is another machine's, or its bucket is down. A named one also waits for a process of this home.
    pub(crate) async fn open(&self, desk: &Desk) -> Result<Session> {
        let mut said = None;
        loop {
            let error = match self.try_to_open(desk).await {
                Err(error) => error,
                opened => return opened,
            };
            let why = match error.downcast_ref::<StoreError>() {
                Some(StoreError::Held { id, pid }) if self.name.is_some() => {
                    format!("session {id} is open in process {pid}")
                }
                Some(it @ (StoreError::HeldElsewhere { .. } | StoreError::Unreachable { .. })) => {
                    it.to_string()
                }
                _ => return Err(error),
            };
            if said.as_ref() != Some(&why) {
                warn_soon(&format!("waiting: {why}"));
            }
            said = Some(why);
            tokio::time::sleep(RETRY).await;
        }
    }

    async fn try_to_open(&self, desk: &Desk) -> Result<Session> {
        let (id, options) = (self.session.clone(), &self.options);
        let Some(name) = &self.name else {
            return if self.create {
                desk.create(id, options).await
            } else {
                desk.open(id, options).await
            };
        };
        let no_task = || Misuse(format!("there is no run named {name:?}; give a task to start it"));
        let session = match desk.take(id.clone()).await {
            Err(error) if matches!(error.downcast_ref(), Some(StoreError::NoSession(_))) => {
                ensure!(self.has_work(), no_task());
                desk.begin(id.clone(), options).await?
            }
            taken => taken?,
        };
        session.read(|state| self.check(name, state))?;
        if session.read(|state| state.outline.name.is_none()) {
            ensure!(self.has_work(), no_task());
            let naming = SessionName { name: name.clone(), task: self.digest() };
            desk.change(&session, Change::Name(naming)).await?;
        }
        // A run that is over needs no files to print its answer.
        match session.read(is_over) {
            true => Ok(session),
            false => desk.open(id, options).await,
        }
    }

    fn check(&self, name: &str, state: &SessionState) -> Result<(), Misuse> {
        let why = match (&state.outline.name, &state.settings.named_task) {
            (None, _) if !has_begun(state) => return Ok(()),
            (Some(own), task) if own == name => {
                if !self.has_work() || *task == Some(self.digest()) {
                    return Ok(());
                }
                "was started with another task"
            }
            _ => "would have the id of a session that was not started under that name",
        };
        let id = &self.session;
        Err(Misuse(format!(
            "the run named {name:?} {why}. Choose another name, tell it more with \"dsh resume {id} MESSAGE\", or delete it with \"dsh rm {id}\""
        )))
    }
}

fn has_begun(state: &SessionState) -> bool {
    state.position.at().turn > 0 || state.scripts.ended.is_some() || state.has_work()
}

fn is_over(state: &SessionState) -> bool {
    has_begun(state) && SessionStatus::of(state) == SessionStatus::Idle || state.attempts.is_lost
}
