//! Learns from the kernel which folders and `.env` files are new, so that no workspace is searched twice.
//!
//! All workspaces share one inotify instance, as a user has few of them.

use std::{
    collections::{BTreeSet, HashMap},
    ffi::OsStr,
    mem::MaybeUninit,
    os::{fd::OwnedFd, unix::ffi::OsStrExt},
    path::{Path, PathBuf},
};

use dsh_store::{tells_of_changes, users_watches};
use rustix::{
    fs::{
        inotify::{self, CreateFlags, ReadFlags, WatchFlags},
        statfs,
    },
    io::Errno,
};

use super::survey::may_hold_secrets;

/// A folder whose mode has changed may have become readable.
const WANTED: WatchFlags = WatchFlags::CREATE
    .union(WatchFlags::MOVED_TO)
    .union(WatchFlags::ATTRIB)
    .union(WatchFlags::ONLYDIR);
/// A workspace for which more has piled up is searched anew instead.
const MOST_UNREAD: usize = 10_000;

pub struct Arrivals {
    inotify: OwnedFd,
    most_watches: usize,
    /// The latest path of each watched folder, in each workspace that has it.
    folders: HashMap<i32, Vec<(PathBuf, PathBuf)>>,
    /// What has arrived in each workspace since it last asked. Where that is unknown, there is no entry.
    unread: HashMap<PathBuf, BTreeSet<PathBuf>>,
}

impl Arrivals {
    /// It takes at most an eighth of the user's watches, since snapshots and their editor need more.
    pub fn start() -> Option<Self> {
        Self::with_watches(users_watches() / 8)
    }

    pub fn with_watches(most_watches: usize) -> Option<Self> {
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
        Some(Self { inotify, most_watches, folders: HashMap::new(), unread: HashMap::new() })
    }

    /// Call it before the folder is listed. Returns whether all that arrives in it will be told of.
    pub fn watch(&mut self, workspace: &Path, folder: &Path) -> bool {
        let id = match inotify::add_watch(&self.inotify, folder, WANTED) {
            Ok(id) => id,
            // The folder above tells when this one can be listed.
            Err(error) => {
                return folder != workspace
                    && matches!(error, Errno::ACCESS | Errno::NOENT | Errno::NOTDIR);
            }
        };
        let has_room = self.folders.len() < self.most_watches;
        if !self.folders.contains_key(&id)
            && !(has_room && statfs(folder).is_ok_and(tells_of_changes))
        {
            inotify::remove_watch(&self.inotify, id).ok();
            return false;
        }
        let places = self.folders.entry(id).or_default();
        places.retain(|(known, _)| known != workspace);
        places.push((workspace.into(), folder.into()));
        true
    }

    /// The paths that are new since the last call, or `None` if the whole workspace must be searched.
    pub fn take(&mut self, workspace: &Path) -> Option<BTreeSet<PathBuf>> {
        self.read_notices();
        let unread = self.unread.insert(workspace.into(), BTreeSet::new());
        // No notice tells of the workspace itself being replaced, but then its watch is another.
        let id = inotify::add_watch(&self.inotify, workspace, WANTED).ok()?;
        let is_top = |(known, folder): &(PathBuf, PathBuf)| known == workspace && folder == known;
        unread.filter(|_| self.folders.get(&id).is_some_and(|places| places.iter().any(is_top)))
    }

    /// Gives back the watches of a workspace that cannot be watched whole.
    pub fn forget(&mut self, workspace: &Path) {
        self.unread.remove(workspace);
        self.folders.retain(|id, places| {
            places.retain(|(known, _)| known != workspace);
            !places.is_empty() || inotify::remove_watch(&self.inotify, *id).is_err()
        });
    }

    fn read_notices(&mut self) {
        let mut buffer = [MaybeUninit::uninit(); 16 << 10];
        let mut reader = inotify::Reader::new(&self.inotify, &mut buffer);
        loop {
            let notice = match reader.next() {
                Ok(notice) => notice,
                Err(Errno::INTR) => continue,
                Err(Errno::AGAIN) => return,
                Err(_) => return self.unread.clear(),
            };
            let what = notice.events();
            if what.contains(ReadFlags::QUEUE_OVERFLOW) {
                self.unread.clear();
            } else if what.contains(ReadFlags::IGNORED) {
                self.folders.remove(&notice.wd());
            }
            let name = notice.file_name().map(|it| OsStr::from_bytes(it.to_bytes()));
            let matters = |name: &&OsStr| what.contains(ReadFlags::ISDIR) || may_hold_secrets(name);
            let Some(name) = name.filter(matters) else { continue };
            for (workspace, folder) in self.folders.get(&notice.wd()).into_iter().flatten() {
                let Some(unread) = self.unread.get_mut(workspace) else { continue };
                if unread.insert(folder.join(name)) && unread.len() > MOST_UNREAD {
                    self.unread.remove(workspace);
                }
            }
        }
    }
}
