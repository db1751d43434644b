//! Forks that the model finishes in copies of the workspace, at another session's expense: tries and rollouts.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context as _, Result};
use dsh_actors::{
    Context, Desk, Launch, Scope, Session, SessionOptions, new_id,
    seams::{MOST_LENT, Payer, Policy, Sandbox, Storage, Until},
};
use dsh_events::{DirectoryChange, Event, Message, Seq, SessionId, SubagentDescriptor, TRY_OF};
use dsh_journal::Amendment;
use dsh_projections::{End, SessionState, Tally, is_pass};
use dsh_snapshots::{History, Timeline};
use dsh_store::{paths_in, remove};
use parking_lot::Mutex;

use crate::{Home, at_home::at_home, library::for_next_step};

const FOLDER_PREFIX: &str = "try-copy-";

#[derive(Clone)]
pub struct Forks {
    pub(crate) scope: Scope,
    pub(crate) desk: Desk,
    launch: Arc<Launch>,
    payers: Arc<Mutex<HashMap<SessionId, Session>>>,
}

/// What a fork that is at rest has come to.
#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Passed,
    Failed,
    /// It was stopped by something that says nothing of its work, and can go on.
    Hindered,
}

impl Verdict {
    pub fn of(state: &SessionState) -> Self {
        use dsh_events::FailureCode::{Auth, Quota};
        use dsh_projections::TurnOutcome::Failed;
        let Tally { score, end, .. } = Tally::of(state);
        let lacks_key =
            matches!(state.outcome(None), Some(Failed(it)) if [Auth, Quota].contains(&it.code));
        match end {
            Some(End::Budget | End::Unavailable) | None => Self::Hindered,
            _ if lacks_key || score.is_none() => Self::Hindered,
            // A check that passed from the start says nothing of work that was cut short.
            Some(End::Completed) if is_pass(score) => Self::Passed,
            _ => Self::Failed,
        }
    }
}

/// Why a fork was hindered, in words for the user.
pub fn hindrance(state: &SessionState) -> String {
    use dsh_projections::TurnOutcome::{Blocked, Failed};
    match (state.outcome(None), &state.scoring.scored) {
        (Some(Blocked(reason)), _) => reason,
        (Some(Failed(failure)), _) => failure.message,
        (_, Some(scored)) => scored.note.clone(),
        _ => "it was stopped".into(),
    }
}

impl Forks {
    /// The row must have declared what a [`Desk`] needs.
    pub fn new(cx: &Context) -> Result<Self> {
        let payers = Arc::new(Mutex::new(HashMap::<SessionId, Session>::new()));
        let known = payers.clone();
        cx.register(Payer(Box::new(move |root| known.lock().get(root).cloned())));
        Ok(Self {
            scope: cx.scope.clone(),
            desk: Desk::new(cx)?,
            launch: cx.launch.clone(),
            payers,
        })
    }

