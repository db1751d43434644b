//! Keeps a command from spoiling a linked pack by writing into the repository's name for it.
//!
//! Git never does that, but `truncate` or `shred` on every file does. A lease makes the kernel hold
//! such a writer up and send [`LEASE_SIGNAL`]. The link is then replaced by a copy, and the writer goes on.

use std::{
    fs::File,
    os::{fd::AsRawFd, unix::fs::MetadataExt},
    path::{Path, PathBuf},
};

use parking_lot::Mutex;

use crate::files;

/// This signal is chosen because a process that does not listen for it ignores it.
pub const LEASE_SIGNAL: i32 = libc::SIGURG;
/// Each guarded file takes a descriptor.
const MOST_GUARDED: usize = 128;
/// The `libc` crate lacks it for glibc.
const F_SETSIG: i32 = 10;

#[derive(Default)]
pub struct Guard(Mutex<Vec<(PathBuf, File)>>);

fn control(file: &File, command: i32, argument: i32) -> i32 {
    // SAFETY: these commands take a number, and touch no memory.
    unsafe { libc::fcntl(file.as_raw_fd(), command, argument) }
}

fn has_other_names(file: &File) -> bool {
    file.metadata().is_ok_and(|facts| facts.nlink() > 1)
}

impl Guard {
    /// It does nothing for a file that the user does not own, or on a file system without leases.
    pub fn add(&self, place: &Path) {
        let mut guarded = self.0.lock();
        guarded.retain(|(_, file)| has_other_names(file));
        if guarded.len() < MOST_GUARDED
            && !guarded.iter().any(|(known, _)| known == place)
            && let Some(file) = File::open(place).ok().filter(has_other_names)
            && control(&file, F_SETSIG, LEASE_SIGNAL) == 0
            && control(&file, libc::F_SETLEASE, libc::F_RDLCK) == 0
        {
            guarded.push((place.into(), file));
        }
    }

    /// Call it on each [`LEASE_SIGNAL`].
    pub fn defend(&self) {
        let is_wanted =
            |(_, file): &mut (_, File)| control(file, libc::F_GETLEASE, 0) != libc::F_RDLCK;
        for (place, mut file) in self.0.lock().extract_if(.., is_wanted) {
            let inode = |facts: std::io::Result<std::fs::Metadata>| facts.ok().map(|it| it.ino());
            // Another process may have been quicker. If this fails, the writer cannot be held up for ever.
            if inode(place.metadata()) == inode(file.metadata()) {
                let folder = place.parent().unwrap_or(&place);
                files::copy_into(&mut file, &place).and_then(|()| files::sync_folder(folder)).ok();
            }
        }
    }

    /// Gives up every lease.
    pub fn clear(&self) {
        self.0.lock().clear();
    }
}
