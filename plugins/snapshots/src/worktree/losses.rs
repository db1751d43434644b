//! What applying or removing a worktree would lose, and how it is kept.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use dsh_actors::new_id;
use dsh_store::BlobStore;

use super::{Look, Worktree, apply::named};
use crate::{
    Archive, Difference, Entry,
    git::{Repository, committed},
    listing::{IGNORED, is_folder},
};

/// The folder for replaced files. It lies beside the worktrees, since it outlives them.
const REPLACED: &str = "replaced";

impl Worktree {
    /// Copies aside each uncommitted file of the folder that the steps replace, and says where to.
    /// Without `force`, it fails if one would be deleted or set back to its last commit.
    pub(super) fn save_uncommitted(
        &self,
        archive: &Archive,
        steps: &[Difference],
        force: bool,
    ) -> Result<Option<String>> {
        let has_git = Repository::around(&self.original).is_some();
        let (mut replaced, mut dropped) = (Vec::new(), Vec::new());
        for step in steps {
            let Some(blob) = step.before.and_then(Entry::blob) else { continue };
            let last = has_git.then(|| committed(&self.original, &step.path)).flatten();
            let is_last = |content: &[u8]| last.as_deref() == Some(content);
            if is_last(&archive.content(&blob)?[..]) {
                continue;
            }
            let is_dropped = match step.after.and_then(Entry::blob) {
                Some(after) => is_last(&archive.content(&after)?[..]),
                None => has_git,
            };
            dropped.extend(is_dropped.then_some(&step.path));
            replaced.push((&step.path, blob));
        }
        ensure!(
            force || dropped.is_empty(),
            "nothing was applied, as that would throw away what is not committed in {}. To keep those files, copy them into {}; otherwise add --force",
            named(dropped),
            self.workspace.display()
        );
        let saved = self.place.with_file_name(REPLACED).join(&new_id()[..8]);
        for (path, blob) in &replaced {
            let file = saved.join(path);
            std::fs::create_dir_all(file.parent().unwrap_or(&saved))?;
            std::fs::write(&file, &archive.content(blob)?[..])
                .with_context(|| format!("cannot write {}", file.display()))?;
        }
        Ok((!replaced.is_empty()).then(|| {
            format!("Your uncommitted versions of those files are saved in {}.", saved.display())
        }))
    }

    /// The files that the copy has written and does not ignore, though the folder does.
    pub(super) fn unignored_changes(&self, archive: &Archive, copy: &Look) -> Result<Vec<PathBuf>> {
        let (start, mut paths) = (BlobStore::hash(&self.start)?, Vec::new());
        for it in archive.compare(Some(BlobStore::hash(&self.base)?), copy.view.tree)? {
            let is_file =
                !matches!(it.after, None | Some(Entry::Folder { .. })) && it.after != Some(IGNORED);
            if it.was_ignored(&[])
                && is_file
                && !archive.are_alike(archive.entry(start, &it.path)?, it.after)
            {
                paths.push(it.path);
            }
        }
        Ok(paths)
    }

    /// Keeps the commits of every repository in the copy, and says where. It fails if some have
    /// nowhere to go, or if the copy has written ignored files.
    pub(super) fn rescue(&self, archive: &Archive) -> Result<Vec<String>> {
        let homeless = |repository: &Path| {
            format!(
                "the folder has no repository to take the history of {}. Move that elsewhere, or add --force to throw it away",
                repository.display()
            )
        };
        if let Some(own) = self.repository() {
            let has_home = self.original.is_dir() && Repository::around(&self.original).is_some();
            ensure!(has_home, homeless(&own.root));
        }
        let mut said = Vec::from_iter(self.bring_commits()?);
        if !self.workspace.is_dir() {
            return Ok(said);
        }
        let copy = Look::at(archive, &self.workspace)?;
        let at = |folder: PathBuf| Repository::around(&folder).filter(|it| it.root == folder);
        for it in archive.compare(None, copy.view.tree)? {
            let Some(own) =
                is_folder(it.after).then(|| at(self.workspace.join(&it.path))).flatten()
            else {
                continue;
            };
            let original = at(self.original.join(&it.path)).with_context(|| homeless(&own.root))?;
            for branch in original.fetch_new(&own, &format!("dsh/{}", self.name()))? {
                said.push(format!("Commits in {} are kept on its branch {branch}.", it.name()));
            }
        }
        let ignored = self.ignored_changes(archive, &copy)?;
        ensure!(
            ignored.is_empty(),
            "the worktree has changes to ignored files, which are never applied: {}. Copy what you need from {}, and add --force",
            named(&ignored),
            self.workspace.display()
        );
        Ok(said)
    }
}
