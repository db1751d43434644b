//! A throwaway copy of a snapshot in which commands can run, with the workspace's ignored files.
//!
//! Small ones are copied. Large ones are linked, which is safe only for a sandboxed command; for
//! any other, see [`Dependencies::isolate`].

use std::{
    fs, io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::{Archive, Files, History, Timeline, scan::Scanner, tree::Entry};

/// An ignored folder with more than this in it is not copied.
const COPIED: Allowance = Allowance { entries: 2000, bytes: 50_000_000 };
/// All that is copied for a command that no sandbox holds.
const ISOLATED: Allowance = Allowance { entries: 300_000, bytes: 2_000_000_000 };
/// Folders that a build makes for itself. What they hold was made from other sources.
const PRODUCTS: [&str; 8] =
    ["target", "build", "dist", "out", ".next", ".cache", ".gradle", "__pycache__"];

/// What a workspace holds now and its snapshots do not.
pub struct Dependencies {
    workspace: PathBuf,
    copied: Vec<PathBuf>,
    /// A command that writes to these writes to the workspace's own.
    linked: Vec<PathBuf>,
}

/// The folder is removed when this is dropped.
pub struct Scratch {
    _folder: TempDir,
    pub workspace: PathBuf,
}

impl Dependencies {
    pub fn of(archive: &Archive, timeline: &Timeline, workspace: &Path) -> Result<Self> {
        let mut found =
            Self { workspace: workspace.into(), copied: Vec::new(), linked: Vec::new() };
        if !workspace.is_dir() {
            return Ok(found);
        }
        let (mut scanner, home) = (Scanner::new(archive, workspace), archive.home.canonicalize()?);
        scanner.pin(timeline.pinned());
        for it in archive.compare(None, scanner.scan()?.0.tree)? {
            let place = workspace.join(&it.path);
            if !matches!(it.after, Some(Entry::Uncaptured(_))) || home.starts_with(&place) {
                continue;
            }
            if { COPIED }.covers(&place) {
                found.copied.push(it.path);
            } else if !is_product(&it.path) {
                found.linked.push(it.path);
            }
        }
        Ok(found)
    }

    /// Links only `shared`, and copies all else but what a build made. Returns what does not fit.
    pub fn isolate(&mut self, shared: Vec<PathBuf>) -> Vec<PathBuf> {
        let large = std::mem::replace(&mut self.linked, shared);
        let is_due = |path: &PathBuf| {
            !is_product(path) && !self.linked.iter().any(|it| path.starts_with(it))
        };
        self.copied.retain(is_due);
        let (mut left, mut unfit) = (ISOLATED, Vec::new());
        for path in large.into_iter().filter(is_due) {
            let mut rest = left;
            if rest.covers(&self.workspace.join(&path)) {
                left = rest;
                self.copied.push(path);
            } else {
                unfit.push(path);
            }
        }
        unfit
    }

    pub fn scratch(&self, archive: &Archive, files: &Files) -> Result<Scratch> {
        let folder = tempfile::Builder::new().prefix("dsh-scratch-").tempdir();
        let folder = folder.context("cannot make a temporary folder")?;
        // Some tools take a project's name from its folder.
        let into = folder.path().join(self.workspace.file_name().unwrap_or("workspace".as_ref()));
        let workspace =
            archive.materialise(files, &self.workspace, &into, History::Borrowed)?.workspace;
        self.bring_to(&workspace)?;
        Ok(Scratch { _folder: folder, workspace })
    }

    /// Adds them to a copy of the workspace.
    pub fn bring_to(&self, workspace: &Path) -> Result<()> {
        for (paths, is_copied) in [(&self.copied, true), (&self.linked, false)] {
            for path in paths {
                let (from, to) = (self.workspace.join(path), workspace.join(path));
                if make_way(workspace, path) {
                    if is_copied { copy_all(&from, &to) } else { symlink(&from, &to) }
                        .with_context(|| format!("cannot bring {} along", from.display()))?;
                }
            }
        }
        Ok(())
    }
}

fn is_product(path: &Path) -> bool {
    PRODUCTS.iter().any(|name| path.ends_with(name))
}

/// Makes the folders above `path`. False if the snapshot has something there, or a link on the way.
fn make_way(workspace: &Path, path: &Path) -> bool {
    let mut above = path.ancestors().skip(1).map(|step| workspace.join(step));
    let place = workspace.join(path);
    !above.any(|step| step.is_symlink())
        && place.symlink_metadata().is_err()
        && place.parent().is_some_and(|parent| fs::create_dir_all(parent).is_ok())
}

/// Files keep their times, so that what was built looks older than the sources just written.
pub fn copy_all(from: &Path, to: &Path) -> io::Result<()> {
    let facts = from.symlink_metadata()?;
    if facts.is_symlink() {
        symlink(fs::read_link(from)?, to)?;
    } else if facts.is_dir() {
        fs::create_dir(to)?;
        for entry in fs::read_dir(from)? {
            let name = entry?.file_name();
            copy_all(&from.join(&name), &to.join(name))?;
        }
    } else if facts.is_file() {
        fs::copy(from, to)?;
        fs::File::open(to)?.set_modified(facts.modified()?)?;
    }
    Ok(())
}

#[derive(Clone, Copy)]
struct Allowance {
    entries: u64,
    bytes: u64,
}

impl Allowance {
    /// Whether all at `path` can be read, and fits in what is left.
    fn covers(&mut self, path: &Path) -> bool {
        let Ok(facts) = path.symlink_metadata() else { return false };
        let Some(left) = self.entries.checked_sub(1).zip(self.bytes.checked_sub(facts.len()))
        else {
            return false;
        };
        (self.entries, self.bytes) = left;
        if facts.is_dir() {
            let fits =
                |entry: io::Result<fs::DirEntry>| entry.is_ok_and(|it| self.covers(&it.path()));
            return fs::read_dir(path).is_ok_and(|mut entries| entries.all(fits));
        }
        !facts.is_file() || fs::File::open(path).is_ok()
    }
}
