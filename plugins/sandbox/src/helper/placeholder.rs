//! Stand-ins for protected folders that do not exist: a mount needs something to cover.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use dsh_actors::seams::{PathAccess, PathRule};

/// Holding only an ignored file, the folder shows in no `git status` and `git clean` leaves it.
const MARKER: &str = ".gitignore";
const MARKER_TEXT: &str = "# dsh keeps this folder from sandboxed commands, and removes it \
                           when it ends.\n/.gitignore\n";

/// The stand-ins in use. Sandboxes share one under a lock, and the last to end removes it.
#[derive(Default)]
pub struct Placeholders(Vec<(PathBuf, File)>);

impl Placeholders {
    /// Where none can be made, what a command puts there is set aside afterwards instead.
    pub fn reserve(&mut self, rules: &[PathRule]) {
        self.0.retain(|(_, lock)| lock.metadata().is_ok_and(|folder| folder.nlink() > 0));
        for rule in rules.iter().filter(|rule| rule.access == PathAccess::Reserve) {
            if !self.0.iter().any(|(path, _)| *path == rule.path)
                && let Ok(Some(lock)) = hold(&rule.path)
            {
                self.0.push((rule.path.clone(), lock));
            }
        }
    }
}

impl Drop for Placeholders {
    fn drop(&mut self) {
        for (path, lock) in &self.0 {
            if lock.try_lock().is_ok() && is_placeholder(path) {
                // A folder that the user has filled in the meantime stays.
                let _ = fs::remove_file(path.join(MARKER)).and_then(|()| fs::remove_dir(path));
            }
        }
    }
}

fn hold(path: &Path) -> io::Result<Option<File>> {
    let Some(parent) = path.parent() else { return Ok(None) };
    // `git clone URL .` and project generators insist on an empty folder.
    if fs::read_dir(parent)?.next().is_none() || parent.canonicalize()? != parent {
        return Ok(None);
    }
    if fs::create_dir(path).is_ok() {
        io::Write::write_all(&mut File::create_new(path.join(MARKER))?, MARKER_TEXT.as_bytes())?;
    }
    if !is_placeholder(path) {
        return Ok(None);
    }
    let lock = File::open(path)?;
    lock.try_lock_shared()?;
    Ok(Some(lock))
}

pub fn is_placeholder(path: &Path) -> bool {
    let marker = path.join(MARKER);
    !path.is_symlink()
        && marker.is_file()
        && fs::read(marker).is_ok_and(|text| text == MARKER_TEXT.as_bytes())
}
