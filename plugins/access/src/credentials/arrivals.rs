//! Learns from the kernel which folders and `.env` files are new, so that a search need look only at those.
//!
//! All workspaces share one inotify instance, as a user has few of them.

use std::{
    collections::{BTreeSet, HashMap},
    ffi::OsStr,
    mem::MaybeUninit,
    os::{fd::OwnedFd, unix::ffi::OsStrExt},
    path::{Path, PathBuf},
};

use dsh_store::{end_watches, users_watches};
use rustix::{
    fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags},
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
/// Each watch that ends sends a notice, and so few cannot overflow the kernel's queue.
const ENDED_AT_ONCE: usize = 1000;

pub struct Arrivals {
    inotify: OwnedFd,
    most_watches: usize,
    /// Each workspace and path at which a watched folder has been seen.
    folders: HashMap<i32, Vec<(PathBuf, PathBuf)>>,
    /// The watch of each workspace's top folder, and what has arrived since it last asked, if that is known.
    unread: HashMap<PathBuf, (i32, BTreeSet<PathBuf>)>,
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
        let Ok(id) = inotify::add_watch(&self.inotify, folder, WANTED) else { return false };
        let (places, place) =
            (self.folders.entry(id).or_default(), (workspace.into(), folder.into()));
        if !places.contains(&place) {
            places.push(place);
        }
        self.folders.len() <= self.most_watches
    }

    /// The paths that are new since the last call, or `None` if the whole workspace must be searched.
    pub fn take(&mut self, workspace: &Path) -> Option<BTreeSet<PathBuf>> {
        self.read_notices();
        let earlier = self.unread.remove(workspace);
        // No notice tells of the workspace itself being replaced, but then its watch is another.
        let top = inotify::add_watch(&self.inotify, workspace, WANTED).ok()?;
        self.unread.insert(workspace.into(), (top, BTreeSet::new()));
        earlier.filter(|(id, _)| *id == top).map(|(_, unread)| unread)
    }

    /// Gives back a workspace's watches.
    pub fn forget(&mut self, workspace: &Path) {
        self.unread.remove(workspace);
        let unused = self.folders.extract_if(|_, places| {
            places.retain(|(known, _)| known != workspace);
            places.is_empty()
        });
        for ended in Vec::from_iter(unused.map(|(id, _)| id)).chunks(ENDED_AT_ONCE) {
            ended.iter().for_each(|id| _ = inotify::remove_watch(&self.inotify, *id));
            self.read_notices();
        }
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
                let Some((_, unread)) = self.unread.get_mut(workspace) else { continue };
                if unread.insert(folder.join(name)) && unread.len() > MOST_UNREAD {
                    self.unread.remove(workspace);
                }
            }
        }
    }
}

impl Drop for Arrivals {
    fn drop(&mut self) {
        end_watches(&self.inotify, self.folders.keys().copied());
    }
}
