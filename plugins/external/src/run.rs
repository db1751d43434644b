//! One task: a fresh process, started at most once, and ended whatever happens.

use std::{num::NonZeroU64, sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow};
use dsh_actors::{
    Session,
    seams::{Snapshots, Spawn, Stdio},
};
use dsh_events::{Author, Message, Queue, SandboxMode, ToolCode, TurnEndReason};
use dsh_projections::duration;

use crate::{budget, protocol::Task, recorder::Recorder, row::Program, wire::Wire};

const TIMEOUT_MS: u64 = 30 * 60 * 1000;
const MAX_OUTPUT_BYTES: u64 = 64 << 20;

impl Program {
    pub async fn run(self: Arc<Self>, child: Session) -> Result<String> {
        let root = self.journal.open(child.id().split().0).await?;
        if has_begun(&child) {
            return self.recall(root, child);
        }
        let allowance = budget::allowance(&root, self.protocol)?;
        let policy = Arc::new(self.policy(&child).await?);
        let mut variables = self.variables(&child).await?;
        let _home = self.make_home(&policy, &mut variables)?;
        let (message, cwd) = child.read(|state| {
            (state.inbox.queue(Queue::NextTurn).first().cloned(), state.settings.cwd.clone())
        });
        let message = message.context("the subagent has no task")?;
        let prompt = prompt(&child, &message, policy.mode);
        let task = Task { prompt, cwd, mode: policy.mode, variables, allowance };
        if policy.mode != SandboxMode::ReadOnly {
            self.snapshot(&child, Author::Others).await;
        }

        let mut recorder = Recorder::new(root.clone(), child.clone(), &self.name);
        recorder.begin(message)?;
        child.secure().await?;
        let spawn = Spawn {
            argv: [self.command.clone(), self.protocol.arguments(&task)].concat(),
            cwd: task.cwd.clone(),
            env: task.variables.clone().into_iter().collect(),
            stdio: Stdio::Piped,
            policy,
        };
        let outcome = tokio::select! {
            biased;
            Err(narrowed) = self.hold_to(&root, &child) => Err(narrowed),
            outcome = self.see_through(spawn, &task, &mut recorder) => outcome,
        };
        recorder.end(outcome)
    }

    async fn see_through(
        &self,
        spawn: Spawn,
        task: &Task,
        recorder: &mut Recorder,
    ) -> Result<String> {
        let name = &self.name;
        let process = self.subprocess.spawn(spawn).await.map_err(|error| match error.code {
            ref code if *code == ToolCode::SPAWN_FAILED => anyhow!(
                "{error}. The user must install {}, or set \"command\" in its row",
                self.protocol.package()
            ),
            _ => error.into(),
        })?;
        let most = self.config.max_output_bytes.map_or(MAX_OUTPUT_BYTES, NonZeroU64::get);
        let limit = self.config.timeout_ms.map_or(TIMEOUT_MS, NonZeroU64::get);
        let (limit, setting) = match task.allowance.time_ms {
            Some(left) if left < limit => (left, "--max-time"),
            _ => (limit, "timeoutMs"),
        };
        let mut wire = Wire::new(process, most, recorder.secrets().clone())?;
        let talk = self.protocol.converse(task, &mut wire, recorder);
        let outcome = tokio::time::timeout(Duration::from_millis(limit), talk).await;
        let outcome = outcome.unwrap_or_else(|_| {
            let limit = duration(limit.try_into()?);
            Err(anyhow!("it was stopped after {limit} ({setting}), with its work unfinished"))
        });
        let log = wire.close().await;
        let printed = if log.is_empty() { log } else { format!("\nIt last printed:\n{log}") };
        outcome.map_err(|error| anyhow!("{name}: {error:#}{printed}"))
    }

    /// How a task ended that was begun before a crash or a pause.
    fn recall(&self, root: Session, child: Session) -> Result<String> {
        let unknown = anyhow!(
            "{} was interrupted, and has not been run again. It may have done all, some or none of \
             its task: check before you repeat it.",
            self.name
        );
        let progress = child.read(|state| state.progress.clone());
        match progress.turn_end {
            Some(TurnEndReason::Completed) => Ok(progress.answer),
            Some(TurnEndReason::Blocked { reason }) => Err(anyhow!(reason)),
            Some(_) => Err(unknown),
            None => Recorder::new(root, child, &self.name).end(Err(unknown)),
        }
    }

    /// Its changes are made outside any call of ours, so nothing else puts them down to an agent.
    pub async fn note_changes(self: Arc<Self>, child: Session) -> Result<()> {
        let (is_ours, completed) = child.read(|state| {
            let is_ours = state.family.descriptor.runner.as_ref() == Some(&self.name)
                && state.snapshot.tree.is_some();
            (is_ours, state.progress.turn_end == Some(TurnEndReason::Completed))
        });
        if is_ours && has_begun(&child) {
            self.snapshot(&child, if completed { Author::Agent } else { Author::Unknown }).await;
        }
        Ok(())
    }

    /// A workspace that cannot be recorded is reported by that plugin, and stops no work.
    async fn snapshot(&self, child: &Session, by: Author) {
        if let Some(snapshots) = self.scope.lookup::<Snapshots>() {
            snapshots.take(child.clone(), by).await.ok();
        }
    }
}

/// The turn's start is synced before the process exists.
fn has_begun(child: &Session) -> bool {
    child.read(|state| state.position.at().turn > 0)
}

fn prompt(child: &Session, task: &Message, mode: SandboxMode) -> String {
    let made = child.read(|state| state.family.descriptor.clone());
    let read_only = (mode == SandboxMode::ReadOnly)
        .then(|| "The files are read-only for this task, so do not try to change them.".to_owned());
    let schema = made
        .schema
        .map(|schema| format!("End with JSON alone, by this schema: {}", schema.as_str()));
    let parts = [made.persona, Some(task.text()), read_only, schema];
    let prompt = parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n");
    // A prompt that starts with a slash would be taken for one of the program's own commands.
    if prompt.trim_start().starts_with('/') { format!("Task: {prompt}") } else { prompt }
}
