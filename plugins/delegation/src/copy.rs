//! A child's own copy of the workspace, and the diff that it hands back.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use dsh_actors::{
    Scope, Session, Stopped, new_id,
    seams::{FileKind, Fs, MOST_LENT, Policy, Sandbox, Snapshots, WorkspaceCopy},
};
use dsh_events::{
    Author, BlobId, ChangeKind, DirectoryChange, Event, Message, Occasion, Queue, Seq,
    SubagentDescriptor,
};
use dsh_projections::start_and_end;

const FOLDER_PREFIX: &str = "subagent-copy-";
const RELOADS: usize = 5;

const NAMED_BYTES: usize = 500;
/// Of a longer diff, only the lines on what it lacks are shown.
const SHOWN_BYTES: usize = 16 << 10;

pub struct Changes {
    /// These words tell the parent's model what the child changed.
    pub words: String,
    pub are_none: bool,
}

/// Asks again if that row is reloaded before it has answered.
async fn ask_snapshots<T, F: Future<Output = Result<T>>>(
    scope: &Scope,
    ask: impl Fn(Snapshots) -> F,
) -> Result<T> {
    for _ in 0..RELOADS {
        let Some(snapshots) = scope.lookup() else {
            scope.settled().await;
            continue;
        };
        match ask(snapshots).await {
            Err(error) if error.is::<Stopped>() => scope.settled().await,
            answer => return answer,
        }
    }
    bail!("a copy of the workspace needs the snapshots row, which is not running")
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
    scope.require_copyable(&policy).await?;
    let copy = ask_snapshots(scope, |it| it.copy(parent.clone(), new_folder(&policy)));
    copy.await.context("cannot copy the workspace")
}

fn new_folder(parents: &Policy) -> PathBuf {
    parents.spill.join(format!("{FOLDER_PREFIX}{}", new_id()))
}

/// Adds what is lent to `made`, and returns the child's first snapshot there.
pub async fn move_into(
    scope: &Scope,
    child: &Session,
    made: &mut SubagentDescriptor,
    WorkspaceCopy { workspace, mut notes, left_out, .. }: WorkspaceCopy,
) -> Result<BlobId> {
    let source = made.originals.last().cloned().unwrap_or_default();
    let places = left_out.iter().map(|path| source.join(path)).collect();
    let found = fs(scope)?.stat_all(Policy::unconfined(source).into(), places).await?;
    let mut lacking = Vec::new();
    for (path, found) in left_out.into_iter().zip(found) {
        match found.map(|it| it.kind) {
            _ if made.lent.contains(&path) => {}
            Ok(FileKind::Folder) if made.lent.len() < MOST_LENT => made.lent.push(path),
            _ => lacking.push(path.display().to_string()),
        }
    }
    let lent: Vec<_> = made.lent.iter().map(|path| path.display().to_string()).collect();
    for (names, what) in [
        (
            lent,
            "your commands have these ignored folders, and what they change there stays with you",
        ),
        (lacking, "it lacks these large ignored files"),
    ] {
        let names = start_and_end(&names.join(", "), NAMED_BYTES, "…").into_owned();
        notes.extend((!names.is_empty()).then(|| format!("{what}: {names}")));
    }
    child.append(Event::WorkspaceMove(DirectoryChange { cwd: workspace }))?;
    if !notes.is_empty() {
        let notes = format!("About your copy of the workspace: {}", notes.join("; "));
        // Nothing may come between a call that was cut off and its result.
        match child.read(|state| state.position.open_calls().is_empty()) {
            true => child.tell_context("workspace-copy", notes)?,
            false => drop(child.enqueue(Queue::NextStep, Message::plugin(crate::PLUGIN, notes))?),
        }
    }
    ask_snapshots(scope, |it| it.take(child.clone(), Author::Others)).await
}

