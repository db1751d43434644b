//! A throwaway copy of a snapshot in which commands can run, with the workspace's ignored files.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use dsh_store::{Allowance, COPY_ALLOWANCE, copy_all, make_way, paths_in, remove};
use tempfile::TempDir;

use crate::{
    Archive, Files, History, Timeline, Worktree,
    git::Repository,
    scan::{ORDINARY, Purpose, Scanner},
};

/// Folders that a build makes for itself. What they hold was made from other sources.
const PRODUCTS: [&str; 8] =
    ["target", "build", "dist", "out", ".next", ".cache", ".gradle", "__pycache__"];

/// What a workspace holds now and the diffs of its snapshots do not.
pub struct Dependencies {
    workspace: PathBuf,
    copied: Vec<PathBuf>,
    built: Vec<PathBuf>,
    large: Vec<PathBuf>,
    /// It is set if the workspace is a worktree.
    worktree: Option<Worktree>,
}

/// One folder, which is made to hold one snapshot after another. It is removed when this is dropped.
pub struct Scratch {
    folder: TempDir,
    /// The scanner of the workspace's place in the folder, once a snapshot has been shown.
    scanner: Option<Scanner>,
}

impl Dependencies {
    pub fn of(archive: &Archive, timeline: &Timeline, workspace: &Path) -> Result<Self> {
        let (mut copied, mut built, mut large) = (Vec::new(), Vec::new(), Vec::new());
        if workspace.is_dir() {
            let mut scanner = Scanner::new(archive, workspace, Purpose::Compare);
            scanner.pin(timeline.pinned());
            let home = archive.home.canonicalize()?;
            let unshown = scanner.unshown()?;
            for path in unshown.into_iter().filter(|it| !home.starts_with(workspace.join(it))) {
                // What an installed package calls its build is part of the package.
                let is_built = PRODUCTS.iter().any(|name| path.ends_with(name))
                    && scanner.ignored_top(&path).is_none_or(|top| top == path);
                match ({ ORDINARY }.take(&workspace.join(&path)), is_built) {
                    (true, false) => copied.push(path),
                    (true, true) => built.push(path),
                    (false, false) => large.push(path),
                    (false, true) => {}
                }
            }
        }
        let worktree = archive.worktree_at(workspace).ok();
        Ok(Self { workspace: workspace.into(), copied, built, large, worktree })
    }

    /// The folders that a copy of the workspace borrows from, the user's own first.
    pub fn originals(&self) -> Vec<PathBuf> {
        self.worktree.iter().map(|it| it.original.clone()).chain([self.workspace.clone()]).collect()
    }

    /// Leaves out what a build made, and all in `shared`. Returns the large folders, which are for
    /// the sandbox to lend, and the files that are too large to copy.
    pub fn isolate(&mut self, shared: &[PathBuf]) -> (Vec<PathBuf>, Vec<PathBuf>) {
        let is_due = |path: &PathBuf| !shared.iter().any(|it| path.starts_with(it));
        self.built.clear();
        self.copied.retain(is_due);
        let (mut left, mut lent, mut unfit): (Allowance, _, _) =
            (COPY_ALLOWANCE, Vec::new(), Vec::new());
        for path in std::mem::take(&mut self.large).into_iter().filter(is_due) {
            let place = self.workspace.join(&path);
            match () {
                () if place.is_dir() => lent.push(path),
                () if left.take(&place) => self.copied.push(path),
                () => unfit.push(path),
            }
        }
        let borrowed = self.worktree.iter().flat_map(|it| it.lent.clone()).filter(is_due);
        let borrowed: Vec<_> = borrowed.filter(|path| !lent.contains(path)).collect();
        ([lent, borrowed].concat(), unfit)
    }

    /// Adds them to a copy of the workspace. Large ones are linked, which is safe only for a sandboxed command.
    pub fn bring_to(&self, workspace: &Path) -> Result<()> {
        for (paths, is_copied) in [(&self.copied, true), (&self.built, true), (&self.large, false)]
        {
            paths.iter().try_for_each(|path| self.bring(workspace, path, is_copied))?;
        }
        Ok(())
    }

    /// What the snapshot has there already stays.
    fn bring(&self, workspace: &Path, path: &Path, is_copied: bool) -> Result<()> {
        let (from, to) = (self.workspace.join(path), workspace.join(path));
        if !make_way(workspace, path) || to.is_file() {
            Ok(())
        } else if to.is_dir() {
            let names =
                paths_in(&from).into_iter().filter_map(|it| Some(path.join(it.file_name()?)));
            names.into_iter().try_for_each(|inner| self.bring(workspace, &inner, is_copied))
        } else {
            if is_copied { copy_all(&from, &to) } else { symlink(&from, &to) }
                .with_context(|| format!("cannot bring {} along", from.display()))
        }
    }
}

impl Scratch {
    pub fn new() -> Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("dsh-scratch-")
            .tempdir_in(std::env::temp_dir().canonicalize()?);
        Ok(Self { folder: folder.context("cannot make a temporary folder")?, scanner: None })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Returns the workspace's place in it. Nothing that a command did there is left, and only the
    /// files that differ are written.
    pub fn show(
        &mut self,
        archive: &Archive,
        files: &Files,
        dependencies: &Dependencies,
    ) -> Result<PathBuf> {
        let (source, folder) = (&dependencies.workspace, self.folder.path());
        // Some tools take a project's name from its folder.
        let into = folder.join(source.file_name().unwrap_or("workspace".as_ref()));
        let files = Files { whole: files.tree, ..files.clone() };
        // Of a larger repository around the workspace, no snapshot says what to put back.
        let mut reused = self.scanner.take().filter(|scanner| scanner.workspace == into);
        reused.take_if(|scanner| reset(archive, scanner, &files, source).is_err());
        let scanner = match reused {
            Some(scanner) => scanner,
            None => {
                remove(&into)?;
                let copy = archive.materialise(&files, source, &into, History::Borrowed)?;
                Scanner::new(archive, &copy.workspace, Purpose::Compare)
            }
        };
        let workspace = &self.scanner.insert(scanner).workspace;
        dependencies.bring_to(workspace).map(|()| workspace.clone())
    }
}

fn reset(archive: &Archive, scanner: &mut Scanner, files: &Files, source: &Path) -> Result<()> {
    let workspace = scanner.workspace.clone();
    for path in scanner.unshown()?.iter().map(PathBuf::as_path).chain([".git".as_ref()]) {
        remove(&workspace.join(path))?;
    }
    if let Some((head, repository)) = files.head.as_ref().zip(Repository::around(source)) {
        let clone = tempfile::tempdir_in(workspace.parent().unwrap_or(&workspace))?;
        repository.clone_into(clone.path(), head, History::Borrowed, false)?;
        fs::rename(clone.path().join(".git"), workspace.join(".git"))?;
    }
    archive.fill(scanner, files.whole).map(drop)
}
