//! The files that git tracks, to which no ignore rule applies.
//!
//! The index is read here because git, run in a repository that the agent wrote, could be made to hang.

use std::{os::unix::ffi::OsStrExt, path::Path};

use memchr::memchr;
use rustix::fs::CWD;

use super::stamp::Stamp;
use crate::{
    beneath::{read_bytes, read_settings},
    git::Repository,
};

/// Times, device, inode, mode, owner and size.
const STAT_BYTES: usize = 40;
/// In the first byte of an entry's flags: two more bytes of them follow.
const EXTENDED: u8 = 0x40;

#[derive(Default)]
pub struct Tracked {
    stamp: Option<Stamp>,
    /// Relative to the workspace, in the order of their bytes.
    paths: Vec<Vec<u8>>,
}

impl Tracked {
    /// Returns whether the paths have changed.
    pub fn refresh(&mut self, repository: Option<&Repository>, workspace: &Path) -> bool {
        let stamp = repository.and_then(|it| Stamp::of(CWD, &it.index()));
        if std::mem::replace(&mut self.stamp, stamp) == stamp {
            return false;
        }
        let paths = repository.and_then(|it| tracked_in(it, workspace)).unwrap_or_default();
        std::mem::replace(&mut self.paths, paths) != self.paths
    }

    /// Whether `path` is a tracked one, or on the way to one.
    pub fn leads_through(&self, path: &Path) -> bool {
        let path = path.as_os_str().as_bytes();
        let from = |start: &[u8]| self.paths.get(self.paths.partition_point(|it| &it[..] < start));
        let folder = [path, &b"/"[..]].concat();
        from(path).is_some_and(|it| it == path)
            || from(&folder).is_some_and(|it| it.starts_with(&folder))
    }
}

/// `None` if the index is damaged, or in a form that is not known.
fn tracked_in(repository: &Repository, workspace: &Path) -> Option<Vec<Vec<u8>>> {
    let settings = read_settings(CWD, &repository.common.join("config")).to_lowercase();
    let flags_at = STAT_BYTES + if settings.contains("objectformat = sha256") { 32 } else { 20 };
    let below = workspace.strip_prefix(&repository.root).ok()?.join("");
    let index = read_bytes(CWD, &repository.index());
    let (version, rest) = index.strip_prefix(b"DIRC")?.split_first_chunk::<4>()?;
    let (count, mut rest) = rest.split_first_chunk::<4>()?;
    let version = Some(u32::from_be_bytes(*version)).filter(|it| (2..=4).contains(it))?;
    let (mut paths, mut path) = (Vec::new(), Vec::new());
    for _ in 0..u32::from_be_bytes(*count) {
        let mut name_at = flags_at + if rest.get(flags_at)? & EXTENDED == 0 { 2 } else { 4 };
        // Version 4 gives a path as the one before, less some bytes and plus others.
        let dropped = if version == 4 { number(rest, &mut name_at)? } else { path.len() };
        let end = name_at + memchr(0, rest.get(name_at..)?)?;
        path.truncate(path.len().checked_sub(dropped)?);
        path.extend_from_slice(&rest[name_at..end]);
        rest = rest.get(if version == 4 { end + 1 } else { (end + 1).next_multiple_of(8) }..)?;
        paths.extend(path.strip_prefix(below.as_os_str().as_bytes()).map(<[u8]>::to_vec));
    }
    Some(paths)
}

/// Reads a number of git's variable length, and moves `at` past it.
fn number(bytes: &[u8], at: &mut usize) -> Option<usize> {
    let mut value = 0usize;
    loop {
        let byte = usize::from(*bytes.get(*at)?);
        *at += 1;
        value |= byte & 0x7f;
        if byte < 0x80 {
            return Some(value);
        }
        value = value.checked_add(1)?.checked_mul(0x80)?;
    }
}
