//! `dsh headless`.

use std::{
    io::{IsTerminal, stdin},
    path::PathBuf,
};

use anyhow::{Result, bail, ensure};
use dsh_actors::{SessionOptions, new_id};
use dsh_events::{ROOT, SessionId, WorkflowStart};
use dsh_headless::{Config, Job, print_failure};
use dsh_tui::Opening;
use serde_json::Value;

use super::{
    task::{piped_task, read_task, read_workflow},
    terminal,
};
use crate::{
    args::{AgentFlags, Misuse},
    limits::require_budget,
    shell::Shell,
};

const LONGEST_NAME: usize = 200;

#[derive(clap::Args, Default, PartialEq)]
pub struct Headless {
    /// What to do; "-" reads it from stdin
    pub task: Vec<String>,
    /// Continue this session instead of starting one
    #[arg(long, value_name = "SESSION")]
    session_id: Option<String>,
    /// Start the run of this name, or go on with it, or print its finished answer
    #[arg(long, value_name = "NAME", conflicts_with = "session_id", value_parser = name)]
    name: Option<String>,
    /// Continue this folder's newest session instead of starting one
    #[arg(short = 'c', long = "continue", conflicts_with_all = ["session_id", "workflow", "name"])]
    pub continues: bool,
    /// Run this script of many agents; the task, if any, is its `args`
    #[arg(long, value_name = "FILE", conflicts_with = "session_id")]
    workflow: Option<PathBuf>,
    /// The workflow's `args`, as JSON
    #[arg(long, value_name = "JSON", requires = "workflow", conflicts_with = "task")]
    #[arg(value_parser = |text: &str| text.parse::<Value>())]
    args: Option<Value>,
    #[command(flatten)]
    run: RunFlags,
}

#[derive(clap::Args, Default, PartialEq)]
pub struct RunFlags {
    /// Print a line of JSON for each thing that happens
    #[arg(long)]
    json: bool,
    /// Print the session's id and return; the run goes on as a durable one, and its approvals wait
    #[arg(long, conflicts_with = "json")]
    detach: bool,
    /// This is the process that --detach has started
    #[arg(long, hide = true)]
    detached: bool,
    /// With --store: run this in the workspace at the start, and after each move to a new folder
    #[arg(long, value_name = "COMMAND")]
    setup: Option<String>,
    /// Work in a copy of the folder; "dsh worktree apply" brings the changes back
    #[arg(long)]
    worktree: bool,
    #[command(flatten)]
    agent: AgentFlags,
    #[command(flatten)]
    tries: crate::scoring::AttemptFlags,
}

fn name(given: &str) -> Result<String> {
    let is_fit = !given.trim().is_empty() && !given.contains(char::is_control);
    ensure!(
        is_fit && given.chars().count() <= LONGEST_NAME,
        "give one line of 1 to {LONGEST_NAME} characters"
    );
    Ok(given.into())
}

impl Headless {
    /// Finds the session to go on with, if there is one.
    fn session(&self, shell: &Shell) -> Result<Option<SessionId>> {
        let is_old = self.continues || self.session_id.is_some();
        let tree = is_old.then(|| shell.session(self.session_id.as_deref())).transpose()?;
        Ok(tree.inspect(|tree| shell.warn_of_flags_left_out(tree)).map(|tree| tree.id().clone()))
    }

    /// Runs `dsh [TASK]`. It opens the terminal interface if there is a terminal and nothing asks
    /// for a plain run.
    pub fn run_bare(self, shell: &Shell) -> Result<u8> {
        let is_plain = self.workflow.is_some() || self.name.is_some() || self.task == ["-"];
        if is_plain || !self.run.is_interactive(shell)? {
            return self.run(shell);
        }
        let session = self.session(shell)?;
        let task = (!self.task.is_empty()).then(|| self.task.join(" "));
        self.run.open(shell, session, task)
    }

    pub fn run(self, shell: &Shell) -> Result<u8> {
        if self.run.detach {
            return super::detach::run_again();
        }
        let json = self.run.json;
        self.attempt(shell).inspect_err(|error| {
            if json {
                print_failure(error)
            }
        })
    }

