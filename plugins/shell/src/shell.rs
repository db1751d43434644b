//! A bash that outlives a call: what a terminal and the persistent shell have in common.
//!
//! Each is a job, so it is journaled, and is reported as lost if it dies with the process.

use std::{io, sync::Arc};

use dsh_actors::{
    CancellationToken,
    seams::{Exit, JobWindow, NewJob, Policy, ProcessControl, Stdio},
    tool::ToolError,
};
use dsh_events::JobId;
use futures_util::FutureExt;
use tokio::{
    io::{AsyncWrite, AsyncWriteExt},
    sync::{Mutex, watch},
    time::timeout,
};

use crate::{
    command::{Ending, LINGER, alongside},
    jobs::abandon,
    launcher::{Launcher, Place},
    marker::{Mark, Marker},
    output::Capture,
};

pub struct NewShell<'a> {
    pub kind: &'static str,
    pub label: String,
    pub arguments: &'a [&'a str],
    pub stdio: Stdio,
    pub variables: &'a [(&'a str, &'a str)],
    pub marker: Marker,
    pub scrollback_bytes: usize,
}

/// What the shell is doing. Watchers are woken at every read, so they can tell silence too.
#[derive(Clone, Debug, PartialEq)]
pub enum Activity {
    Marked(Mark),
    /// The shell has ended, and nobody had read this output.
    Ended(Exit, Arc<str>),
}

pub struct Shell {
    pub id: JobId,
    /// The policy that the shell started with, since a running process cannot be given another.
    pub policy: Arc<Policy>,
    pub output: Capture,
    pub control: Box<dyn ProcessControl>,
    pub activity: watch::Sender<Activity>,
    /// Cancel it to kill the shell and all that it started.
    pub stop: CancellationToken,
    input: Mutex<Box<dyn AsyncWrite + Send + Unpin>>,
}

impl Shell {
    pub async fn open(
        launcher: &Launcher,
        place: &Place,
        new: NewShell<'_>,
    ) -> Result<Arc<Self>, ToolError> {
        let NewShell { kind, label, arguments, stdio, variables, mut marker, .. } = new;
        let (jobs, output) = (launcher.jobs()?, launcher.capture(place, new.scrollback_bytes));
        let unread = output.clone();
        let job = NewJob { kind, label, announced: false, unread: Box::new(move || unread.take()) };
        let job = jobs.register(place.session.clone(), job).await?;
        let process = match launcher.bash(place, arguments, stdio, variables).await {
            Ok(process) => process,
            Err(error) => return Err(abandon(&jobs, &place.session, job, error).await),
        };
        let shown = output.clone();
        let latest = Box::new(move || shown.latest());
        job.window.set(JobWindow { ports: process.control.ports(), latest }).ok();
        let opened = Arc::new(Self {
            id: job.id.clone(),
            policy: place.policy.clone(),
            output,
            control: process.control,
            activity: watch::Sender::new(Activity::Marked(Mark::Busy)),
            stop: job.stop.clone(),
            input: Mutex::new(process.stdin.unwrap_or_else(|| Box::new(tokio::io::sink()))),
        });

        let shell = opened.clone();
        launcher.scope.spawn(async move {
            // Bash may complain as it starts, of a locale say, and a closed pipe would kill it.
            let _stderr = process.stderr;
            let reading = shell.output.clone().fill(process.stdout, |bytes| {
                shell.activity.send_modify(|activity| {
                    if let Some(mark) = marker.scan(bytes) {
                        *activity = Activity::Marked(mark);
                    }
                });
            });
            let reading = reading.boxed().shared();
            let ended = job.stop.run_until_cancelled(shell.control.wait());
            let stopped = alongside(reading.clone(), ended).await.is_none();
            shell.control.kill().await;
            timeout(LINGER, reading).await.ok();
            let (exit, output) = (shell.control.wait().await, shell.output.finish());
            let ending = Ending { exit, stopped, output, notes: Vec::new() };
            job.settle(ending.status(), ending.output.clone(), ending.exit_code());
            shell.activity.send_replace(Activity::Ended(exit, ending.output.into()));
        });
        Ok(opened)
    }

    /// The shell counts as busy from now until its next marker.
    pub async fn write(&self, text: &str) -> io::Result<()> {
        self.activity.send_modify(|activity| {
            if let Activity::Marked(mark) = activity {
                *mark = Mark::Busy;
            }
        });
        let mut input = self.input.lock().await;
        input.write_all(text.as_bytes()).await?;
        input.flush().await
    }

    pub async fn wait_for(&self, wanted: impl Fn(&Activity) -> bool) -> Activity {
        match self.activity.subscribe().wait_for(wanted).await {
            Ok(activity) => activity.clone(),
            Err(_) => Activity::Ended(Exit::Lost, Arc::default()),
        }
    }

    /// Waits until it wants a command, or has ended.
    pub async fn rests(&self) -> Activity {
        self.wait_for(|activity| *activity != Activity::Marked(Mark::Busy)).await
    }

    pub fn has_ended(&self) -> bool {
        matches!(*self.activity.borrow(), Activity::Ended(..))
    }

    /// Kills it and all that it started, and waits until they are gone.
    pub async fn close(&self) -> Activity {
        self.stop.cancel();
        self.wait_for(|activity| matches!(activity, Activity::Ended(..))).await
    }
}
