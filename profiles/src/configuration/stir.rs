//! Sleeps until something happens near some files, so that an idle process need not keep looking at them.

use std::{io, os::fd::OwnedFd, path::Path};

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use tokio::io::unix::AsyncFd;

pub struct Stir(AsyncFd<OwnedFd>);

impl Stir {
    pub fn new() -> io::Result<Self> {
        let queue = inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC)?;
        // SAFETY: the descriptor is owned, and so stays open and the same while it is registered.
        Ok(Self(unsafe { AsyncFd::register(queue) }?))
    }

    /// Folders are watched, as a file may be replaced, or not be there yet. So is that of a link's target.
    pub fn watch(&self, path: &Path) -> io::Result<()> {
        let changes =
            WatchFlags::MODIFY | WatchFlags::ATTRIB | WatchFlags::MOVE | WatchFlags::MOVE_SELF;
        for path in path.canonicalize().into_iter().chain([path.to_owned()]) {
            if let Some(folder) = path.ancestors().find(|it| it.is_dir()) {
                inotify::add_watch(
                    &self.0,
                    folder,
                    changes | WatchFlags::CREATE | WatchFlags::DELETE,
                )?;
            }
        }
        Ok(())
    }

    /// Returns once anything has happened in a watched folder since the last call.
    pub async fn wait(&self) {
        let Ok(mut ready) = self.0.readable().await else { return };
        let mut events = [0; 4096];
        while rustix::io::read(&self.0, &mut events).is_ok() {}
        ready.clear_ready();
    }
}
