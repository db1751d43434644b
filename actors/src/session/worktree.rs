//! Gives a new session a copy of its folder to work in, as an isolated subagent has.

use anyhow::{Context, Result, bail, ensure};
use dsh_events::{DirectoryChange, Event, SubagentDescriptor};

use crate::{
    Scope, Session,
    seams::{FileKind, Fs, MOST_LENT, PathAccess, Policy, Sandbox, Snapshots, WorkspaceCopy},
};

impl Scope {
    /// Fails if the workspace holds something that the sandbox hides. Its rules go by path, so
    /// they would not hide that in a copy.
    pub async fn require_copyable(&self, policy: &Policy) -> Result<()> {
        let inside = policy.rules.iter().filter(|rule| rule.path.starts_with(&policy.workspace));
        let hidden =
            inside.filter(|rule| rule.access == PathAccess::Hide).map(|rule| rule.path.clone());
        let fs = self.lookup::<Fs>().context("this profile has no files")?;
        let anywhere = Policy::unconfined(policy.workspace.clone()).into();
        let hidden = fs.stat_all(anywhere, hidden.collect()).await?;
        if let Some(hidden) = hidden.iter().flatten().find(|it| it.kind != FileKind::Missing) {
            bail!(
                "the workspace cannot be copied, as it holds {}, which the sandbox hides",
                hidden.path.display()
            );
        }
        Ok(())
    }
}

/// Does nothing to a session that has a worktree already.
pub(super) async fn enter(scope: &Scope, session: &Session) -> Result<()> {
    let (has_one, has_begun, folder) = session.read(|state| {
        let has_begun = state.position.at().turn > 0;
        (state.family.worktree_of().is_some(), has_begun, state.settings.workspace.clone())
    });
    if has_one {
        return Ok(());
    }
    ensure!(
        !has_begun,
        "only a new session can get a worktree, and session {0} has begun; \"dsh fork {0} --at EVENT --into DIR\" gives it a copy of its files",
        session.id()
    );
    ensure!(
        scope.machine_of(session)?.is_none(),
        "a worktree can be made only on this machine, and the session works on another"
    );
    let policy = scope.wanted::<Sandbox>().await?.policy(session.clone(), None).await?;
    scope.require_copyable(&policy).await?;
    let made = scope.wanted::<Snapshots>().await?.worktree(folder.clone()).await;
    let WorkspaceCopy { workspace, tree, mut notes, left_out: mut lent } =
        made.context("cannot make a worktree")?;
    let lacking: Vec<_> = lent.iter().skip(MOST_LENT).map(|it| it.display().to_string()).collect();
    notes.extend(
        (!lacking.is_empty()).then(|| {
            format!("the worktree lacks these large ignored paths: {}", lacking.join(", "))
        }),
    );
    lent.truncate(MOST_LENT);
    let (copy_of, originals) = (Some(tree), vec![folder]);
    // In this order, a session that a crash leaves between the two cannot change the user's folder.
    session.append(Event::WorkspaceMove(DirectoryChange { cwd: workspace }))?;
    let made = SubagentDescriptor { copy_of, originals, lent, ..SubagentDescriptor::default() };
    session.append(Event::SubagentDescriptor(made.into()))?;
    notes.into_iter().try_for_each(|note| session.notify(note).map(drop))?;
    Ok(())
}
