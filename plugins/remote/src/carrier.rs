//! The command that carries the link, such as `ssh host`: starting it, and saying why it failed.

use std::{io, process::Stdio, time::Duration};

use anyhow::{Context, Result, ensure};
use dsh_actors::{LastWords, Launch, tool::ToolError};
use dsh_events::ToolCode;
use rustix::process::{Pid, Signal, kill_process_group, set_parent_process_death_signal, setsid};
use tokio::{
    process::{Child, Command},
    time::timeout,
};
use tokio_util::task::AbortOnDropHandle;

use crate::wire::{Hello, Inlet, Outlet, VERSION};

const FLAG: &str = "--worker";
/// This program is the carrier for a machine that a plugin serves, and hands the plugin only its
/// declared keys.
const THIS_PROGRAM: &str = "/proc/self/exe";
/// How much of the end of what it printed an error quotes.
const QUOTED_BYTES: usize = 600;
/// How long the carrier may take from the end of its output to its exit.
const LAST_WORDS: Duration = Duration::from_millis(500);

pub type Ends = (Inlet, Outlet);

/// The program and arguments that start a worker. No shell of this machine sees them.
pub fn words(command: &str) -> Result<Vec<String>> {
    let mut words = shlex::split(command).with_context(|| {
        format!("the remote command {command:?} has a quote that is not closed")
    })?;
    ensure!(
        words.first().is_some_and(|first| !first.is_empty() && !first.starts_with('-')),
        "{command:?} is no remote; give an ssh host, or a command such as \"docker exec -i NAME\""
    );
    if let [only] = &words[..]
        && let Some(machine) = only.strip_prefix("plugin:")
    {
        return Ok([THIS_PROGRAM, "plugin", "carry", machine, FLAG].map(String::from).into());
    }
    if let [host] = &words[..]
        && !host.contains('/')
    {
        words.splice(..0, ["ssh", "-T"].map(String::from));
    }
    if words.last().is_some_and(|last| !last.ends_with(FLAG)) {
        words.extend(["dsh", FLAG].map(String::from));
    }
    Ok(words)
}

/// Dropping this kills the carrier's process group.
pub struct Carrier {
    child: Child,
    errors: LastWords,
    reading_errors: AbortOnDropHandle<()>,
}

impl Carrier {
    pub async fn connect(
        words: &[String],
        hello: &Hello,
    ) -> Result<(Self, Ends, Launch), ToolError> {
        let shown = words.join(" ");
        let failed = |why: String| {
            ToolError::new(
                ToolCode::REMOTE_UNAVAILABLE,
                format!("cannot reach a worker by {shown:?}: {why}"),
            )
        };
        let (mut carrier, (mut inlet, mut outlet)) =
            Self::start(words, hello.patience).map_err(|error| failed(error.to_string()))?;
        let version = match inlet.greeting().await {
            Ok(version) => version,
            Err(error) => {
                carrier.errors.add(inlet.printed());
                let why = carrier.explain(error).await;
                return Err(failed(format!(
                    "{why}. It must log in without asking, and find dsh on the PATH there; to name \
                     another place, end the command with \"/path/to/dsh {FLAG}\""
                )));
            }
        };
        if version != VERSION {
            let message = format!(
                "the dsh that {shown:?} starts is version {version:.40}, and this one is \
                 {VERSION}; install the same version on both machines"
            );
            return Err(ToolError::new(ToolCode::REMOTE_VERSION, message));
        }
        let introduction = async {
            outlet.write(hello).await?;
            outlet.flush().await?;
            inlet.read().await
        };
        match introduction.await {
            Ok(launch) => Ok((carrier, (inlet, outlet), launch)),
            Err(error) => Err(failed(format!(
                "{}. It must pass stdin and stdout on untouched, as docker and kubectl do with -i",
                carrier.explain(error).await
            ))),
        }
    }

    fn start(words: &[String], patience: Duration) -> io::Result<(Self, Ends)> {
        let (program, arguments) = words.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let mut command = Command::new(program);
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // Some carriers pass their whole environment on. Tokens stay, as it may log in with one.
        for name in std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
            let is_wanted =
                program == THIS_PROGRAM || words.iter().any(|word| word.contains(&name));
            if name.ends_with("API_KEY") && !is_wanted {
                command.env_remove(name);
            }
        }
        // The carrier leaves the terminal, so that Ctrl-C cancels a turn and not the link, and no
        // prompt is drawn.
        let detach = || {
            setsid()?;
            Ok(set_parent_process_death_signal(Some(Signal::TERM))?)
        };
        // SAFETY: `detach` makes two system calls, and neither allocates nor locks.
        let mut child = unsafe { command.pre_exec(detach) }.spawn()?;
        let (Some(input), Some(output), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let errors = LastWords::default();
        let reading_errors = AbortOnDropHandle::new(tokio::spawn(errors.clone().keep(stderr)));
        let ends = (Inlet::new(Box::new(output), patience), Outlet::new(Box::new(input)));
        Ok((Self { child, errors, reading_errors }, ends))
    }

    /// What went wrong, with its exit status and the last that it printed.
    pub async fn explain(&mut self, error: io::Error) -> String {
        let mut why = error.to_string();
        if matches!(error.kind(), io::ErrorKind::UnexpectedEof | io::ErrorKind::BrokenPipe) {
            let ending = async { tokio::join!(self.child.wait(), &mut self.reading_errors) };
            timeout(LAST_WORDS, ending).await.ok();
            why = match self.child.try_wait() {
                Ok(Some(status)) => format!("it ended with {status}"),
                _ => "it closed the link".into(),
            };
        }
        let said = self.errors.quote(QUOTED_BYTES, &Default::default());
        if said.is_empty() { why } else { format!("{why}, and said {said:?}") }
    }

    /// Once its stdin is closed, the worker ends all that it runs, and then itself.
    pub async fn end(mut self, within: Duration) {
        timeout(within, self.child.wait()).await.ok();
    }
}

impl Drop for Carrier {
    fn drop(&mut self) {
        // A child has no id once it has been waited for, so this number cannot be another
        // process's.
        if let Some(leader) = self.child.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
            kill_process_group(leader, Signal::KILL).ok();
        }
    }
}
