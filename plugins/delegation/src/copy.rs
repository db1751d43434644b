//! A child's own copy of the workspace, and the diff that it hands back.

use anyhow::{Context, Result, bail};
use dsh_actors::{
    Scope, Session, new_id,
    seams::{FileKind, Fs, PathAccess, Policy, Sandbox, Snapshots, WorkspaceCopy},
};
use dsh_events::{Author, BlobId, DirectoryChange, Event};
use dsh_projections::start_and_end;

const FOLDER_PREFIX: &str = "subagent-copy-";

/// Of a longer diff, only the lines on what it lacks are shown.
const SHOWN_BYTES: usize = 16 << 10;

pub struct Changes {
    /// For the parent's model.
    pub words: String,
    pub are_none: bool,
}

fn snapshots(scope: &Scope) -> Result<Snapshots> {
    scope.lookup().context("a copy of the workspace needs the snapshots row")
}

fn fs(scope: &Scope) -> Result<Fs> {
    scope.lookup().context("this profile has no files")
}

fn sandbox(scope: &Scope) -> Result<Sandbox> {
    scope.lookup().context("a copy of the workspace needs the sandbox row")
}

/// It lies in the parent's spill folder, which the parent can read and no command of its can change.
pub async fn make(scope: &Scope, parent: &Session) -> Result<WorkspaceCopy> {
    let policy = sandbox(scope)?.policy(parent.clone(), None).await?;
    // The sandbox's rules go by path, so they would not hide it in the copy.
    let inside = policy.rules.iter().filter(|rule| rule.path.starts_with(&policy.workspace));
    let hidden =
        inside.filter(|rule| rule.access == PathAccess::Hide).map(|rule| rule.path.clone());
    let anywhere = Policy::unconfined(policy.workspace.clone()).into();
    let hidden = fs(scope)?.stat_all(anywhere, hidden.collect()).await?;
    if let Some(hidden) = hidden.iter().flatten().find(|it| it.kind != FileKind::Missing) {
        bail!(
            "the workspace cannot be copied, as it holds {}, which the sandbox hides",
            hidden.path.display()
        );
    }
    let folder = policy.spill.join(format!("{FOLDER_PREFIX}{}", new_id()));
    snapshots(scope)?.copy(parent.clone(), folder).await.context("cannot copy the workspace")
}

/// Returns the snapshot that the child's changes start from.
pub async fn move_into(scope: &Scope, child: &Session, copy: WorkspaceCopy) -> Result<BlobId> {
    child.append(Event::WorkspaceMove(DirectoryChange { cwd: copy.workspace }))?;
    if !copy.notes.is_empty() {
        let notes = format!("About your copy of the workspace: {}", copy.notes.join("; "));
        child.tell_context("workspace-copy", notes)?;
    }
    snapshots(scope)?.take(child.clone(), Author::Others).await
}

/// `None` for a child that shares its parent's workspace.
pub async fn changes(scope: &Scope, parent: &Session, child: &Session) -> Option<Changes> {
    let (start, folder) = child.read(|state| {
        Some((state.family.descriptor.copy_of.clone()?, state.settings.workspace.clone()))
    })?;
    let place = format!("It worked in its own copy of the workspace, {}.", folder.display());
    let (words, are_none) = match describe(scope, parent, child, start).await {
        Ok(Some(diff)) => (format!("{place} {diff}"), false),
        Ok(None) => ("It changed no file in its copy of the workspace.".into(), true),
        Err(error) => (format!("{place} There is no diff: {error:#}"), false),
    };
    Some(Changes { words, are_none })
}

async fn describe(
    scope: &Scope,
    parent: &Session,
    child: &Session,
    start: BlobId,
) -> Result<Option<String>> {
    let snapshots = snapshots(scope)?;
    let end = snapshots.take(child.clone(), Author::Agent).await?;
    if end == start {
        return Ok(None);
    }
    let diff = snapshots.diff(child.clone(), start, end).await?;
    let policy = sandbox(scope)?.policy(parent.clone(), None).await?;
    let path = fs(scope)?.spill(policy, diff.clone()).await?;
    let notes = || start_and_end(diff.split("--- ").next().unwrap_or_default(), SHOWN_BYTES, "…");
    let shown = if diff.len() <= SHOWN_BYTES { diff.as_str().into() } else { notes() };
    Ok(Some(format!(
        "Your files are unchanged. Its diff of the text files is in {}; to take it, git apply \
         that.\n{shown}",
        path.display()
    )))
}

pub async fn remove(scope: &Scope, child: &Session) {
    let workspace = child.read(|state| state.settings.workspace.clone());
    let is_copy = |folder: &&std::path::Path| {
        folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with(FOLDER_PREFIX))
    };
    if let (Some(copy), Ok(fs)) = (workspace.ancestors().find(is_copy), fs(scope))
        && scope.machine_of(child).is_ok()
    {
        fs.remove_folder(Policy::unconfined(copy.into()).into(), copy.into()).await.ok();
    }
}
