//! Writes a snapshot into a folder of its own: in a git workspace, over a clone at its commit.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use dsh_actors::seams::WorkspaceCopy;
use dsh_events::{BlobId, GitHead};
use dsh_store::{BlobStore, Hash, paths_in, remove};

use crate::{
    Archive, Files,
    describe::some_of,
    git::Repository,
    listing::{Entry, IGNORED},
    restore::STAGING_NAME,
    scan::{Purpose, Scanner},
};

/// How a copy comes by the repository's history.
#[derive(Clone, Copy, PartialEq)]
pub enum History {
    Copied,
    /// The copy reads the original's objects. That is quick, and suits a folder that is soon removed.
    Borrowed,
}

/// Until this is called, the same copy can be asked for again in the same folder.
pub fn finish_copy(into: &Path) {
    remove(&into.join(STAGING_NAME)).ok();
}

impl Archive {
    /// Fills `into`, which must be new or empty, with `files`. `source` is the workspace that they
    /// came from, and is needed only for its repository.
    pub fn materialise(
        &self,
        files: &Files,
        source: &Path,
        into: &Path,
        history: History,
    ) -> Result<WorkspaceCopy> {
        let copy = self.begin_copy(files, source, into, history)?;
        finish_copy(into);
        Ok(copy)
    }

    /// As [`Self::materialise`], for a copy that is gone, and whose own commits `source` never had.
    pub fn recreate(
        &self,
        mut files: Files,
        git_work: Option<BlobId>,
        source: &Path,
        into: &Path,
    ) -> Result<WorkspaceCopy> {
        let work = git_work.filter(|_| self.remote.is_none());
        files.head = work.as_ref().and_then(|it| self.head_before(it)).or(files.head);
        let mut copy = self.materialise(&files, source, into, History::Copied)?;
        if let Some(work) = work {
            copy.notes.extend(self.unpack_git_work(&copy.workspace, &work)?);
        }
        Ok(copy)
    }

    /// The copy is made aside, and moved into place when it is whole. So one that was interrupted
    /// can be made again without deleting anything that the user may have touched.
    pub(crate) fn begin_copy(
        &self,
        files: &Files,
        source: &Path,
        into: &Path,
        history: History,
    ) -> Result<WorkspaceCopy> {
        if let Some(remote) = &self.remote {
            return self.materialise_there(remote, files, source, into);
        }
        let shown = into.display();
        fs::create_dir_all(into).with_context(|| format!("cannot make the folder {shown}"))?;
        let into = into.canonicalize()?;
        let (stage, own) = (into.join(STAGING_NAME), format!("{:.16}", files.whole));
        let aside = stage.join(own);
        let is_empty = paths_in(&into).iter().all(|path| *path == stage);
        ensure!(is_empty || aside.is_dir(), "{shown} is not empty; name a new or empty folder");
        fs::create_dir_all(&aside)?;
        for leftover in
            paths_in(&stage).into_iter().filter(|it| *it != aside).chain(paths_in(&aside))
        {
            remove(&leftover)?;
        }
        let made = self.make_copy(files, source, &aside, history);
        let mut copy = made.inspect_err(|_| {
            if is_empty {
                finish_copy(&into)
            }
        })?;
        for path in paths_in(&aside) {
            move_unless_there(&path, &into.join(path.strip_prefix(&aside)?))?;
        }
        copy.workspace = into.iter().chain(copy.workspace.strip_prefix(&aside)?).collect();
        Ok(copy)
    }

    fn make_copy(
        &self,
        files: &Files,
        source: &Path,
        into: &Path,
        history: History,
    ) -> Result<WorkspaceCopy> {
        let (mut workspace, mut notes) = (into.to_owned(), Vec::new());
        match files.head.as_ref().map(|head| clone(source, into, head, history)) {
            Some(Ok(place)) => workspace = place,
            Some(Err(error)) => {
                paths_in(into).iter().try_for_each(|path| remove(path).map(drop))?;
                notes.push(format!("the copy is a plain folder, with no git history: {error:#}"));
            }
            None => {}
        }
        let mut scanner = Scanner::new(self, &workspace, Purpose::Compare);
        let (lacks, mut left_out) = self.fill(&mut scanner, files.whole)?;
        notes.extend(lacks);
        if left_out.iter().any(|path| path.iter().count() > 1) {
            // A few files of a large ignored folder may be captured. The rules to go by have only just been written.
            scanner.unshown()?;
            left_out = left_out
                .iter()
                .map(|path| scanner.ignored_top(path).unwrap_or(path).into())
                .collect();
            left_out.dedup();
        }
        Ok(WorkspaceCopy { workspace, tree: BlobStore::id(&files.tree), notes, left_out })
    }

    /// Makes the scanner's folder hold `tree`. Says what it still lacks, and which ignored paths.
    pub(crate) fn fill(
        &self,
        scanner: &mut Scanner,
        tree: Hash,
    ) -> Result<(Vec<String>, Vec<PathBuf>)> {
        let (_, _lease, differences) = scanner.scan_towards(self, tree)?;
        let (withheld, differences): (Vec<_>, Vec<_>) =
            differences.into_iter().partition(|it| self.is_withheld(it));
        let withheld = withheld
            .iter()
            .map(|it| format!("{} holds a secret, so the store has no copy of it", it.name()));
        let failures = self.restore(&scanner.workspace, &differences)?;
        ensure!(failures.is_empty(), "cannot write {}", some_of(&failures, "; "));
        let (ignored, rest): (Vec<_>, Vec<_>) = differences
            .into_iter()
            .partition(|it| it.after == Some(IGNORED) && it.before.is_none());
        let lacking = rest.into_iter().filter(|it| it.after.and_then(Entry::blob).is_none());
        Ok((
            lacking.filter_map(|it| it.obstacle()).chain(withheld).collect(),
            ignored.into_iter().map(|it| it.path).collect(),
        ))
    }
}

/// A sentence on the ignored paths that a copy lacks.
pub fn lacking(left_out: &[PathBuf]) -> Option<String> {
    let names: Vec<_> = left_out.iter().map(|path| path.display().to_string()).collect();
    (!names.is_empty()).then(|| {
        format!(
            "these ignored files are in no snapshot, and are not copied: {}",
            some_of(&names, ", ")
        )
    })
}

fn move_unless_there(from: &Path, to: &Path) -> Result<()> {
    let facts = from.symlink_metadata()?;
    if to.symlink_metadata().is_ok() {
        return Ok(());
    }
    // A folder that changes its parent has to be writable.
    let is_locked = facts.is_dir() && facts.permissions().readonly();
    if is_locked {
        fs::set_permissions(from, PermissionsExt::from_mode(0o700))?;
    }
    fs::rename(from, to)?;
    if is_locked {
        fs::set_permissions(to, facts.permissions())?;
    }
    Ok(())
}

/// Returns the workspace's place in the clone.
fn clone(source: &Path, into: &Path, head: &GitHead, history: History) -> Result<PathBuf> {
    let repository = Repository::around(source).filter(|_| source.is_dir());
    let repository = repository.context("the repository is no longer there")?;
    repository.clone_into(into, head, history, true)?;
    let mut place = into.to_owned();
    for name in source.strip_prefix(&repository.root)? {
        place.push(name);
        ensure!(!place.is_symlink(), "{} is a link in that commit", name.display());
        fs::create_dir_all(&place)?;
    }
    Ok(place)
}
