//! Shows the user the processes that outlive a command's bash, as after `server &`.
//!
//! They become a job of the kind [`LEFT_RUNNING`], so the user can see and stop them, and is asked
//! before they are killed. Every command ends here, whether a call or a job was waiting for it.

use dsh_actors::{
    CancellationToken,
    seams::{JobWindow, NewJob, Ports, ProcessControl},
};
use dsh_events::JobStatus;
use dsh_projections::LEFT_RUNNING;
use futures_util::FutureExt;

use crate::{
    command::alongside,
    launcher::{Launcher, Place},
};

/// All the processes of one command.
pub struct Descendants {
    /// Cancelling this kills them.
    stop: CancellationToken,
    /// This is cancelled once none of them is left.
    pub gone: CancellationToken,
    ports: Ports,
}

impl Descendants {
    pub fn of(control: &dyn ProcessControl) -> Self {
        let (stop, gone) = (CancellationToken::new(), CancellationToken::new());
        let alive = gone.clone().drop_guard();
        control.kill_after(stop.clone().cancelled_owned().map(|()| drop(alive)).boxed());
        Self { stop, gone, ports: control.ports() }
    }

    /// Makes a job of those that are still alive. No front end lists a subagent's jobs, and a
    /// profile without the row `jobs` has nowhere to list any.
    pub async fn show_to_the_user(self, launcher: &Launcher, place: Place, command: &str) {
        let (Self { stop, gone, ports }, Place { session, revoked, .. }) = (self, place);
        if gone.is_cancelled() || !session.id().is_root() {
            return;
        }
        let Ok(jobs) = launcher.jobs() else { return };
        let (label, unread) = (format!("left running by: {command}"), Box::new(String::new));
        let job = NewJob { kind: LEFT_RUNNING, label, announced: false, unread };
        let Ok(job) = jobs.register(session, job).await else { return };
        job.window.set(JobWindow { ports, latest: Box::new(String::new) }).ok();
        launcher.scope.spawn(async move {
            alongside(job.stop.cancelled().map(|()| stop.cancel()), gone.cancelled()).await;
            let was_killed = stop.is_cancelled() || revoked.is_cancelled();
            let status = if was_killed { JobStatus::Killed } else { JobStatus::Completed };
            job.settle(status, String::new(), None);
        });
    }
}
