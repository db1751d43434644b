//! Background jobs: stopping one, sending a command there, and asking before anything kills them.

use anyhow::Result;
use dsh_actors::{Leaving, Session};
use dsh_projections::{ChatStatus, RunningJob, count, glimpse};

use super::Driver;
use crate::dialog::{Choice, Dialog};

impl Driver {
    /// Whether the user lets `deed` kill these jobs. With none, nobody is asked.
    pub(super) async fn may_kill(&self, jobs: &[RunningJob], deed: &str) -> bool {
        if jobs.is_empty() {
            return true;
        }
        let named: Vec<_> =
            jobs.iter().map(|job| format!("\n  {} {}", job.id, glimpse(&job.label, 60))).collect();
        let title = format!("{deed} kills {}:{}", count(jobs.len(), "running job"), named.concat());
        self.confirm(title).await
    }

    pub(super) async fn confirm(&self, title: String) -> bool {
        let choices = vec![
            Choice::keyed('y', "Yes, go ahead"),
            Choice::keyed('n', "No, leave things as they are"),
        ];
        let asked = self.ui.choose(Dialog::menu(title, choices));
        self.quitting.run_until_cancelled(asked).await == Some(Some(0))
    }

    /// Plugins may warn first. Jobs end with the hold on their session, unless another process has it.
    pub async fn may_leave(&self, session: &Session, how: Leaving) -> bool {
        let deed = match how {
            Leaving::Quit => "Quitting",
            Leaving::New => "A new session",
            Leaving::Switch => "Leaving this session",
            Leaving::Fork => "Going on in a fork",
            Leaving::Rewind => "Going back",
        };
        self.heed_plugins(session, how, deed).await
            && (session.is_elsewhere()
                || self.may_kill(&session.read(ChatStatus::of).jobs, deed).await)
    }

    /// Whether a typed command may take away a permission that jobs are using.
    pub(super) async fn may_narrow(&self, session: &Session, typed: &str) -> bool {
        let status = session.read(ChatStatus::of);
        self.may_kill(status.jobs_killed_by(typed), "A narrower permission").await
    }

    pub(super) async fn show_jobs(&self) -> Result<()> {
        if self.current.lock().await.stored().is_none() {
            self.ui.say("No job is running.");
            return Ok(());
        }
        self.order("/jobs").await?;
        let jobs = self.session().await.read(ChatStatus::of).jobs;
        if jobs.is_empty() {
            return Ok(());
        }
        let choices =
            jobs.iter().map(|job| Choice::new(format!("Stop {}", job.id), glimpse(&job.label, 50)));
        let choices = choices.chain([Choice::keyed('n', "Leave them running")]).collect();
        let chosen = self.ui.choose(Dialog::menu("Stop a job?", choices)).await;
        match chosen.and_then(|place| jobs.get(place)) {
            Some(job) => self.order(&format!("/jobs stop {}", job.id)).await.map(drop),
            None => Ok(()),
        }
    }
}
