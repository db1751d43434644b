//! Learns from the kernel which folders may have changed, and says when that cannot be trusted.
//!
//! Notices are read when a snapshot is due, and the kernel queues each before the call that caused
//! it returns. So there is no thread, and nothing to wait for.

use std::{
    collections::{BTreeMap, HashMap},
    ffi::{OsStr, OsString},
    mem::MaybeUninit,
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::ffi::OsStrExt,
    },
    path::{Path, PathBuf},
};

use dsh_store::{end_watches, tells_of_changes, users_watches};
use parking_lot::Mutex;
use rustix::{
    fs::{
        fstatfs,
        inotify::{self, CreateFlags, ReadFlags, WatchFlags},
    },
    io::Errno,
};

const WANTED: WatchFlags = WatchFlags::ALL_EVENTS
    .difference(WatchFlags::ACCESS.union(WatchFlags::OPEN).union(WatchFlags::CLOSE_NOWRITE))
    .union(WatchFlags::EXCL_UNLINK);

/// After these a folder is listed again. Where names ignore case, they may not spell the name as it was known.
const DEPARTURES: ReadFlags =
    ReadFlags::DELETE.union(ReadFlags::MOVED_FROM).union(ReadFlags::MOVED_TO);

/// What the kernel has told of the entries of one folder.
#[derive(Default)]
pub struct Told {
    /// Each name, and whether it was made.
    pub names: BTreeMap<OsString, bool>,
    /// An entry has gone, or may have been replaced.
    pub has_departures: bool,
}

impl Told {
    fn add(&mut self, name: OsString, is_made: bool) {
        *self.names.entry(name).or_default() |= is_made;
    }
}

/// Why a folder has to be looked at.
#[derive(Clone, Copy, Default)]
pub struct Doubt {
    /// All the folders beneath it have to be looked at too.
    pub deep: bool,
    /// What is captured in it may have changed, though its entries have not.
    pub relist: bool,
    /// Of its files, only those that [`Doubts::told_of`] names can have changed.
    only_named: bool,
}

const DEEP: Doubt = Doubt { deep: true, relist: false, only_named: false };
const NAMED: Doubt = Doubt { deep: false, relist: false, only_named: true };

/// The folders that may differ from their pictures, by their absolute paths.
#[derive(Default)]
pub struct Doubts {
    folders: BTreeMap<PathBuf, Doubt>,
    told: HashMap<PathBuf, Told>,
    /// No folder can be vouched for.
    pub total: bool,
}

impl Doubts {
    pub fn add(&mut self, folder: impl Into<PathBuf>, doubt: Doubt) {
        let known = self.folders.entry(folder.into()).or_insert(doubt);
        known.deep |= doubt.deep;
        known.relist |= doubt.relist;
        known.only_named &= doubt.only_named;
    }

    /// Doubts the folders above a path in `top` that has come to be captured, or has ceased to be.
    pub fn relist_above(&mut self, top: &Path, path: &Path) {
        for folder in path.ancestors().skip(1) {
            self.add(top.join(folder), Doubt { relist: true, ..Doubt::default() });
        }
    }

    pub fn at(&self, folder: &Path) -> Option<Doubt> {
        self.folders.get(folder).copied()
    }

    pub fn told_of(&self, folder: &Path) -> Option<&Told> {
        self.told.get(folder)
    }

    /// Whether the kernel has named all that can have changed in this folder.
    pub fn are_all_named(&self, folder: &Path) -> bool {
        self.at(folder).is_some_and(|it| it.only_named)
    }

    /// Whether any folder in doubt is this one or lies beneath it.
    pub fn reach(&self, folder: &PathBuf) -> bool {
        let next = self.folders.range::<PathBuf, _>(folder..).next();
        next.is_some_and(|(path, _)| path.starts_with(folder))
    }

    /// The names in this folder that lead to a folder in doubt, in order.
    pub fn names_in(&self, folder: &PathBuf) -> Vec<&OsStr> {
        let paths = self.folders.range::<PathBuf, _>(folder..);
        let beneath = paths.map_while(|(path, _)| path.strip_prefix(folder).ok());
        let mut names: Vec<_> = beneath.filter_map(|path| path.iter().next()).collect();
        names.dedup();
        names
    }

    pub fn is_empty(&self) -> bool {
        !self.total && self.folders.is_empty()
    }
}

/// Without an inotify instance, everything is always in doubt.
#[derive(Default)]
pub struct Notices {
    inotify: Option<OwnedFd>,
    most_watches: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    watches: HashMap<i32, Watch>,
    /// The folders for which no notice is to be relied on.
    polled: Vec<PathBuf>,
    newcomers: Newcomers,
}

#[derive(Default)]
struct Watch {
    /// A folder keeps its watch when it is renamed, and may be mounted twice.
    places: Vec<PathBuf>,
    /// Only git works there, and it writes through no hard link.
    is_repository: bool,
}

type Name = (i32, Vec<u8>);

/// The names that have been made since the last scan, and whether each has been written.
///
/// The kernel tells of a write only to the folder through which it was made. So a name that came,
/// was written and went may have been a hard link to a file anywhere in the workspace.
#[derive(Default)]
struct Newcomers {
    names: HashMap<Name, bool>,
    /// Those that are half-way through a rename, by its cookie.
    moving: HashMap<u32, bool>,
    has_vanished: bool,
}

