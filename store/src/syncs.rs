//! Syncs that go on beside other work, on threads that are kept for the next one.

use std::{
    fs::File,
    io,
    sync::mpsc::{Receiver, Sender, TryRecvError, channel},
    thread,
};

use parking_lot::Mutex;

/// A step has three syncs under way at most: a folder's, a pack's and its index's.
const MOST_IDLE: usize = 3;

type Job = (Box<dyn FnOnce() -> io::Result<()> + Send>, Sender<io::Result<()>>);

static IDLE: Mutex<Vec<Sender<Task>>> = Mutex::new(Vec::new());
/// The syncs that [`sync_folder_soon`] has begun, anywhere in this process.
static FOLDERS: Mutex<Vec<Syncing>> = Mutex::new(Vec::new());

/// A job carries a sender to its own thread, which ends once no such sender is left.
struct Task(Job, Sender<Task>);

#[must_use]
pub struct Syncing(Receiver<io::Result<()>>);

impl Syncing {
    /// It never waits for another sync, so one may wait for an earlier one.
    pub fn start(sync: impl FnOnce() -> io::Result<()> + Send + 'static) -> io::Result<Self> {
        let idle = IDLE.lock().pop();
        let (thread, (done, outcome)) = (idle.map_or_else(new_thread, Ok)?, channel());
        thread.send(Task((Box::new(sync), done), thread.clone())).map_err(|_| died())?;
        Ok(Self(outcome))
    }

    pub fn of_data(file: &File) -> io::Result<Self> {
        file.try_clone().and_then(|file| Self::start(move || file.sync_data()))
    }

    pub fn wait(self) -> io::Result<()> {
        self.0.recv().map_err(|_| died())?
    }
}

fn died() -> io::Error {
    io::Error::other("the thread that syncs files has died")
}

fn new_thread() -> io::Result<Sender<Task>> {
    let (thread, tasks) = channel();
    thread::Builder::new().name("sync".into()).spawn(move || {
        for Task((sync, done), own) in tasks {
            let (outcome, mut idle) = (sync(), IDLE.lock());
            if idle.len() < MOST_IDLE {
                idle.push(own);
            }
            drop(idle);
            done.send(outcome).ok();
        }
    })?;
    Ok(thread)
}

/// Syncs an open folder while other work goes on. No journal is synced before it is.
///
/// `linked` is a file that had no name when it was synced, so its count of links is synced first.
/// `replaced` is a file that has lost its name there. Closing it frees its blocks, which is slow too.
/// Some file systems cannot sync a folder, and its files are in place all the same.
pub fn sync_folder_soon(
    folder: File,
    linked: Option<File>,
    replaced: Option<File>,
) -> io::Result<()> {
    let sync = Syncing::start(move || {
        linked.iter().chain([&folder]).try_for_each(File::sync_all).map(|()| drop(replaced))
    })?;
    let mut under_way = FOLDERS.lock();
    under_way.retain(|it| matches!(it.0.try_recv(), Err(TryRecvError::Empty)));
    under_way.push(sync);
    Ok(())
}

pub fn wait_for_folders() {
    // The lock is held meanwhile, so that the writer of another journal waits too.
    FOLDERS.lock().drain(..).for_each(|it| drop(it.wait()));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sync_may_wait_for_an_earlier_one_and_reports_its_failure() {
        let (release, held) = channel::<()>();
        let first = Syncing::start(move || held.recv().map_err(io::Error::other)).unwrap();
        let last = (0..2 * MOST_IDLE)
            .fold(first, |earlier, _| Syncing::start(move || earlier.wait()).unwrap());
        drop(release);
        assert!(last.wait().is_err());
        Syncing::start(|| Ok(())).unwrap().wait().unwrap();
    }
}
