//! Notices when a hidden or protected path has appeared or been replaced.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use dsh_actors::now;
use dsh_actors::seams::PathRule;
use dsh_store::{Stamp, tells_of_changes};
use rustix::fs::{FileType, Stat, lstat, major, statfs};
use rustix::io::Errno;

/// Whose changes to look for. Commands can reach only a few of the paths.
#[derive(Clone, Copy, PartialEq)]
pub enum Author {
    Command,
    Anyone,
}

/// A time goes with the inode number, because the number of a deleted file is used again at once.
type Identity = Result<(u64, Option<SystemTime>), io::ErrorKind>;

pub struct Guarded {
    paths: Vec<Guard>,
    mounted: bool,
}

struct Guard {
    path: PathBuf,
    author: Author,
    seen: Identity,
    /// Most paths are missing, and stay so while the nearest folder above them keeps this stamp.
    missing_from: Option<(PathBuf, Stamp)>,
}

impl Guarded {
    /// `mounted` is whether mounts cover the paths that exist.
    pub fn new(rules: &[PathRule], mounted: bool) -> Self {
        let paths = rules.iter().filter(|rule| rule.access.is_guarded()).map(|rule| {
            let author = if rule.is_in_writable(rules) { Author::Command } else { Author::Anyone };
            let seen = identity(&rule.path, mounted);
            Guard { path: rule.path.clone(), author, seen, missing_from: None }
        });
        Self { paths: paths.collect(), mounted }
    }

    /// Whether anything has changed since the last time that this was asked.
    pub fn take_changes(&mut self, by: Author) -> bool {
        let (mut changed, mut folders) = (false, Folders::default());
        for guard in self.paths.iter_mut().filter(|it| by == Author::Anyone || it.author == by) {
            let is_same =
                |(folder, stamp): &(PathBuf, Stamp)| folders.stamp(folder) == Some(*stamp);
            if guard.missing_from.as_ref().is_some_and(is_same) {
                continue;
            }
            // The folder is stamped first, so that no change falls between the two looks.
            let is_missing = guard.seen == Err(io::ErrorKind::NotFound);
            let above = is_missing.then(|| folders.nearest_above(&guard.path)).flatten();
            let now = identity(&guard.path, self.mounted);
            guard.missing_from = above.filter(|_| now == guard.seen);
            changed |= std::mem::replace(&mut guard.seen, now) != now;
        }
        changed
    }
}

/// What one round of looks has found of each folder: nothing, or its stamp if any new entry is sure to change that.
#[derive(Default)]
struct Folders {
    found: HashMap<OsString, Option<Option<Stamp>>>,
    /// Whether each device is a local one.
    devices: HashMap<u64, bool>,
}

impl Folders {
    fn look(&mut self, folder: &Path) -> Option<Option<Stamp>> {
        if let Some(known) = self.found.get(folder.as_os_str()) {
            return *known;
        }
        let (time, found) = (now(), lstat(folder));
        // Only this kernel's times prove anything. The device is looked at first, as that asks no server.
        let is_local = |it: &Stat| {
            let ask = || major(it.st_dev) != 0 && statfs(folder).is_ok_and(tells_of_changes);
            *self.devices.entry(it.st_dev).or_insert_with(ask)
        };
        let is_steady = |it: Stamp| it.kind() == FileType::Directory && it.is_settled(time);
        let steady = found.ok().filter(|it| is_steady(Stamp::from(*it)));
        let stamp = steady.filter(is_local).map(Stamp::from);
        let found = (found.err() != Some(Errno::NOENT)).then_some(stamp);
        *self.found.entry(folder.into()).or_insert(found)
    }

    fn stamp(&mut self, folder: &Path) -> Option<Stamp> {
        self.look(folder)?
    }

    /// It goes down from the top, so that each folder is stamped before the next is found missing.
    fn nearest_above(&mut self, path: &Path) -> Option<(PathBuf, Stamp)> {
        let above: Vec<_> = path.ancestors().skip(1).collect();
        let (folder, stamp) =
            above.iter().rev().map_while(|it| Some((it, self.look(it)?))).last()?;
        Some((folder.into(), stamp?))
    }
}

fn identity(path: &Path, mounted: bool) -> Identity {
    let found = path.symlink_metadata().map_err(|error| error.kind())?;
    // Without mounts, a new entry in a guarded folder counts as well.
    let born = found.created().ok().filter(|_| mounted);
    Ok((found.ino(), born.or_else(|| found.modified().ok())))
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::symlink, thread::sleep, time::Duration};

    use dsh_actors::seams::PathAccess;

    use super::*;

    #[test]
    fn a_path_is_noticed_however_it_comes() {
        let comings: [fn(&Path) -> io::Result<()>; 6] = [
            |home| fs::write(home.join(".netrc"), ""),
            |home| fs::create_dir_all(home.join(".config/gh/hosts")),
            |home| fs::rename(home.join("spare/gh"), home.join(".config/gh")),
            |home| fs::rename(home.join("spare"), home.join(".config")),
            |home| symlink("../spare/gh", home.join(".config/gh")),
            |home| fs::create_dir_all(home.join("spare/later/token")),
        ];
        let homes = comings.map(|come| {
            let home = tempfile::tempdir_in("/var/tmp").unwrap();
            for folder in [".config", "spare/gh/hosts"] {
                fs::create_dir_all(home.path().join(folder)).unwrap();
            }
            symlink("spare/later", home.path().join("dangling")).unwrap();
            (home, come)
        });
        // A stamp says nothing until it is older than the clock's tick.
        sleep(Duration::from_millis(100));
        for (case, (home, come)) in homes.iter().enumerate() {
            let rule = |name| PathRule { path: home.path().join(name), access: PathAccess::Hide };
            let rules = [".netrc", ".config/gh/hosts", "dangling/token"].map(rule);
            let mut guarded = Guarded::new(&rules, true);
            assert!(!guarded.take_changes(Author::Anyone) && !guarded.take_changes(Author::Anyone));
            come(home.path()).unwrap();
            assert!(guarded.take_changes(Author::Anyone), "case {case}");
            assert!(!guarded.take_changes(Author::Anyone), "case {case}");
        }
    }
}