    fn attempt(self, shell: &Shell) -> Result<u8> {
        if let Some(file) = &self.workflow {
            let task =
                (!self.task.is_empty()).then(|| read_task(self.task.join(" "))).transpose()?;
            let args = self.args.or(task.map(Value::from)).unwrap_or_default();
            return self.run.start(
                shell,
                self.name.map_or(Target::New, Target::Named),
                None,
                Some(read_workflow(file, args)?),
            );
        }
        if let Some(name) = self.name {
            // With no task, a run that exists goes on.
            let task = match self.task.is_empty() {
                true => piped_task()?,
                false => Some(self.task.join(" ")),
            };
            return self.run.start(shell, Target::Named(name), task, None);
        }
        let session = self.session(shell)?;
        if self.continues && self.task.is_empty() {
            return self.run.run(shell, session, piped_task()?);
        }
        let task = if self.task.is_empty() && !stdin().is_terminal() {
            "-".into()
        } else {
            self.task.join(" ")
        };
        self.run.run(shell, session, Some(task))
    }
}

/// The run that a command is about.
enum Target {
    New,
    Named(String),
    Stored(SessionId),
}

/// A subagent runs only under its parent, so it is the whole tree that goes on.
fn root_of(session: Option<SessionId>, task: &Option<String>) -> Result<Option<SessionId>> {
    match session.as_ref().map(|id| (id, id.split())) {
        Some((id, (root, member))) if member != ROOT && task.is_some() => bail!(Misuse(format!(
            "{id} is a subagent, and only its parent talks to it; tell the root: dsh resume {root} MESSAGE"
        ))),
        split => Ok(split.map(|(_, (root, _))| root)),
    }
}

impl RunFlags {
    pub fn is_interactive(&self, shell: &Shell) -> Result<bool> {
        let is_plain = self.json || self.detach || self.detached || self.tries.attempts.is_some();
        Ok(!is_plain && self.setup.is_none() && terminal::is_wanted(shell)?)
    }

    /// Does what [`Self::run`] does, in the terminal interface.
    pub fn open(
        self,
        shell: &Shell,
        session: Option<SessionId>,
        task: Option<String>,
    ) -> Result<u8> {
        let rechecks = session.is_some() && task.is_none();
        let opening = root_of(session, &task)?.map_or(Opening::New, Opening::Resume);
        let task = task.map(read_task).transpose()?;
        let options =
            SessionOptions { worktree: self.worktree, rechecks, ..self.agent.options(shell)? };
        terminal::open(shell, &dsh_tui::Config { opening, task, options, notify: None })
    }

    /// Goes on with `session`, or starts a new one if there is none.
    pub fn run(
        self,
        shell: &Shell,
        session: Option<SessionId>,
        task: Option<String>,
    ) -> Result<u8> {
        if self.detach {
            return super::detach::run_again();
        }
        let session = root_of(session, &task)?;
        self.start(shell, session.map_or(Target::New, Target::Stored), task, None)
    }

    fn start(
        self,
        shell: &Shell,
        target: Target,
        task: Option<String>,
        workflow: Option<WorkflowStart>,
    ) -> Result<u8> {
        let usage = "--setup is for a run that can move; give --store too";
        ensure!(self.setup.is_none() || shell.launch.store().is_some(), Misuse(usage.into()));
        let composition = shell.compose("headless")?;
        let mut job = Job {
            create: true,
            session: new_id().into(),
            name: None,
            setup: self.setup,
            task: task.map(read_task).transpose()?,
            workflow,
            task_id: new_id().into(),
            json: self.json,
            detached: self.detached,
            options: SessionOptions { worktree: self.worktree, ..self.agent.options(shell)? },
        };
        match target {
            Target::New => {}
            Target::Named(name) => job = job.named(name),
            Target::Stored(id) => {
                (job.session, job.create) = (id, false);
                job.options.rechecks = job.task.is_none();
            }
        }
        job.options.attempts =
            self.tries.plan(job.task.as_ref().map(|_| &job.task_id), &job.options)?;
        if job.detached {
            let usage =
                "a detached run is durable, as nobody is there to resume it or to answer it";
            ensure!(*job.options.durable.get_or_insert(true), Misuse(usage.into()));
        }
        require_budget(&job.options, &composition.rows)?;
        shell.boot(composition.rows_for("headless", &Config { job: Some(job) })?)
    }
}