impl Newcomers {
    fn take(&mut self, name: Name, what: ReadFlags, cookie: u32) {
        let mut gone = None;
        if what.contains(ReadFlags::CREATE) {
            self.names.insert(name, what.contains(ReadFlags::ISDIR));
        } else if what.intersects(ReadFlags::MODIFY | ReadFlags::ATTRIB) {
            self.names.entry(name).and_modify(|written| *written = true);
        } else if what.contains(ReadFlags::MOVED_FROM) {
            self.moving.extend(self.names.remove(&name).map(|written| (cookie, written)));
        } else if what.intersects(ReadFlags::DELETE | ReadFlags::MOVED_TO) {
            gone = self.names.remove(&name);
            self.names.extend(self.moving.remove(&cookie).map(|written| (name, written)));
        }
        self.has_vanished |= gone == Some(true);
    }

    fn hide_a_write(&self) -> bool {
        self.has_vanished || self.moving.values().any(|written| *written)
    }
}

impl Notices {
    /// It takes at most half of the user's watches, since their editor needs some too.
    pub fn start() -> Self {
        Self::with_watches(users_watches() / 2)
    }

    pub fn with_watches(most_watches: usize) -> Self {
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok();
        Self { inotify, most_watches, state: Mutex::default() }
    }

    /// Call it before the folder is listed. Returns whether changes in it will be told of.
    pub fn watch(&self, folder: &OwnedFd, place: &Path, is_repository: bool) -> bool {
        let is_local = || fstatfs(folder).is_ok_and(tells_of_changes);
        let has_room = self.state.lock().watches.len() < self.most_watches;
        let Some(inotify) = self.inotify.as_ref().filter(|_| has_room && is_local()) else {
            return false;
        };
        let opened = format!("/proc/self/fd/{}", folder.as_raw_fd());
        let Ok(id) = inotify::add_watch(inotify, opened, WANTED) else { return false };
        let mut state = self.state.lock();
        let watch = state.watches.entry(id).or_default();
        watch.is_repository = is_repository;
        if !watch.places.iter().any(|known| known == place) {
            watch.places.push(place.into());
        }
        true
    }

    /// Puts the folder in doubt for the next scan, whatever the kernel says.
    pub fn poll(&self, place: &Path) {
        if self.inotify.is_some() {
            self.state.lock().polled.push(place.into());
        }
    }

    /// Stops watching a folder that is no longer captured, whose notices would only fill the queue.
    pub fn stop_beneath(&self, top: &Path) {
        let Some(inotify) = &self.inotify else { return };
        self.state.lock().watches.retain(|id, watch| {
            watch.places.retain(|place| !place.starts_with(top));
            !watch.places.is_empty() || inotify::remove_watch(inotify, *id).is_err()
        });
    }

    /// Adds all that may have changed since the last call.
    pub fn drain(&mut self, doubts: &mut Doubts) {
        let (Some(inotify), state) = (&self.inotify, self.state.get_mut()) else {
            doubts.total = true;
            return;
        };
        let mut buffer = [MaybeUninit::uninit(); 16 << 10];
        let mut named = HashMap::<i32, Told>::new();
        let mut reader = inotify::Reader::new(inotify, &mut buffer);
        loop {
            let notice = match reader.next() {
                Ok(notice) => notice,
                Err(Errno::INTR) => continue,
                Err(error) => break doubts.total |= error != Errno::AGAIN,
            };
            let (id, what) = (notice.wd(), notice.events());
            doubts.total |= what.contains(ReadFlags::QUEUE_OVERFLOW);
            let Some(watch) = state.watches.get(&id) else { continue };
            let name = notice.file_name().map(|it| it.to_bytes());
            for place in &watch.places {
                match name {
                    // The name may now stand for another folder, or for one that can be read.
                    Some(name) if what.contains(ReadFlags::ISDIR) => {
                        let deep = !what.contains(ReadFlags::ATTRIB);
                        doubts.add(
                            place.join(OsStr::from_bytes(name)),
                            Doubt { deep, ..Doubt::default() },
                        );
                    }
                    Some(_) => {}
                    None if what.contains(ReadFlags::ATTRIB) => doubts.add(place, Doubt::default()),
                    None => doubts.add(place, DEEP),
                }
            }
            let told = named.entry(id).or_default();
            told.has_departures |= what.intersects(DEPARTURES);
            if let Some(name) = name {
                told.add(OsStr::from_bytes(name).into(), what.contains(ReadFlags::CREATE));
            }
            match name {
                Some(name) if !watch.is_repository => {
                    state.newcomers.take((id, name.into()), what, notice.cookie())
                }
                None if what.contains(ReadFlags::IGNORED) => drop(state.watches.remove(&id)),
                _ => {}
            }
        }
        // The folder of a watch that has ended is in deep doubt already.
        for (id, Told { names, has_departures }) in named {
            for place in state.watches.get(&id).into_iter().flat_map(|it| &it.places) {
                doubts.add(place, NAMED);
                let told = doubts.told.entry(place.clone()).or_default();
                told.has_departures |= has_departures;
                names.iter().for_each(|(name, is_made)| told.add(name.clone(), *is_made));
            }
        }
        doubts.total |= state.newcomers.hide_a_write();
        state.polled.drain(..).for_each(|place| doubts.add(place, Doubt::default()));
    }

    /// Forgets the new names, since the scan that is starting will see all that are left.
    pub fn settle(&mut self) {
        self.state.get_mut().newcomers = Newcomers::default();
    }
}

impl Drop for Notices {
    fn drop(&mut self) {
        if let Some(inotify) = &self.inotify {
            end_watches(inotify, self.state.get_mut().watches.keys().copied());
        }
    }
}
