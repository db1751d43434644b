//! The `git-status` row: tells the model the branch, and the changes that were there before its turn.
//!
//! The branch is read from a file. Only in a reftable repository does a turn's first request wait for
//! git to name it. `git status` can take seconds, so no request waits for that: it runs while the
//! model answers, and is told with the first request after that.

use std::{collections::HashMap, path::Path, sync::Arc, time::Duration};

use anyhow::Result;
use dsh_actors::{
    NoConfig, Plugin, Scope, Session,
    hooks::{SessionClose, StepInput},
    seams::{Exit, FileKind, LineWindow, PathAccess, Policy, Sandbox, Spawn, Stdio, Subprocess},
};
use dsh_events::{SandboxMode, SessionId};
use parking_lot::Mutex;

use crate::{
    project::{Project, Projects},
    telling::{Teller, before_each_request, start_of, tagged, take_back},
};

const BRANCH: &str = "git-branch";
const STATUS: &str = "git-status";
/// `git status` waits this long, so that it does not slow the sending of the request.
const HEAD_START: Duration = Duration::from_millis(100);
/// A request waits no longer for git to name the branch.
const BRANCH_PATIENCE: Duration = Duration::from_secs(2);
const STATUS_PATIENCE: Duration = Duration::from_secs(10);
const STATUS_BYTES: usize = 2000;

struct Git {
    projects: Projects,
    scope: Scope,
    /// What git has said that the model has yet to hear.
    untold: Arc<Mutex<HashMap<SessionId, String>>>,
}

pub fn plugin() -> Plugin {
    Projects::needed_by(Plugin::new("git-status", |_: NoConfig, context| {
        let (projects, scope) = (Projects::new(context)?, context.scope.clone());
        let git = Arc::new(Git { projects, scope, untold: Arc::default() });
        let untold = git.untold.clone();
        context.on(SessionClose, move |session| {
            untold.lock().remove(session.id());
            async { Ok(()) }
        });
        before_each_request(context, git);
        Ok(())
    }))
}

impl Teller for Git {
    async fn tell(&self, step: &mut StepInput) -> Result<()> {
        let session = &step.session;
        if !session.id().is_root() {
            return Ok(());
        }
        let (project, is_new_turn) = self.projects.visit(session).await;
        let status = self.untold.lock().remove(session.id());
        if !is_new_turn {
            return status.map_or(Ok(()), |status| tell_status(session, &status));
        }
        let Some(branch) = branch(&self.scope, &project).await else { return Ok(()) };
        session.tell_context(BRANCH, tagged("git_branch", &[], &branch))?;
        let (scope, session, untold) = (self.scope.clone(), session.clone(), self.untold.clone());
        let root = project.root().to_owned();
        self.scope.spawn(async move {
            tokio::time::sleep(HEAD_START).await;
            let asking = tokio::time::timeout(STATUS_PATIENCE, status_of(&scope, &session, &root));
            if let Ok(Some(status)) = asking.await {
                untold.lock().insert(session.id().clone(), status);
            }
        });
        Ok(())
    }
}

fn tell_status(session: &Session, status: &str) -> Result<()> {
    let as_of = [("as_of", "about the start of this turn")];
    if status.is_empty() {
        return take_back(session, STATUS, &tagged("git_status", &as_of, "No changes."));
    }
    let shown = start_of(status, STATUS_BYTES);
    let more = if shown.len() < status.len() { "\n(and more)" } else { "" };
    Ok(session.tell_context(STATUS, tagged("git_status", &as_of, &format!("{shown}{more}")))?)
}

/// Returns `None` outside a repository, and in one that has never tracked a file.
async fn branch(scope: &Scope, project: &Project<'_>) -> Option<String> {
    let first_line = async |path: std::path::PathBuf| {
        let window = LineWindow { first: 1, count: 1, bytes: 4096, line_bytes: 4096 };
        project.read_lines(&path, window).await.ok()?.lines.pop()
    };
    let git = project.root().join(".git");
    let found = project.find(vec![git.join("index"), git.clone()]).await.ok()?;
    let file =
        found.iter().find(|it| it.stat.as_ref().is_ok_and(|it| it.kind == FileKind::File))?;
    let folder = match file.path == git {
        // In a worktree or a submodule, `.git` is a file that names the folder.
        true => project.root().join(first_line(git).await?.strip_prefix("gitdir: ")?),
        false => git,
    };
    let mut head = first_line(folder.join("HEAD")).await?;
    // A repository that keeps its references in tables has this in the file.
    if head == "ref: refs/heads/.invalid" {
        match tokio::time::timeout(BRANCH_PATIENCE, head_by_git(scope, project.session)).await {
            Ok(Some(real)) => head = real,
            _ => return Some("(unknown)".into()),
        }
    }
    match head.strip_prefix("ref: refs/heads/") {
        Some(name) => Some(name.into()),
        None if head.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
            Some(format!("(none: detached at {head:.12})"))
        }
        None => None,
    }
}

/// What the file `HEAD` would say.
async fn head_by_git(scope: &Scope, session: &Session) -> Option<String> {
    let policy = read_only_policy(scope, session).await?;
    match output_of(scope, &policy, "git symbolic-ref HEAD", Vec::new()).await {
        Some(branch) => Some(format!("ref: {branch}")),
        None => output_of(scope, &policy, "git rev-parse --verify HEAD", Vec::new()).await,
    }
}

async fn status_of(scope: &Scope, session: &Session, root: &Path) -> Option<String> {
    let policy = read_only_policy(scope, session).await?;
    let command = "nice git --no-optional-locks -c core.fsmonitor=false -c core.quotePath=false \
                   -c color.status=false status --short --no-branch -- :/";
    // To git, what the sandbox hides would seem changed or deleted.
    let hidden = policy.rules.iter().filter(|rule| rule.access == PathAccess::Hide);
    let hidden = hidden
        .filter_map(|rule| rule.path.strip_prefix(root).ok()?.to_str())
        .map(|path| format!(":(top,exclude,literal){path}"));
    output_of(scope, &policy, command, Vec::from_iter(hidden)).await
}

/// A repository's settings can make git run programs, so it runs where it can change nothing.
async fn read_only_policy(scope: &Scope, session: &Session) -> Option<Arc<Policy>> {
    let confined = scope.lookup::<Sandbox>()?.confined_policy(session.clone()).await.ok()?;
    let mut policy = Policy::clone(&confined);
    (policy.mode, policy.network) = (SandboxMode::ReadOnly, false);
    policy.rules.retain(|rule| {
        matches!(rule.access, PathAccess::Read | PathAccess::Hide)
            || rule.path.starts_with(&policy.scratch)
    });
    Some(policy.into())
}

/// Runs the words of `command`, followed by `more`. Gives `None` unless it succeeds.
async fn output_of(
    scope: &Scope,
    policy: &Arc<Policy>,
    command: &str,
    more: Vec<String>,
) -> Option<String> {
    let (argv, cwd) =
        (command.split(' ').map(String::from).chain(more).collect(), policy.workspace.clone());
    let spawn = Spawn { argv, cwd, env: Vec::new(), stdio: Stdio::Piped, policy: policy.clone() };
    let mut process = scope.lookup::<Subprocess>()?.spawn(spawn).await.ok()?;
    let (exit, [output, _]) = process.run_to_end("", 2 * STATUS_BYTES as u64).await;
    (exit == Exit::Code(0)).then(|| output.trim_end().into())
}
