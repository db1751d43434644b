//! `dsh headless`.

use std::io::{IsTerminal, Read, stdin};

use anyhow::{Context, Result, bail, ensure};
use dsh_actors::new_id;
use dsh_events::{ROOT, SessionId};
use dsh_headless::{Config, Job};

use crate::{
    args::{AgentFlags, Usage},
    shell::Shell,
};

/// Twice what the largest context windows hold.
const LONGEST_TASK: u64 = 8 << 20;

#[derive(clap::Args, Default, PartialEq)]
pub struct Headless {
    /// What to do; "-" reads it from stdin
    pub task: Vec<String>,
    /// Continue this session instead of starting one
    #[arg(long, value_name = "SESSION")]
    session_id: Option<String>,
    #[command(flatten)]
    run: RunFlags,
}

#[derive(clap::Args, Default, PartialEq)]
pub struct RunFlags {
    /// Print a line of JSON for each thing that happens
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    agent: AgentFlags,
}

impl Headless {
    pub fn run(self, shell: &Shell) -> Result<u8> {
        let session = self.session_id.map(|given| shell.session(Some(&given))).transpose()?;
        let task = if self.task.is_empty() && !stdin().is_terminal() {
            "-".into()
        } else {
            self.task.join(" ")
        };
        self.run.run(shell, session.map(|tree| tree.id().clone()), Some(task))
    }
}

impl RunFlags {
    /// Without a `session`, starts one.
    pub fn run(
        self,
        shell: &Shell,
        session: Option<SessionId>,
        task: Option<String>,
    ) -> Result<u8> {
        // A subagent runs only under its parent, so it is the whole tree that goes on.
        let session = match session.as_ref().map(|id| (id, id.split())) {
            Some((id, (root, member))) if member != ROOT && task.is_some() => {
                bail!(Usage(format!(
                    "{id} is a subagent, and only its parent talks to it; tell the root: dsh resume {root} MESSAGE"
                )))
            }
            split => split.map(|(_, (root, _))| root),
        };
        let composition = shell.compose("headless")?;
        let job = Job {
            create: session.is_none(),
            session: session.unwrap_or_else(|| new_id().into()),
            task: task.map(read_task).transpose()?,
            task_id: new_id().into(),
            json: self.json,
            options: self.agent.options()?,
        };
        shell.boot(composition.rows_for("headless", &Config { job: Some(job) })?)
    }
}

fn read_task(mut task: String) -> Result<String> {
    if task == "-" {
        let mut bytes = Vec::new();
        stdin()
            .take(LONGEST_TASK + 1)
            .read_to_end(&mut bytes)
            .context("cannot read the task from stdin")?;
        ensure!(
            bytes.len() as u64 <= LONGEST_TASK,
            "the task is over {LONGEST_TASK} bytes; put it in a file, and name the file in the task"
        );
        task = String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').into();
    }
    ensure!(
        !task.trim().is_empty(),
        Usage("there is no task; give one, as in: dsh headless \"fix the failing test\"".into())
    );
    Ok(task)
}