/// Gives a child its copy anew if the tree has come to another home or workspace, or the folder is gone.
pub async fn find_again(scope: &Scope, parent: &Session, child: &Session) -> Result<()> {
    let (mut made, folder) =
        child.read(|it| (it.family.descriptor.clone(), it.settings.workspace.clone()));
    let (above, source) =
        parent.read(|it| (it.family.descriptor.clone(), it.settings.workspace.clone()));
    let record =
        |made: SubagentDescriptor| child.append(Event::SubagentDescriptor(made.into())).map(drop);
    if made.copy_of.is_none() {
        // It shares its parent's workspace, which may be a copy that was just made anew.
        if (&made.originals, &made.lent) != (&above.originals, &above.lent) {
            record(SubagentDescriptor { originals: above.originals, lent: above.lent, ..made })?;
        }
        return Ok(());
    }
    let policy = sandbox(scope)?.policy(parent.clone(), None).await?;
    if folder.starts_with(&policy.spill) && scope.has_workspace(child).await? {
        return Ok(());
    }
    (made.originals, made.lent) = ([above.originals, vec![source.clone()]].concat(), above.lent);
    let again =
        ask_snapshots(scope, |it| it.recreate(child.clone(), source.clone(), new_folder(&policy)));
    let (mut copy, is_whole) = match again.await {
        Ok(copy) => (copy, true),
        Err(_) => (make(scope, parent).await?, false),
    };
    copy.notes.push(match is_whole {
        true => format!("it has moved to {}, with your changes", copy.workspace.display()),
        false => format!(
            "it was lost, and {} is a new one without your changes; make them again",
            copy.workspace.display()
        ),
    });
    let start = move_into(scope, child, &mut made, copy).await?;
    made.copy_of = made.copy_of.filter(|_| is_whole).or(Some(start));
    Ok(record(made)?)
}

/// Returns `None` for a child that shares its parent's workspace.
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
    let end = ask_snapshots(scope, |it| it.take(child.clone(), Author::Agent)).await?;
    let diff =
        ask_snapshots(scope, |it| it.diff(parent.clone(), start.clone(), end.clone())).await?;
    let besides = besides_the_diff(child).await?;
    if diff.is_empty() {
        return Ok(Some(format!("It has no diff. {besides}")).filter(|_| !besides.is_empty()));
    }
    let policy = sandbox(scope)?.policy(parent.clone(), None).await?;
    let path = fs(scope)?.spill(policy, diff.clone()).await?;
    let notes =
        || start_and_end(diff.split("diff --git ").next().unwrap_or_default(), SHOWN_BYTES, "…");
    let shown = if diff.len() <= SHOWN_BYTES { diff.as_str().into() } else { notes() };
    Ok(Some(format!(
        "{besides}Your files are unchanged. Its diff is in {}; to take it, git apply \
         that.\n{shown}",
        path.display()
    )))
}

/// A sentence on the work in a child's copy that no diff carries, if there is any.
async fn besides_the_diff(child: &Session) -> Result<String> {
    let (mut repositories, mut names) = (BTreeSet::new(), BTreeSet::new());
    for event in child.events(Seq::FIRST..child.next_seq()).await?.into_iter().rev() {
        match event.event {
            Event::WorkspaceMove(_) => break,
            Event::Snapshot(snapshot) if snapshot.tree.is_some() => {
                let is_first =
                    matches!(snapshot.occasion, Occasion::Request) && snapshot.by == Author::Others;
                let changes = snapshot
                    .ignored_changes
                    .into_iter()
                    .filter(|it| !is_first && it.kind != ChangeKind::Deleted);
                names.extend(
                    changes
                        .map(|it| it.path)
                        .filter(|path| !path.ends_with('/') && !path.contains("__pycache__/")),
                );
                repositories.insert(snapshot.repositories);
            }
            _ => {}
        }
    }
    let names = start_and_end(&Vec::from_iter(names).join(", "), NAMED_BYTES, "…").into_owned();
    let ignored =
        (!names.is_empty()).then(|| format!("the ignored files that it wrote, such as {names}"));
    let git =
        (repositories.len() > 1).then(|| "what it did in git, such as commits and branches".into());
    let kinds = Vec::from_iter(ignored.into_iter().chain(git)).join(", and ");
    Ok(if kinds.is_empty() { kinds } else { format!("Only that copy holds {kinds}. ") })
}

pub async fn remove(scope: &Scope, child: &Session) {
    let workspace = child.read(|state| state.settings.workspace.clone());
    let is_copy = |folder: &&Path| {
        folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with(FOLDER_PREFIX))
    };
    if let (Some(copy), Ok(fs)) = (workspace.ancestors().find(is_copy), fs(scope))
        && scope.machine_of(child).is_ok()
    {
        fs.remove_folder(Policy::unconfined(copy.into()).into(), copy.into()).await.ok();
    }
}
