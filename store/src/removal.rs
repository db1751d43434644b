//! Removes files and folders, and tells those that a crashed process left from those in use.

use std::{
    fs, io,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
    time::Duration,
};

use dsh_records::{At, StoreError};

/// No process takes this long between making a file and locking or naming it.
const SETTLED: Duration = Duration::from_secs(3600);

pub fn is_settled(path: &Path) -> bool {
    let changed = path.symlink_metadata().and_then(|facts| facts.modified());
    changed.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > SETTLED))
}

/// The paths of a folder's entries. A folder that cannot be read has none.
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
