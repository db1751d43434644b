//! Opens paths in a folder without following any link, whatever else is changing that folder.

use std::{
    ffi::OsStr,
    fs::File,
    io::{self, Read},
    os::fd::{AsFd, OwnedFd},
    path::Path,
};

use rustix::{
    fs::{self, Mode, OFlags, ResolveFlags},
    io::Errno,
};

pub struct Root(OwnedFd);

impl Root {
    pub fn open(folder: &Path) -> io::Result<Self> {
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        Ok(Self(fs::open(folder, flags, Mode::empty())?))
    }

    pub fn folder(&self, path: &Path) -> Result<OwnedFd, Errno> {
        let path = if path.as_os_str().is_empty() { Path::new(".") } else { path };
        let resolve = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS;
        fs::openat2(&self.0, path, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty(), resolve)
    }

    /// The folder that holds `path`.
    pub fn parent(&self, path: &Path) -> Result<OwnedFd, Errno> {
        self.folder(path.parent().unwrap_or(path))
    }

    /// `None` if it is no regular file, or is longer than `limit`.
    pub fn read(&self, path: &Path, limit: u64) -> io::Result<Option<Vec<u8>>> {
        read_file(&self.parent(path)?, path.file_name().unwrap_or_default(), limit)
    }

    pub fn read_link(&self, path: &Path) -> io::Result<Vec<u8>> {
        read_link(&self.parent(path)?, path.file_name().unwrap_or_default())
    }
}

/// `None` if it is no regular file, or is longer than `limit`.
pub fn read_file(folder: &OwnedFd, name: &OsStr, limit: u64) -> io::Result<Option<Vec<u8>>> {
    let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    read_regular(fs::openat(folder, name, flags, Mode::empty())?, limit)
}

pub fn read_link(folder: &OwnedFd, name: &OsStr) -> io::Result<Vec<u8>> {
    Ok(fs::readlinkat(folder, name, Vec::new())?.into_bytes())
}

/// A file, which may be behind a link. Anything else in its place, such as a pipe, is empty.
pub fn read_bytes(folder: impl AsFd, path: &Path) -> Vec<u8> {
    let file = fs::openat(folder, path, OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty());
    file.ok().and_then(|file| read_regular(file, 1 << 28).ok().flatten()).unwrap_or_default()
}

pub fn read_settings(folder: impl AsFd, path: &Path) -> String {
    String::from_utf8_lossy(&read_bytes(folder, path)).trim_start_matches('\u{feff}').into()
}

fn read_regular(file: OwnedFd, limit: u64) -> io::Result<Option<Vec<u8>>> {
    let file = File::from(file);
    let facts = file.metadata()?;
    if !facts.is_file() || facts.len() > limit {
        return Ok(None);
    }
    let mut bytes = Vec::with_capacity(facts.len() as usize + 1);
    file.take(limit + 1).read_to_end(&mut bytes)?;
    Ok((bytes.len() as u64 <= limit).then_some(bytes))
}

/// Whether the error says that a path no longer leads to the kind of thing that it did.
pub fn is_gone(error: Errno) -> bool {
    matches!(error, Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::INVAL)
}

pub fn is_denied(error: Errno) -> bool {
    matches!(error, Errno::ACCESS | Errno::PERM)
}
