//! What inotify can be asked for on this machine, and how to be done with it quickly.

use std::{os::fd::OwnedFd, thread, time::Duration};

use rustix::fs::{StatFs, inotify};

/// The kernel has let go of a removed watch well within this time.
const LETTING_GO: Duration = Duration::from_millis(5);
/// Removing more watches than this, one by one, takes longer than the stall that it avoids.
const MOST_REMOVED: usize = 5000;

/// The file systems that only this kernel changes: ext4, XFS, Btrfs, tmpfs, F2FS, ZFS, bcachefs and overlays.
const LOCAL: [u32; 8] = [
    0xef53,
    0x5846_5342,
    0x9123_683e,
    0x0102_1994,
    0xf2f5_2010,
    0x2fc1_2fc1,
    0xca45_1a4e,
    0x794c_7630,
];

/// Whether inotify hears of every change to this file system.
pub fn tells_of_changes(file_system: StatFs) -> bool {
    LOCAL.contains(&(file_system.f_type as u32))
}

/// How many folders all of the user's programs together may watch.
pub fn users_watches() -> usize {
    let limit = std::fs::read_to_string("/proc/sys/fs/inotify/max_user_watches");
    limit.ok().and_then(|text| text.trim().parse().ok()).unwrap_or(8192)
}

/// Call it just before an inotify instance is dropped. Closing one that has watches stalls for up
/// to 20 ms, even in a process that is exiting. So they are removed now, and it is closed a moment later.
pub fn end_watches(instance: &OwnedFd, watches: impl ExactSizeIterator<Item = i32>) {
    if !(1..=MOST_REMOVED).contains(&watches.len()) {
        return;
    }
    watches.for_each(|id| _ = inotify::remove_watch(instance, id));
    let kept = instance.try_clone();
    let close = move || {
        thread::sleep(LETTING_GO);
        drop(kept);
    };
    thread::Builder::new().spawn(close).ok();
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsRawFd;

    use super::*;

    #[test]
    fn no_watch_is_left_for_the_close() {
        let folders = [(); 3].map(|()| tempfile::tempdir().unwrap());
        let instance = inotify::init(inotify::CreateFlags::CLOEXEC).unwrap();
        let watch = |it| inotify::add_watch(&instance, it, inotify::WatchFlags::CREATE).unwrap();
        let watches = folders.each_ref().map(|it| watch(it.path()));
        let details = format!("/proc/self/fdinfo/{}", instance.as_raw_fd());
        let count = || std::fs::read_to_string(&details).unwrap().matches("inotify wd:").count();
        assert_eq!(count(), 3);
        // The watch of a folder that has gone is no longer there to remove.
        std::fs::remove_dir(folders[0].path()).unwrap();
        end_watches(&instance, watches.into_iter());
        assert_eq!(count(), 0);
    }
}
