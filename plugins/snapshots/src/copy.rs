//! Writes a snapshot into a folder of its own: in a git workspace, over a clone at its commit.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use blake3::Hash;
use dsh_actors::seams::WorkspaceCopy;
use dsh_events::GitHead;
use dsh_store::BlobStore;

use crate::{
    Archive, Files,
    describe::some_of,
    git::Repository,
    scan::Scanner,
    tree::{Entry, IGNORED},
};

/// How a copy comes by the repository's history.
#[derive(Clone, Copy, PartialEq)]
pub enum History {
    Copied,
    /// It reads the original's objects: quick, for a folder that is soon thrown away.
    Borrowed,
}

impl Archive {
    /// Fills `into`, which must be new or empty, with `files`. `source` is the workspace that they
    /// came from, and is needed only for its repository. On failure `into` is left empty.
    pub fn materialise(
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
        let is_empty = fs::read_dir(into)?.next().is_none();
        ensure!(is_empty, "{shown} is not empty; name a new or empty folder");
        let into = into.canonicalize()?;
        let (mut workspace, mut notes) = (into.clone(), Vec::new());
        match files.head.as_ref().map(|head| clone(source, &into, head, history)) {
            Some(Ok(place)) => workspace = place,
            Some(Err(error)) => {
                empty(&into);
                notes.push(format!("the copy is a plain folder, with no git history: {error:#}"));
            }
            None => {}
        }
        notes.extend(self.fill(&workspace, files.tree).inspect_err(|_| empty(&into))?);
        Ok(WorkspaceCopy { workspace, tree: BlobStore::id(&files.tree), notes })
    }

    /// Says what the folder still lacks.
    fn fill(&self, workspace: &Path, tree: Hash) -> Result<Vec<String>> {
        let (_, _lease, differences) = Scanner::new(self, workspace).scan_towards(self, tree)?;
        let failures = self.restore(workspace, &differences)?;
        ensure!(failures.is_empty(), "cannot write {}", some_of(&failures, "; "));
        let (ignored, rest): (Vec<_>, Vec<_>) =
            differences.iter().partition(|it| it.after == Some(IGNORED) && it.before.is_none());
        let lacking = rest.into_iter().filter(|it| it.after.and_then(Entry::blob).is_none());
        let mut notes: Vec<_> = lacking.filter_map(|it| it.obstacle()).collect();
        if !ignored.is_empty() {
            let names: Vec<_> = ignored.iter().map(|it| it.name()).collect();
            notes.push(format!("ignored files are not copied: {}", some_of(&names, ", ")));
        }
        Ok(notes)
    }
}

/// Returns the workspace's place in the clone.
fn clone(source: &Path, into: &Path, head: &GitHead, history: History) -> Result<PathBuf> {
    let repository = Repository::around(source).filter(|_| source.is_dir());
    let repository = repository.context("the repository is no longer there")?;
    repository.clone_into(into, head, history)?;
    let mut place = into.to_owned();
    for name in source.strip_prefix(&repository.root)? {
        place.push(name);
        ensure!(!place.is_symlink(), "{} is a link in that commit", name.display());
        fs::create_dir_all(&place)?;
    }
    Ok(place)
}

/// All that is in it is our own unfinished work.
fn empty(folder: &Path) {
    for path in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
        fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)).ok();
    }
}
