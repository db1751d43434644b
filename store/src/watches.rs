//! What inotify can be asked for on this machine.

use rustix::fs::StatFs;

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
