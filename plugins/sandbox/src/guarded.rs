//! Notices when a hidden or protected path has appeared or been replaced.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use dsh_actors::seams::PathRule;

/// Whose changes to look for. Commands can reach only a few of the paths.
#[derive(Clone, Copy, PartialEq)]
pub enum Author {
    Command,
    Anyone,
}

/// A time goes with the inode number, because the number of a deleted file is used again at once.
type Identity = Result<(u64, Option<SystemTime>), io::ErrorKind>;

pub struct Guarded {
    paths: Vec<(PathBuf, Author, Identity)>,
    mounted: bool,
}

impl Guarded {
    /// `mounted` is whether mounts cover the paths that exist.
    pub fn new(rules: &[PathRule], mounted: bool) -> Self {
        let paths = rules.iter().filter(|rule| rule.access.is_guarded()).map(|rule| {
            let author = if rule.is_in_writable(rules) { Author::Command } else { Author::Anyone };
            (rule.path.clone(), author, identity(&rule.path, mounted))
        });
        Self { paths: paths.collect(), mounted }
    }

    /// Whether anything has changed since the last time that this was asked.
    pub fn take_changes(&mut self, by: Author) -> bool {
        let mut changed = false;
        for (path, author, seen) in &mut self.paths {
            if by == Author::Anyone || *author == by {
                let now = identity(path, self.mounted);
                changed |= std::mem::replace(seen, now) != now;
            }
        }
        changed
    }
}

fn identity(path: &Path, mounted: bool) -> Identity {
    let found = path.symlink_metadata().map_err(|error| error.kind())?;
    // Without mounts, a new entry in a guarded folder counts as well.
    let born = found.created().ok().filter(|_| mounted);
    Ok((found.ino(), born.or_else(|| found.modified().ok())))
}
