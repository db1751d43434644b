//! Removes trees, and what crashed processes left among them.

use std::{
    fs, io,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
    time::Duration,
};

use crate::{
    Holder, Store, StoreError, Tree,
    error::At,
    lock::{self, Lock},
    tree::{LOCK, STAGED},
};

const REMOVED: &str = ".removed-";

/// No process takes this long between making a file and locking or naming it.
const SETTLED: Duration = Duration::from_secs(3600);

pub fn is_settled(path: &Path) -> bool {
    let changed = path.symlink_metadata().and_then(|facts| facts.modified());
    changed.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > SETTLED))
}

/// Nothing, if it is not a folder that can be read.
pub fn paths_in(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

pub(crate) fn is_named(path: &Path, prefix: &str) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
}

/// Removes a file or a whole folder, following no link. Returns how many bytes that frees.
pub fn remove(path: &Path) -> Result<u64, StoreError> {
    let size = open_up(path);
    let is_folder = path.symlink_metadata().is_ok_and(|facts| facts.is_dir());
    match if is_folder { fs::remove_dir_all(path) } else { fs::remove_file(path) } {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error).at(path),
        _ => Ok(size),
    }
}

/// Makes folders writable, which those of Go's module cache are not. Returns the size of
/// the files that have no other name.
fn open_up(path: &Path) -> u64 {
    match path.symlink_metadata() {
        Ok(facts) if facts.is_dir() => {
            if facts.permissions().mode() & 0o700 != 0o700 {
                fs::set_permissions(path, fs::Permissions::from_mode(0o700)).ok();
            }
            paths_in(path).iter().map(|path| open_up(path)).sum()
        }
        facts => facts.ok().filter(|facts| facts.nlink() == 1).map_or(0, |facts| facts.len()),
    }
}

impl Tree {
    /// Fails if a process holds it. It needs no free space, and a crash leaves no part of a session.
    pub fn remove(self) -> Result<u64, StoreError> {
        self.check_format()?;
        let _lock = Lock::take_unsigned(&self.folder.join(LOCK), self.id())?;
        let hidden = self.folder.with_file_name(format!("{REMOVED}{}", self.id().split().0));
        remove(if fs::rename(&self.folder, &hidden).is_ok() { &hidden } else { &self.folder })
    }
}

impl Store {
    /// Half-made forks, half-removed trees, trees that never got an event, and drafts of small files.
    pub fn leftovers(&self) -> Result<Vec<PathBuf>, StoreError> {
        let mut found = paths_in(&self.journals);
        found.retain(|path| is_named(path, REMOVED) || is_named(path, STAGED) && is_deserted(path));
        for tree in self.trees()?.into_iter().filter(|tree| tree.check_format().is_ok()) {
            if !tree.has_records() && is_deserted(&tree.folder) && !tree.has_records() {
                found.push(tree.folder);
            } else {
                let files = paths_in(&tree.folder).into_iter();
                found.extend(files.filter(|path| is_named(path, ".tmp") && is_settled(path)));
            }
        }
        Ok(found)
    }

    /// Whether a tree is being made that no listing shows yet.
    pub fn is_staging(&self) -> bool {
        let is_live = |path: &Path| lock::holder(&path.join(LOCK)) == Holder::Live;
        paths_in(&self.journals).iter().any(|path| is_named(path, STAGED) && is_live(path))
    }
}

/// A folder whose lock is missing or empty may be a moment old.
fn is_deserted(folder: &Path) -> bool {
    let lock = folder.join(LOCK);
    let signed = fs::metadata(&lock).is_ok_and(|lock| lock.len() > 0);
    (signed || is_settled(folder)) && lock::holder(&lock) != Holder::Live
}
