//! Answers from what the kernel has in memory, which is quicker than a trip to another thread.
//!
//! No call here waits for a disk or a network: the kernel refuses instead. `None` means that the
//! question must be asked in the ordinary way, which also gives the reason for any failure.

use std::{
    fs::File,
    io::IoSliceMut,
    os::fd::OwnedFd,
    path::{Component, Path},
};

use dsh_actors::seams::{FileKind, Policy, Stat};
use dsh_store::tells_of_changes;
use parking_lot::Mutex;
use rustix::{
    fs::{
        AtFlags, CWD, FileType, Mode, OFlags, ResolveFlags, StatxFlags, fstatfs, makedev, openat2,
        statx,
    },
    io::{Errno, ReadWriteFlags, preadv2},
};

use super::{
    guard::may_be_mistyped,
    read::{Started, version},
};

/// Past these, the work costs more than the trip, and other sessions should not wait for it.
const MOST_BYTES: u64 = 32 << 10;
const MOST_PATHS: usize = 32;

/// The devices whose file systems ask no other machine or program, and so know their files as they are.
static LOCAL: Mutex<Vec<u64>> = Mutex::new(Vec::new());

/// Finds out whether this file's neighbours can be at hand. Asking that may itself block.
pub fn learn_from(file: &File, device: u64) {
    let is_known = LOCAL.lock().contains(&device);
    if !is_known && fstatfs(file).is_ok_and(tells_of_changes) {
        LOCAL.lock().push(device);
    }
}

pub fn stat(policy: &Policy, path: &Path) -> Option<Stat> {
    let is_plain = path.is_absolute() && path.components().all(|it| it != Component::ParentDir);
    if !is_plain || policy.view.is_some() || policy.check_read(path).is_err() {
        return None;
    }
    let (kind, size) = match open(path, OFlags::PATH) {
        Err(Errno::NOENT) if !may_be_mistyped(&path.to_string_lossy()) => (FileKind::Missing, 0),
        opened => {
            let how = AtFlags::EMPTY_PATH | AtFlags::STATX_DONT_SYNC;
            let found = statx(opened.ok()?, "", how, StatxFlags::TYPE | StatxFlags::SIZE).ok();
            let found = found
                .filter(|it| LOCAL.lock().contains(&makedev(it.stx_dev_major, it.stx_dev_minor)))?;
            match FileType::from_raw_mode(found.stx_mode.into()) {
                FileType::RegularFile => (FileKind::File, found.stx_size),
                FileType::Directory => (FileKind::Folder, found.stx_size),
                _ => return None,
            }
        }
    };
    Some(Stat { path: path.components().collect(), kind, size })
}

pub fn stat_all(policy: &Policy, paths: &[impl AsRef<Path>]) -> Option<Vec<Stat>> {
    (paths.len() <= MOST_PATHS)
        .then(|| paths.iter().map(|it| stat(policy, it.as_ref())).collect())?
}

pub fn read(policy: &Policy, path: &Path) -> Option<Started> {
    let is_small_file = |it: &Stat| it.kind == FileKind::File && it.size <= MOST_BYTES;
    let Stat { path, size, .. } = stat(policy, path).filter(is_small_file)?;
    let file = File::from(open(&path, OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY).ok()?);
    let mut start = vec![0; size as usize + 1];
    let read =
        preadv2(&file, &mut [IoSliceMut::new(&mut start)], 0, ReadWriteFlags::NOWAIT).ok()?;
    // A read also ends early at the first part that is not in memory.
    let metadata = file.metadata().ok().filter(|it| it.is_file() && it.len() == read as u64)?;
    start.truncate(read);
    Some(Started { version: version(&metadata, &start), path, start, rest: None })
}

fn open(path: &Path, flags: OFlags) -> Result<OwnedFd, Errno> {
    let how = ResolveFlags::CACHED | ResolveFlags::NO_SYMLINKS;
    openat2(CWD, path, flags | OFlags::CLOEXEC, Mode::empty(), how)
}
