//! One command in a bash of its own, from its start to what the model is told.

use std::time::Duration;

use dsh_actors::{
    BoxFuture,
    seams::{Exit, JobWindow, ProcessControl, Stdio},
    tool::{Output, ToolError},
};
use dsh_events::JobStatus;
use futures_util::{FutureExt, future::Shared};
use tokio::time::timeout;

use crate::{
    launcher::{Launcher, Place},
    left_running::Descendants,
    output::{Capture, render},
};

/// How long output is awaited after the process has ended. The wait is noticed only if a child
/// still holds the pipe.
pub const LINGER: Duration = Duration::from_millis(50);

/// How long a command has between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(2);

const LOST: &str = "the sandbox or the link to its machine was lost, so the outcome is unknown; \
                    check before you repeat it";
const STDERR: &str = "[stderr]\n";

#[derive(Clone)]
pub struct Streams {
    stdout: Capture,
    stderr: Capture,
}

impl Streams {
    pub fn new(launcher: &Launcher, place: &Place) -> Self {
        Self { stdout: launcher.capture(place, 0), stderr: launcher.capture(place, 0) }
    }

    pub fn text(&self, take: fn(&Capture) -> String) -> String {
        let (mut text, errors) = (take(&self.stdout), take(&self.stderr));
        if !errors.is_empty() {
            text.push_str(if text.is_empty() || text.ends_with('\n') { "" } else { "\n" });
            text.push_str(STDERR);
            text.push_str(&errors);
        }
        text
    }
}

/// A started command. Dropping it kills all its processes.
pub struct Command {
    control: Box<dyn ProcessControl>,
    /// This resolves when no process holds either pipe any more.
    reading: Shared<BoxFuture<'static, ()>>,
    streams: Streams,
    text: String,
    place: Place,
    launcher: Launcher,
}

/// How a command ended.
pub struct Ending {
    pub exit: Exit,
    /// Whether the command was told to stop.
    pub stopped: bool,
    pub output: String,
    pub notes: Vec<String>,
}

impl Command {
    pub async fn start(
        launcher: &Launcher,
        place: &Place,
        command: &str,
        streams: Streams,
    ) -> Result<Self, ToolError> {
        let process = launcher.bash(place, &["-c", "--", command], Stdio::OutputOnly, &[]).await?;
        let stderr = process.stderr.unwrap_or_else(|| Box::new(tokio::io::empty()));
        let stdout = streams.stdout.clone().fill(process.stdout, |_| {});
        let stderr = streams.stderr.clone().fill(stderr, |_| {});
        Ok(Self {
            control: process.control,
            reading: futures_util::future::join(stdout, stderr).map(drop).boxed().shared(),
            streams,
            text: command.to_owned(),
            place: place.clone(),
            launcher: launcher.clone(),
        })
    }

    pub fn window(&self) -> JobWindow {
        let streams = self.streams.clone();
        let latest = Box::new(move || streams.text(Capture::latest));
        JobWindow { ports: self.control.ports(), latest }
    }

    /// Waits until bash ends, or until `stop` does and the whole tree has been killed.
    pub async fn run(self, stop: impl Future<Output = ()>) -> Ending {
        let Self { control, reading, streams, text, place, launcher } = self;
        let descendants = Descendants::of(&*control);
        let ended = alongside(reading.clone(), async {
            tokio::select! {
                biased;
                exit = control.wait() => Some(exit),
                () = stop => None,
            }
        });
        let stopped = ended.await.is_none();
        if stopped {
            control.signal(libc::SIGTERM);
            timeout(GRACE, reading.clone().then(|()| control.wait())).await.ok();
            control.kill().await;
        }
        let exit = control.wait().await;
        timeout(LINGER, futures_util::future::join(reading.clone(), descendants.gone.cancelled()))
            .await
            .ok();
        let outlived = reading.peek().is_none() && !stopped;
        let mut ending = Ending::new(exit, stopped, streams.text(Capture::finish), &text, &place);
        if outlived {
            // Were the pipes closed or left to fill, the child would die or stall at its next write.
            launcher.scope.spawn(reading);
            ending.notes.push(
                "a background process goes on, and its further output is discarded".to_owned(),
            );
        }
        control.release();
        if !stopped {
            descendants.show_to_the_user(&launcher, place, &text).await;
        }
        ending
    }
}

/// Drives `background` for as long as `work` takes.
pub async fn alongside<T>(background: impl Future, work: impl Future<Output = T>) -> T {
    tokio::select! {
        biased;
        never = background.then(|_| std::future::pending()) => never,
        value = work => value,
    }
}

impl Ending {
    pub fn new(exit: Exit, stopped: bool, output: String, command: &str, place: &Place) -> Self {
        // A command that succeeded may well have printed a log full of errors. But a pipeline
        // such as `make 2>&1 | tail` succeeds whatever happens, and has its errors on stdout.
        let complaints = match exit {
            Exit::Code(0) if !command.contains("2>&1") => {
                output.rsplit_once(STDERR).map_or("", |(_, errors)| errors)
            }
            _ => &output,
        };
        let denial = place.policy.explain_failure(complaints, &place.cwd);
        let notes = denial.map(|denial| format!("sandbox: {denial}")).into_iter().collect();
        Self { exit, stopped, output, notes }
    }

    /// Returns the code as a shell would report it.
    pub fn exit_code(&self) -> Option<i32> {
        match self.exit {
            Exit::Code(code) => Some(code),
            Exit::Signal(signal) => Some(128 + signal),
            Exit::Lost => None,
        }
    }

    pub fn status(&self) -> JobStatus {
        match self.exit {
            _ if self.stopped => JobStatus::Killed,
            Exit::Code(0) => JobStatus::Completed,
            Exit::Lost => JobStatus::Lost,
            _ => JobStatus::Failed,
        }
    }

    /// The caller must have stopped the command for no other reason than that it ran past `limit`.
    pub fn into_output(mut self, limit: Duration) -> Output {
        if self.stopped {
            self.notes.insert(0, format!("timed out after {}ms", limit.as_millis()));
        }
        self.notes.extend(match self.exit {
            Exit::Code(0) => None,
            Exit::Code(code) => Some(format!("exit code: {code}")),
            Exit::Signal(signal) => Some(format!("killed by signal: {}", signal_name(signal))),
            Exit::Lost => Some(LOST.to_owned()),
        });
        let exit_code = self.exit_code();
        let mut output = Output::text(render(&self.output, self.notes));
        output.meta.exit_code = exit_code;
        output
    }
}

fn signal_name(signal: i32) -> String {
    macro_rules! named {
        ($($name:ident)*) => {
            match signal {
                $(libc::$name => stringify!($name).to_owned(),)*
                _ => signal.to_string(),
            }
        };
    }
    named!(SIGHUP SIGINT SIGQUIT SIGILL SIGABRT SIGBUS SIGFPE SIGKILL SIGSEGV SIGPIPE SIGALRM SIGTERM SIGSYS)
}
