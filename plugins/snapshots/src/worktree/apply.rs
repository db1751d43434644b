//! Brings a worktree's work to its folder. Conflicts are settled in the worktree, never in the folder.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use dsh_projections::{Listing, SessionStatus, count};
use dsh_store::BlobStore;

use super::{
    Look, Worktree,
    merge::{Conflict, Merge, Side},
};
use crate::{Archive, Entry, changes, describe::some_of, git::Repository, listing::IGNORED};

const FOLDER: &str = "folder";
const WORKTREE: &str = "worktree";

pub(super) fn named<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> String {
    some_of(&Vec::from_iter(paths.into_iter().map(|it| it.display().to_string())), ", ")
}

fn carry_out(archive: &Archive, folder: &Path, merge: &Merge) -> Result<()> {
    let failures = archive.restore(folder, &merge.steps())?;
    ensure!(
        failures.is_empty(),
        "some files in {} were not changed; put that right and apply again: {}",
        folder.display(),
        some_of(&failures, "; ")
    );
    Ok(())
}

impl Worktree {
    /// Merges what has changed since the last time into the folder, and says what it did. If a
    /// change conflicts, the folder is left alone, and this fails with what there is to settle.
    /// With `force`, it may drop uncommitted work, and pays no heed to the `live` sessions.
    pub fn apply(mut self, archive: &Archive, live: &[Listing], force: bool) -> Result<String> {
        ensure!(
            self.original.is_dir(),
            "{} is gone; give the folder that path again, or copy the files yourself from {}",
            self.original.display(),
            self.workspace.display()
        );
        let is_at_work = |it: &&Listing| {
            it.cwd == self.original && it.worktree.is_none() && it.status == SessionStatus::Running
        };
        if let Some(Listing { id, .. }) = live.iter().find(is_at_work).filter(|_| !force) {
            bail!("session {id} is at work in the folder; wait for it, or add --force");
        }
        let (copy, folder) =
            (Look::at(archive, &self.workspace)?, Look::at(archive, &self.original)?);
        self.require_settled(archive, &copy)?;
        let base = BlobStore::hash(&self.base)?;
        let own = Side { tree: copy.view.tree, label: WORKTREE };
        let other = Side { tree: folder.view.tree, label: FOLDER };
        let mut merge = archive.merge(base, own, other)?;
        if !merge.conflicts.is_empty() {
            let back = archive.merge(base, other, own)?;
            // What the worktree cannot take would later pass for a change of its own.
            let mut clashes = merge.stranded.clone();
            clashes.retain(|path| {
                back.stranded.iter().any(|it| it.starts_with(path) || path.starts_with(it))
            });
            ensure!(
                clashes.is_empty(),
                "nothing was applied, as the folder and the worktree have different kinds of thing at {}; rename one side's, and apply again",
                named(&clashes)
            );
            carry_out(archive, &self.workspace, &back)?;
            return self.stop_at_conflicts(&back, &folder);
        }
        merge.stranded.extend(self.unignored_changes(archive, &copy)?);
        let saved = self.save_uncommitted(archive, &merge.steps(), force)?;
        carry_out(archive, &self.original, &merge)?;
        copy.scanner.keep();
        self.base = BlobStore::id(&own.tree);
        self.conflicts.clear();
        self.stranded.extend(merge.stranded.iter().cloned());
        self.save()?;

        let (steps, shown) = (merge.steps(), self.original.display());
        let names: Vec<_> = changes(&steps)
            .map(|it| {
                format!("{}{}", it.name(), if it.after.is_none() { " (deleted)" } else { "" })
            })
            .collect();
        let mut said = vec![match names.len() {
            0 => format!("No file had to be changed in {shown}."),
            many => {
                format!("Changed {} in {shown}: {}", count(many, "file"), some_of(&names, ", "))
            }
        }];
        said.extend(saved);
        if !merge.stranded.is_empty() {
            said.push(format!(
                "These are too large, or the folder ignores them or has something else in their place, so copy them yourself from {}: {}",
                self.workspace.display(),
                named(&merge.stranded)
            ));
        }
        let ignored = self.ignored_changes(archive, &copy)?;
        if !ignored.is_empty() {
            said.push(format!(
                "Changes to ignored files stay in the worktree: {}",
                named(&ignored)
            ));
        }
        said.extend(self.bring_commits()?);
        Ok(said.join("\n"))
    }

