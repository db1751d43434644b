//! What `stat` says of a file, and when that is enough to know that its content is unchanged.

use std::{os::fd::AsFd, path::Path};

use rustix::fs::{AtFlags, FileType, Stat, statat};

pub const SECOND: i64 = 1_000_000_000;
/// A file's time may be this many milliseconds behind the clock's.
pub const TICK: dsh_events::Millis = 12;

/// Times are in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stamp {
    pub inode: u64,
    pub size: u64,
    pub modified: i64,
    /// No program can set this one back.
    pub changed: i64,
    pub mode: u32,
}

impl From<Stat> for Stamp {
    fn from(stat: Stat) -> Self {
        let time = |seconds: i64, nanos| seconds.wrapping_mul(SECOND).wrapping_add(nanos as i64);
        Self {
            inode: stat.st_ino,
            size: stat.st_size as u64,
            modified: time(stat.st_mtime, stat.st_mtime_nsec),
            changed: time(stat.st_ctime, stat.st_ctime_nsec),
            mode: stat.st_mode,
        }
    }
}

impl Stamp {
    /// The stamp of what `path` leads to, with links followed.
    pub fn of(folder: impl AsFd, path: &Path) -> Option<Self> {
        statat(folder, path, AtFlags::empty()).ok().map(Self::from)
    }

    /// As [`Self::of`], but a link at the end of `path` gives its own stamp.
    pub fn of_entry(folder: impl AsFd, path: &Path) -> Option<Self> {
        statat(folder, path, AtFlags::SYMLINK_NOFOLLOW).ok().map(Self::from)
    }

    pub fn kind(&self) -> FileType {
        FileType::from_raw_mode(self.mode)
    }

    /// Whether any write after `now` is sure to give another stamp. File times move in ticks, so
    /// two writes close together can share one; until then, the content has to be read each time.
    pub fn is_settled(&self, now: dsh_events::Millis) -> bool {
        let is_coarse = self.changed % (SECOND / 100) == 0;
        let tick = if is_coarse { 2050 } else { 50 };
        self.changed / 1_000_000 + tick < now
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stamp_is_not_trusted_within_a_tick_of_its_change() {
        let at = |changed| Stamp { inode: 1, size: 1, modified: 0, changed, mode: 0 };
        let (fine, whole) = (at(100 * SECOND + 7), at(100 * SECOND));
        assert!(!fine.is_settled(99_000) && !fine.is_settled(100_010) && fine.is_settled(100_100));
        assert!(!whole.is_settled(101_990) && whole.is_settled(102_100));
    }
}
