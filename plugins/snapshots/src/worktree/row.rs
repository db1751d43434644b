//! What a session in a worktree has: the command `/worktree`, and a word on where it works.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use dsh_actors::{
    Scope, Session, SessionOptions,
    hooks::PreStep,
    seams::{CommandCall, CommandOutput, Library, SlashCommand},
};
use dsh_projections::{SessionStatus, count};
use tokio::task::spawn_blocking;

use crate::{Archive, describe::some_of};

const TOPIC: &str = "worktree";
const USAGE: &str = "[apply [--force] | remove [--force]]";

pub fn offer(scope: &Scope, archive: Archive) {
    scope.around(PreStep, |step, next| async move {
        tell(&step.session)?;
        next.run(step).await
    });
    let own = scope.clone();
    let summary = "Show this session's worktree, bring its changes back, or remove it";
    scope.register(SlashCommand::new(TOPIC, USAGE, summary, move |call| {
        let (scope, archive) = (own.clone(), archive.clone());
        async move { run(scope, archive, call).await.map(CommandOutput::text) }
    }));
}

fn tell(session: &Session) -> Result<()> {
    let (original, was_told, at) = session.read(|state| {
        let original = state.family.worktree_of().map(Path::to_owned);
        (original, state.history.context(TOPIC).is_some(), state.position.at())
    });
    let Some(original) = original else {
        if was_told && session.id().is_root() {
            session.tell_context(TOPIC, "You no longer work in a worktree.".into())?;
        }
        return Ok(());
    };
    if !was_told && (at.turn, at.step) == (1, 1) {
        session.notify(format!(
            "this session works in a copy, {}. /worktree apply, or \"dsh worktree apply {}\", brings its changes back",
            session.read(|state| state.settings.workspace.clone()).display(),
            session.id()
        ))?;
    }
    let text = format!(
        "Your workspace is your own copy of {}; in the sandbox, that path leads to the copy too. The user brings your changes back, so you need not commit them.",
        original.display()
    );
    Ok(session.tell_context(TOPIC, text)?)
}

async fn run(scope: Scope, archive: Archive, call: CommandCall) -> Result<String> {
    let CommandCall { session, args } = call;
    let (workspace, status, has_jobs) = session.read(|state| {
        (state.settings.workspace.clone(), SessionStatus::of(state), !state.jobs.running.is_empty())
    });
    let worktree = archive.worktree_at(&workspace)?;
    let words: Vec<_> = args.split_whitespace().collect();
    if words.is_empty() {
        let place = format!(
            "This session works in {}, a copy of {}.",
            workspace.display(),
            worktree.original.display()
        );
        let pending = spawn_blocking(move || worktree.pending(&archive)).await??;
        return Ok(match pending.len() {
            0 => format!("{place}\nIt has nothing to apply. /worktree remove deletes it."),
            many => format!(
                "{place}\n/worktree apply brings back {}: {}",
                count(many, "changed file"),
                some_of(&pending, ", ")
            ),
        });
    }
    ensure!(
        matches!(status, SessionStatus::Idle | SessionStatus::Interrupted),
        "the agent is at work in the worktree; wait for it, or stop it"
    );
    let library = scope.wanted::<Library>().await?;
    let (live, force) = (library.live().await?, words.len() > 1);
    worktree.require_alone(&live, Some(session.id()))?;
    match words[..] {
        ["apply"] | ["apply", "--force"] => {
            spawn_blocking(move || worktree.apply(&archive, &live, force)).await?
        }
        ["remove"] | ["remove", "--force"] => {
            ensure!(!has_jobs, "a job is still running in the worktree; stop it first");
            let original = worktree.original.clone();
            let said = spawn_blocking(move || worktree.remove(&archive, force)).await??.said;
            let moved = format!("{said}\nThis session now works in {}.", original.display());
            SessionOptions { cwd: Some(original), ..SessionOptions::default() }.apply(&session)?;
            let mut lines = library.leave_worktree(workspace, session.id().clone()).await?;
            lines.insert(0, moved);
            Ok(lines.join("\n"))
        }
        _ => bail!("the command is /worktree {USAGE}"),
    }
}
