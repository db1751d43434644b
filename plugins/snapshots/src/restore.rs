//! Changes a folder from one snapshot to another.
//!
//! A path is touched only while it is still exactly as `before` holds it, and each file changes all
//! at once. So nothing is lost that has no copy, and work that was cut short can be planned anew.

use std::{
    ffi::OsStr,
    fs::File,
    io::Write,
    os::{
        fd::{AsFd, OwnedFd},
        unix::ffi::OsStrExt,
    },
    path::Path,
};

use anyhow::{Result, ensure};
use dsh_store::SECOND;
use rustix::{
    fs::{self, AtFlags, Mode, OFlags, RenameFlags, Timespec, Timestamps},
    io::Errno,
};

use crate::{
    Archive, Difference,
    beneath::Root,
    listing::{Entry, Gap, is_folder},
};

/// A file is written under this name and then renamed. No snapshot sees it.
pub const STAGING_NAME: &str = ".dsh-restoring";

impl Difference {
    /// Whether both sides are known, so that one can safely be turned into the other.
    pub fn is_restorable(&self) -> bool {
        ![self.before, self.after].iter().any(|side| matches!(side, Some(Entry::Uncaptured(_))))
    }

    /// Why it is not restorable, if the user would want to know.
    pub fn obstacle(&self) -> Option<String> {
        let path = self.path.display();
        match (self.before, self.after) {
            (Some(_), Some(Entry::Uncaptured(Gap::Ignored)))
            | (Some(Entry::Uncaptured(Gap::Ignored)), None) => None,
            (_, Some(Entry::Uncaptured(gap))) => {
                Some(format!("{path} was {}, so there is no copy of it", gap.reason()))
            }
            (Some(Entry::Uncaptured(gap)), _) => {
                Some(format!("{path} is {}, so it is left as it is", gap.reason()))
            }
            _ => None,
        }
    }
}

impl Archive {
    /// Goes on past a path that fails, and returns a line about each of those.
    pub fn restore(&self, folder: &Path, differences: &[Difference]) -> Result<Vec<String>> {
        if let Some(remote) = &self.remote {
            return self.restore_there(remote, folder, differences);
        }
        self.blobs.fetch(differences.iter().filter_map(|it| it.after?.blob()))?;
        let restorer = Restorer { archive: self, root: Root::open(folder)? };
        let (due, mut failures) = (differences.iter().filter(|it| it.is_restorable()), Vec::new());
        let mut note = |it: &Difference, done: Result<()>| {
            failures.extend(done.err().map(|error| format!("{}: {error:#}", it.path.display())))
        };
        for it in due.clone().rev() {
            let gives_way = it.after.is_none() || is_folder(it.before) != is_folder(it.after);
            if it.before.is_some() && gives_way {
                note(it, restorer.in_parent(it, Restorer::remove));
            }
        }
        for it in due.clone().filter(|it| it.after.is_some()) {
            note(it, restorer.in_parent(it, Restorer::create));
        }
        // Folders get their modes last, since a mode may forbid writing in one.
        for it in due.rev() {
            if let Some(Entry::Folder { mode, .. }) = it.after {
                let set = |folder| fs::fchmod(folder, Mode::from_raw_mode(mode));
                note(it, restorer.root.folder(&it.path).and_then(set).map_err(Into::into));
            }
        }
        Ok(failures)
    }
}

struct Restorer<'a> {
    archive: &'a Archive,
    root: Root,
}

impl Restorer<'_> {
    /// Runs `change` with the parent folder open, and writable for that long.
    fn in_parent(
        &self,
        it: &Difference,
        change: fn(&Self, &OwnedFd, &OsStr, &Difference) -> Result<()>,
    ) -> Result<()> {
        let parent = self.root.parent(&it.path)?;
        let mode = Mode::from_raw_mode(fs::fstat(&parent)?.st_mode);
        let is_locked = !mode.contains(Mode::WUSR);
        if is_locked {
            fs::fchmod(&parent, mode | Mode::WUSR)?;
        }
        let changed = change(self, &parent, it.path.file_name().unwrap_or_default(), it);
        if is_locked {
            fs::fchmod(&parent, mode)?;
        }
        changed
    }

    fn remove(&self, parent: &OwnedFd, name: &OsStr, it: &Difference) -> Result<()> {
        if !is_folder(it.before) {
            self.check_unchanged(it)?;
            return Ok(fs::unlinkat(parent, name, AtFlags::empty())?);
        }
        match fs::unlinkat(parent, name, AtFlags::REMOVEDIR) {
            // What is left in it has no copy, so the folder stays.
            Err(Errno::NOTEMPTY) if it.after.is_none() => Ok(()),
            removed => Ok(removed?),
        }
    }

    fn create(&self, parent: &OwnedFd, name: &OsStr, it: &Difference) -> Result<()> {
        if it.after == Some(Entry::Object) {
            return Ok(self.archive.blobs.git.give_back(parent.as_fd(), &it.path)?);
        }
        let Some(blob) = it.after.and_then(Entry::blob) else {
            return match fs::mkdirat(parent, name, Mode::RWXU) {
                Err(Errno::EXIST) => Ok(()),
                made => Ok(made?),
            };
        };
        let content = self.archive.content(&blob)?;
        let clear = || fs::unlinkat(parent, STAGING_NAME, AtFlags::empty()).ok();
        clear();
        let staged = stage(parent, it.after, &content).and_then(|()| {
            if it.before.and_then(Entry::blob).is_some() {
                self.check_unchanged(it)?;
                return Ok(fs::renameat(parent, STAGING_NAME, parent, name)?);
            }
            match fs::renameat_with(parent, STAGING_NAME, parent, name, RenameFlags::NOREPLACE) {
                // Network file systems lack the flag. A link, too, is refused if the name is taken.
                Err(Errno::INVAL) => {
                    fs::linkat(parent, STAGING_NAME, parent, name, AtFlags::empty())?
                }
                renamed => renamed?,
            }
            Ok(())
        });
        clear();
        staged
    }

    fn check_unchanged(&self, it: &Difference) -> Result<()> {
        let content = match it.before {
            Some(Entry::Link { .. }) => Some(self.root.read_link(&it.path)?),
            _ => self.root.read(&it.path, self.archive.config.max_file_bytes.into())?,
        };
        ensure!(
            content.zip(it.before.and_then(Entry::blob)).is_some_and(|(now, was)| was.names(&now)),
            "it has just changed again, so it is left as it is"
        );
        Ok(())
    }
}

fn stage(parent: &OwnedFd, entry: Option<Entry>, content: &[u8]) -> Result<()> {
    let Some(Entry::File { mode, modified, .. }) = entry else {
        return Ok(fs::symlinkat(OsStr::from_bytes(content), parent, STAGING_NAME)?);
    };
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let mut file = File::from(fs::openat(parent, STAGING_NAME, flags, Mode::RUSR | Mode::WUSR)?);
    file.write_all(content)?;
    if let Some(time) = modified {
        let time = Timespec { tv_sec: time.div_euclid(SECOND), tv_nsec: time.rem_euclid(SECOND) };
        fs::futimens(&file, &Timestamps { last_access: time, last_modification: time })?;
    }
    Ok(fs::fchmod(&file, Mode::from_raw_mode(mode))?)
}