    fn require_settled(&self, archive: &Archive, copy: &Look) -> Result<()> {
        let (marker, mut open) = (format!("<<<<<<< {WORKTREE}"), Vec::new());
        for path in &self.conflicts {
            let Some(blob) = archive.entry(copy.view.whole, path)?.and_then(Entry::blob) else {
                continue;
            };
            let content = archive.content(&blob)?;
            let is_marked =
                content.split(|byte| *byte == b'\n').any(|it| it.starts_with(marker.as_bytes()));
            open.extend((is_marked || path.extension() == Some(FOLDER.as_ref())).then_some(path));
        }
        ensure!(
            open.is_empty(),
            "nothing was applied, as {} still has conflicts to settle: {}",
            self.workspace.display(),
            named(open)
        );
        Ok(())
    }

    /// The worktree has just been given the folder's changes.
    fn stop_at_conflicts(mut self, back: &Merge, folder: &Look) -> Result<String> {
        let mut lines = Vec::new();
        for (path, conflict) in &back.conflicts {
            let (open, what) = match conflict {
                Conflict::Marked => (Some(path), "both versions are between markers".into()),
                Conflict::Beside(other) => (
                    Some(other),
                    format!("the folder's version is {}; keep one of the two", other.display()),
                ),
                Conflict::Deleted => {
                    (None, "one side deleted it, and the changed one is kept".into())
                }
            };
            self.conflicts.extend(open.cloned());
            lines.push(format!("{}: {what}", path.display()));
        }
        folder.scanner.keep();
        self.base = BlobStore::id(&folder.view.tree);
        self.save()?;
        bail!(
            "nothing was applied, as both sides changed these files:\n  {}\nThe worktree, {}, now has the folder's changes too. Settle the conflicts there, or ask the agent to, and apply again",
            some_of(&lines, "\n  "),
            self.workspace.display()
        )
    }

    /// The topmost ignored paths under which the worktree has written a file.
    pub(super) fn ignored_changes(&self, archive: &Archive, copy: &Look) -> Result<Vec<PathBuf>> {
        let mut tops = Vec::new();
        for change in archive.compare(Some(BlobStore::hash(&self.start)?), copy.view.whole)? {
            let is_ignored = |path: &&Path| {
                archive.entry(copy.view.tree, path).is_ok_and(|it| it == Some(IGNORED))
            };
            // What is too large for a snapshot counts only if it is new.
            let is_new = change.before.is_none() && change.after == Some(IGNORED);
            let is_written =
                is_new || change.after.and_then(Entry::blob).is_some() && !change.was_ignored(&[]);
            let top = change.path.ancestors().filter(|_| is_written).find(is_ignored);
            tops.extend(top.filter(|it| !it.ends_with("__pycache__")).map(PathBuf::from));
        }
        tops.dedup();
        Ok(tops)
    }

    pub(super) fn repository(&self) -> Option<Repository> {
        Repository::around(&self.workspace).filter(|it| it.root.starts_with(&self.place))
    }

    /// Gives the folder's repository the commits that only the worktree has, and says where they are.
    pub(super) fn bring_commits(&self) -> Result<Option<String>> {
        let Some((own, original)) = self.repository().zip(Repository::around(&self.original))
        else {
            return Ok(None);
        };
        let branches = original.fetch_new(&own, &format!("dsh/{}", self.name()))?;
        Ok((!branches.is_empty())
            .then(|| format!("Its commits are kept on the branch {}.", branches.join(", "))))
    }
}