    /// Runs `work` off the actors' thread.
    pub(crate) async fn at_home<T: Send + 'static>(
        &self,
        work: impl FnOnce(Home) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let storage = self.scope.wanted::<Storage>().await?;
        at_home(&self.scope, &self.launch, storage, work).await
    }

    /// Forks `source` at an event, into a copy that passes for the workspace of `owner`. It runs nothing.
    pub(crate) async fn make(
        &self,
        owner: &Session,
        (source, at): (SessionId, Seq),
        mut options: SessionOptions,
    ) -> Result<SessionId> {
        let policy = self.scope.wanted::<Sandbox>().await?.policy(owner.clone(), None).await?;
        options.tags.insert(TRY_OF.into(), owner.id().to_string());
        self.scope.require_copyable(&policy).await?;
        let site = Site::for_fork_of(owner, &policy);
        owner.sync().await?;
        self.at_home(move |home| {
            let reader = home.store.tree(&source)?.read()?;
            let files = Timeline::read(&reader, &home.archive).files_at(&home.archive, at)?;
            let files = files.context("the workspace has no snapshot")?;
            let copy =
                home.archive.materialise(&files, &site.workspace, &site.into, History::Copied)?;
            let descriptor = site.descriptor(&copy.left_out);
            let options = SessionOptions { cwd: Some(copy.workspace), ..options };
            let id =
                home.fork(&reader, at, options, None).inspect_err(|_| drop(remove(&site.into)))?.id;
            let mut fork = Amendment::open(home.store.tree(&id)?)?;
            fork.append(Event::SubagentDescriptor(descriptor.into()))?;
            fork.close().map(|()| id)
        })
        .await
    }

    /// Clears away the forks and copies that a crash has left of `owner`, but for its open tries.
    pub(crate) async fn sweep(&self, owner: &Session) -> Result<()> {
        let policy = self.scope.wanted::<Sandbox>().await?.policy(owner.clone(), None).await?;
        let open: Vec<_> = owner
            .read(|state| state.attempts.with_outcome(None).map(|it| it.session.clone()).collect());
        let prefix = prefix_for(owner);
        let clear = move |home: Home| {
            let (listings, mut strays) = (dsh_journal::list(&home.store, None)?, Vec::new());
            let is_owners = |copy: &PathBuf| {
                copy.file_name().is_some_and(|name| name.to_string_lossy().starts_with(&prefix))
            };
            for copy in paths_in(&policy.spill).into_iter().filter(is_owners) {
                match listings.iter().find(|it| it.cwd.starts_with(&copy)) {
                    Some(fork) if open.contains(&fork.id) => {}
                    Some(fork) => strays.push((fork.id.clone(), fork.tally.steps, copy)),
                    None => drop(remove(&copy)?),
                }
            }
            Ok(strays)
        };
        for (id, steps, copy) in self.at_home(clear).await? {
            self.retire(&id).await?;
            // It may have been cut off before it knew that its folder was a copy.
            self.at_home(move |_| Ok(remove(&copy)?)).await?;
            if steps == 0 {
                self.desk.library().await?.remove(id).await?;
            }
        }
        Ok(())
    }

    /// Sets a fork going, unless it has passed or failed already. It spends the budget of `payer`.
    pub(crate) async fn start(
        &self,
        id: &SessionId,
        payer: &Session,
        options: &SessionOptions,
    ) -> Result<Session> {
        self.payers.lock().insert(id.clone(), payer.clone());
        let fork = self.desk.open(id.clone(), options).await?;
        // A fork that was retired just before a crash would go on in the user's own folder.
        let has_copy = fork.read(|state| !state.family.descriptor.originals.is_empty());
        if has_copy && fork.read(Verdict::of) == Verdict::Hindered {
            self.desk.resume(&fork).await?;
        }
        Ok(fork)
    }

    /// Waits until its work and its check have ended.
    pub(crate) async fn finish(&self, fork: Session) -> Result<Session> {
        self.desk.wait(&fork, Until::Rested, None).await.map(|_| fork)
    }

    /// Stops a fork and lets go of it, if this process holds it. Its copy stays, so it can go on.
    pub(crate) async fn pause(&self, id: &SessionId) -> Result<()> {
        if let Some(fork) = self.desk.held(id).await? {
            self.desk.release(&fork).await?;
        }
        self.payers.lock().remove(id);
        Ok(())
    }

    /// Stops a fork and deletes its copy. It stays as an ordinary fork in the original's folder. Gives its last state.
    pub(crate) async fn retire(&self, id: &SessionId) -> Result<SessionState> {
        self.pause(id).await?;
        let id = id.clone();
        self.at_home(move |home| {
            let mut fork = Amendment::open(home.store.tree(&id)?)?;
            let workspace = fork.state.settings.workspace.clone();
            if let Some(cwd) = fork.state.family.descriptor.originals.last().cloned() {
                remove_copy(&home.launch.home, &workspace)?;
                let note = format!("Your copy of the workspace is gone. You now work in {}, where your changes may be missing.", cwd.display());
                fork.append(Event::WorkspaceMove(DirectoryChange { cwd }))?;
                tell(&mut fork, note)?;
            }
            let state = fork.state.clone();
            fork.close().map(|()| state)
        })
        .await
    }
}

/// Where a fork's copy goes, and the workspace that it passes for.
pub(super) struct Site {
    pub workspace: PathBuf,
    pub into: PathBuf,
    above: SubagentDescriptor,
}

impl Site {
    pub fn for_fork_of(owner: &Session, policy: &Policy) -> Self {
        let (workspace, above) =
            owner.read(|state| (state.settings.workspace.clone(), state.family.descriptor.clone()));
        Self { workspace, into: policy.spill.join(prefix_for(owner) + &new_id()), above }
    }

    /// The copy is lent the folders among those that it has `left_out`.
    pub fn descriptor(&self, left_out: &[PathBuf]) -> SubagentDescriptor {
        let Self { workspace, above, .. } = self;
        let lent = left_out.iter().filter(|path| workspace.join(path).is_dir());
        // The owner may work in a worktree, which borrows too.
        let lent = lent.filter(|path| !above.lent.contains(path));
        let lent = above.lent.iter().chain(lent).take(MOST_LENT).cloned().collect();
        let originals = above.originals.iter().chain([workspace]).cloned().collect();
        SubagentDescriptor { originals, lent, ..Default::default() }
    }
}

/// Queues a note for the fork's next step.
pub(super) fn tell(fork: &mut Amendment, note: String) -> Result<()> {
    fork.append(for_next_step(&fork.state, Message::plugin(super::PLUGIN, note)))
}

fn prefix_for(owner: &Session) -> String {
    format!("{FOLDER_PREFIX}{}.", owner.id())
}

/// The user may have moved the session since, so only a folder that was made for a fork is removed.
fn remove_copy(home: &Path, workspace: &Path) -> Result<()> {
    let is_copy = |folder: &&Path| {
        folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with(FOLDER_PREFIX))
    };
    let home = home.canonicalize()?;
    if let Some(copy) = workspace.ancestors().find(is_copy).filter(|copy| copy.starts_with(&home)) {
        remove(&dsh_sandbox::own_folder(&home, workspace))?;
        remove(copy)?;
    }
    Ok(())
}
