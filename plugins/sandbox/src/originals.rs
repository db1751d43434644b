//! Where no mount can protect git's hooks and config, keeps copies of them, and puts
//! back what a command has changed. The command's version is set aside, and never deleted.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use dsh_actors::seams::{PathAccess, PathRule};

use crate::git_config;
use crate::helper::review::{self, pinned};

/// Other protected paths, such as a home's dotfiles, are changed by the user's programs all the time.
const KEPT: &[&str] = &["config", "config.worktree", "commondir", "hooks", ".husky", ".git"];
const MOST_FILES: usize = 1000;
const LARGEST: u64 = 1 << 20;

#[derive(Default)]
pub struct Originals {
    roots: Vec<PathBuf>,
    files: BTreeMap<PathBuf, Original>,
}

struct Original {
    stamp: Stamp,
    /// This is `None` for a link, and for a file that is too large or cannot be read.
    content: Option<(Vec<u8>, Permissions)>,
}

type Stamp = (u64, i64, i64);

/// A stamp changes whenever its file does, because no command can set the time of a change.
fn stamp(found: &Metadata) -> Stamp {
    (found.ino(), found.ctime(), found.ctime_nsec())
}

fn content(path: &Path) -> Option<(Vec<u8>, Permissions)> {
    let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
    let file = pinned(path, |it| File::options().read(true).custom_flags(flags).open(it)).ok()?;
    let found = file.metadata().ok().filter(|it| it.is_file() && it.len() <= LARGEST)?;
    let mut bytes = Vec::new();
    file.take(LARGEST).read_to_end(&mut bytes).ok()?;
    Some((bytes, found.permissions()))
}

impl Originals {
    pub fn new(rules: &[PathRule]) -> Self {
        let kept = rules.iter().filter(|rule| {
            rule.access == PathAccess::Protect && KEPT.iter().any(|name| rule.path.ends_with(name))
        });
        Self { roots: kept.map(|rule| rule.path.clone()).collect(), files: BTreeMap::new() }
    }

    /// Takes the files as they are now for the originals.
    pub fn remember(&mut self) {
        let mut known = std::mem::take(&mut self.files);
        for (path, found) in self.list() {
            let same = known.remove(&path).filter(|it| it.stamp == stamp(&found));
            let original =
                same.unwrap_or_else(|| Original { stamp: stamp(&found), content: content(&path) });
            self.files.insert(path, original);
        }
    }

    /// Returns a sentence for each file that had changed.
    pub fn restore(&mut self) -> Vec<String> {
        let mut notices = Vec::new();
        let mut tell = |path: &Path, outcome: io::Result<Option<String>>| {
            notices.extend(outcome.unwrap_or_else(|error| {
                Some(format!("{} was changed and not put back ({error}); check it", path.display()))
            }));
        };
        let (now, mut changed) = (self.list(), false);
        for (path, original) in &self.files {
            if path.symlink_metadata().ok().map(|it| stamp(&it)) != Some(original.stamp) {
                changed = true;
                tell(path, put_back(path, original));
            }
        }
        // Of a list that was cut short, nobody can say what is new.
        let whole = self.files.len() < MOST_FILES;
        for (path, _) in now.iter().filter(|(path, _)| whole && !self.files.contains_key(path)) {
            changed = true;
            // A root that was missing is the warden's to judge.
            if !self.roots.contains(path) {
                tell(path, review::judge(path));
            }
        }
        if changed {
            self.remember();
        }
        notices
    }

    fn list(&self) -> Vec<(PathBuf, Metadata)> {
        let (mut files, mut pending) = (Vec::new(), self.roots.clone());
        while let Some(path) = pending.pop().filter(|_| files.len() < MOST_FILES) {
            let Ok(found) = path.symlink_metadata() else { continue };
            if !found.is_dir() {
                files.push((path, found));
                continue;
            }
            let entries = fs::read_dir(&path).into_iter().flatten().flatten().map(|it| it.path());
            pending.extend(entries.filter(|entry| !review::is_inert(entry) || entry.is_dir()));
        }
        files
    }
}

fn put_back(path: &Path, original: &Original) -> io::Result<Option<String>> {
    let (bytes, permissions) =
        original.content.as_ref().ok_or_else(|| io::Error::other("no copy was kept"))?;
    if let Some((now, _)) = content(path).filter(|(_, now)| now == permissions) {
        let [old, new] = [bytes, &now].map(|it| String::from_utf8_lossy(it));
        // A harmless change stays, such as the upstream that an editor records while a server runs
        // in the background.
        if now == *bytes || (path.ends_with("config") && git_config::run_the_same(&old, &new)) {
            return Ok(None);
        }
    }
    pinned(path, |found| {
        let aside =
            found.symlink_metadata().is_ok().then(|| review::set_aside(found)).transpose()?;
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(found)?;
        file.write_all(bytes)?;
        file.set_permissions(permissions.clone())?;
        let aside =
            aside.map(|name| format!(", and the changed one is {name}")).unwrap_or_default();
        Ok(Some(format!("commands may not change {}; it was put back{aside}", path.display())))
    })
}
