//! Setting a file's content so that a crash leaves the old or the new, and nothing else changes.
//!
//! A finished copy is renamed over the file. It has no name until then, so it can be filled while
//! the caller is still recording what it will do. Where a copy cannot stand in for it (it has hard
//! links, an owner or attributes that we cannot give, or is a mount point), the file is written in
//! place, after both contents have been saved for [`Writer::settle`].

use std::{
    ffi::{OsStr, OsString},
    fs::{self, DirBuilder, File, Metadata},
    io::{self, Read, Write},
    os::{
        fd::AsRawFd,
        unix::{
            ffi::OsStrExt,
            fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, fchown},
        },
    },
    path::{Path, PathBuf},
};

use dsh_actors::{seams::Policy, tool::ToolError};
use dsh_events::ToolCode;
use rustix::{
    fs::{self as sys, AtFlags, Mode, OFlags, RenameFlags, XattrFlags},
    io::Errno,
};
use tokio::sync::oneshot;

use super::{
    guard::{self, failed},
    read::{identity, version},
};

/// The kernel's limit on an extended attribute, and on the list of their names.
const XATTR_LIMIT: usize = 64 << 10;

pub struct Writer {
    /// A private folder for the two contents of a file that is being written in place.
    pub staging: PathBuf,
}

/// Says when a write may begin to show.
pub enum Gate {
    Open,
    Until(oneshot::Receiver<()>),
    Shut,
}

impl Gate {
    fn pass(&mut self) -> io::Result<()> {
        let is_open = match std::mem::replace(self, Self::Shut) {
            Self::Until(ready) => ready.blocking_recv().is_ok(),
            gate => matches!(gate, Self::Open),
        };
        is_open.then(|| *self = Self::Open).ok_or_else(|| io::Error::other("it was called off"))
    }
}

/// A file that is about to get new content.
struct Existing {
    file: File,
    metadata: Metadata,
    content: Vec<u8>,
}

impl Writer {
    pub fn write(
        &self,
        gate: &mut Gate,
        policy: &Policy,
        path: &Path,
        expected: Option<String>,
        content: &[u8],
    ) -> Result<String, ToolError> {
        let path = guard::writable(policy, path)?;
        let existing = Existing::open(&path)?;
        if existing.as_ref().map(|old| blake3::hash(&old.content).to_string()) != expected {
            let message = format!("{} was changed just now. Read it again", path.display());
            return Err(ToolError::new(ToolCode::FS_STALE_VERSION, message));
        }
        let staged = staged_name(&path, &blake3::hash(content).to_hex());
        let written = match &existing {
            Some(old) if old.metadata.nlink() > 1 => {
                self.write_in_place(gate, old, &staged, content)
            }
            Some(old) => match replace(gate, &path, Some(old), &staged, content) {
                Err(error) if is_refusal(&error) => {
                    self.write_in_place(gate, old, &staged, content)
                }
                written => written,
            },
            // Its folder may have to be made first.
            None => gate.pass().and_then(|()| replace(gate, &path, None, &staged, content)),
        };
        Ok(version(&written.map_err(failed("write", &path))?, content))
    }

    fn write_in_place(
        &self,
        gate: &mut Gate,
        old: &Existing,
        staged: &OsStr,
        new: &[u8],
    ) -> io::Result<Metadata> {
        gate.pass()?;
        old.check_unchanged(&old.file.metadata()?)?;
        let saved = self.staging.join(staged);
        let written = save(&saved, &old.content, new).and_then(|()| overwrite(&old.file, new));
        // If even the old content cannot be put back, the saved copy is the only whole one.
        if written.is_ok() || overwrite(&old.file, &old.content).is_ok() {
            fs::remove_file(saved).ok();
        }
        written.and_then(|()| old.file.metadata())
    }

    pub fn settle(&self, policy: &Policy, path: &Path, hash: &str) -> Result<(), ToolError> {
        let path = guard::writable(policy, path)?;
        let staged = staged_name(&path, hash);
        if let Some(Ok(folder)) = path.parent().map(|it| guard::open(it, OFlags::DIRECTORY)) {
            sys::unlinkat(folder, &staged, AtFlags::empty()).ok();
        }
        let saved = self.staging.join(staged);
        let Ok(contents) = fs::read(&saved) else { return Ok(()) };
        if let Some((length, both)) = contents.split_first_chunk()
            && let Some((old, new)) = both.split_at_checked(u64::from_le_bytes(*length) as usize)
            && blake3::hash(new).to_hex().as_str() == hash
            && let Some(now) = Existing::open(&path)?
            && is_partly_written(&now.content, old, new)
        {
            overwrite(&now.file, new).map_err(failed("write", &path))?;
        }
        fs::remove_file(&saved).map_err(failed("remove", &saved))
    }
}

impl Existing {
    fn open(path: &Path) -> Result<Option<Self>, ToolError> {
        let (mut file, metadata) = match guard::open_regular(path, OFlags::RDWR) {
            Err(error) if error.code == ToolCode::FS_NOT_FOUND => return Ok(None),
            opened => opened?,
        };
        // The kernel lets root through, but the mark is still its owner's wish.
        if metadata.permissions().readonly() {
            return Err(failed("write", path)(io::Error::other("it is marked read-only")));
        }
        let mut content = Vec::new();
        file.read_to_end(&mut content).map_err(failed("read", path))?;
        Ok(Some(Self { file, metadata, content }))
    }

    /// An editor may have saved the file while the write was waiting for the disk.
    fn check_unchanged(&self, now: &Metadata) -> io::Result<()> {
        match identity(now) == identity(&self.metadata) {
            true => Ok(()),
            false => Err(io::Error::other("it was changed just now. Read it again")),
        }
    }

    fn copy_attributes(&self, copy: &File) -> io::Result<()> {
        let (fresh, owner) = (copy.metadata()?, (self.metadata.uid(), self.metadata.gid()));
        if (fresh.uid(), fresh.gid()) != owner {
            fchown(copy, Some(owner.0), Some(owner.1))?;
        }
        let (wanted, inherited) = (xattrs(&self.file)?, xattrs(copy)?);
        for (name, _) in inherited.iter().filter(|(name, _)| wanted.iter().all(|it| it.0 != *name))
        {
            sys::fremovexattr(copy, name)?;
        }
        for (name, value) in wanted.iter().filter(|xattr| !inherited.contains(xattr)) {
            sys::fsetxattr(copy, name, value, XattrFlags::empty())?;
        }
        // The mode is set last, because a new owner or access list changes it.
        copy.set_permissions(self.metadata.permissions())
    }
}

fn xattrs(file: &File) -> io::Result<Vec<(OsString, Vec<u8>)>> {
    let mut names = vec![0; XATTR_LIMIT];
    let length = match sys::flistxattr(file, &mut names[..]) {
        Err(Errno::NOTSUP) => 0,
        length => length?,
    };
    let names = names[..length].split(|byte| *byte == 0).filter(|name| !name.is_empty());
    let xattr = |name: &OsStr| {
        let mut value = vec![0; XATTR_LIMIT];
        let length = sys::fgetxattr(file, name, &mut value[..])?;
        Ok((name.into(), value[..length].into()))
    };
    names.map(OsStr::from_bytes).map(xattr).collect()
}

/// The same write always gets the same name, so that what a crash leaves behind can be found.
pub(super) fn staged_name(path: &Path, hash: &str) -> OsString {
    let key = blake3::hash(&[path.as_os_str().as_bytes(), hash.as_bytes()].concat());
    format!(".dsh-{}.tmp", &key.to_hex()[..16]).into()
}

fn replace(
    gate: &mut Gate,
    path: &Path,
    old: Option<&Existing>,
    staged: &OsStr,
    content: &[u8],
) -> io::Result<Metadata> {
    let (folder, name) = path.parent().zip(path.file_name()).ok_or(Errno::ISDIR)?;
    let folder = open_or_make_folder(folder)?;
    let open = |name: &OsStr, how| {
        let flags = how | OFlags::CLOEXEC | OFlags::NOFOLLOW | OFlags::NONBLOCK;
        let mode = Mode::from(if old.is_some() { 0o600 } else { 0o666 });
        sys::openat(&folder, name, flags, mode).map(File::from)
    };
    let fill = |mut copy: File| {
        copy.write_all(content)?;
        old.map_or(Ok(()), |old| old.copy_attributes(&copy))?;
        copy.sync_all().map(|()| copy)
    };
    // Not every file system has files without names.
    let unnamed = matches!(gate, Gate::Until(_))
        .then(|| open(".".as_ref(), OFlags::WRONLY | OFlags::TMPFILE).ok());
    let filled = unnamed.flatten().map(fill).transpose()?;
    gate.pass()?;
    sys::unlinkat(&folder, staged, AtFlags::empty()).ok();
    let link = |filled: &File| {
        let opened = format!("/proc/self/fd/{}", filled.as_raw_fd());
        sys::linkat(sys::CWD, opened, &folder, staged, AtFlags::SYMLINK_FOLLOW).is_ok()
    };
    let finish = || -> io::Result<_> {
        // The copy is open for writing under its name, as watchers wait for such a file to be closed.
        let (copy, linked) = match filled.is_some_and(|it| link(&it)) {
            true => (open(staged, OFlags::WRONLY)?, Some(open(staged, OFlags::RDONLY)?)),
            false => (fill(open(staged, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL)?)?, None),
        };
        old.map_or(Ok(()), |old| old.check_unchanged(&path.symlink_metadata()?))?;
        let only_new = if old.is_some() { RenameFlags::empty() } else { RenameFlags::NOREPLACE };
        match sys::renameat_with(&folder, staged, &folder, name, only_new) {
            // Network file systems take no flags.
            Err(Errno::INVAL) => sys::renameat(&folder, staged, &folder, name),
            renamed => renamed,
        }?;
        Ok((copy, linked))
    };
    let (copy, linked) =
        finish().inspect_err(|_| _ = sys::unlinkat(&folder, staged, AtFlags::empty()))?;
    dsh_store::sync_folder_soon(folder, linked, old.and_then(|old| old.file.try_clone().ok()))?;
    copy.metadata()
}

/// Whether a copy may not take the file's place, as opposed to the disk being full or failing.
fn is_refusal(error: &io::Error) -> bool {
    let refusals =
        [Errno::ACCESS, Errno::PERM, Errno::BUSY, Errno::ROFS, Errno::NOTSUP, Errno::INVAL];
    Errno::from_io_error(error).is_some_and(|errno| refusals.contains(&errno))
}

fn open_or_make_folder(path: &Path) -> io::Result<File> {
    match (guard::open(path, OFlags::DIRECTORY), path.parent().zip(path.file_name())) {
        (Err(error), Some((parent, name))) if error.kind() == io::ErrorKind::NotFound => {
            let parent = open_or_make_folder(parent)?;
            match sys::mkdirat(&parent, name, Mode::from(0o777)) {
                Ok(()) | Err(Errno::EXIST) => sys::fsync(parent).ok(),
                Err(error) => return Err(error.into()),
            };
            guard::open(path, OFlags::DIRECTORY)
        }
        (folder, _) => folder,
    }
}

pub(super) fn save(path: &Path, old: &[u8], new: &[u8]) -> io::Result<()> {
    let mut file = create_private(path)?;
    [&(old.len() as u64).to_le_bytes()[..], old, new]
        .iter()
        .try_for_each(|it| file.write_all(it))?;
    file.sync_all()?;
    path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())
}

fn overwrite(file: &File, content: &[u8]) -> io::Result<()> {
    file.write_all_at(content, 0)?;
    file.set_len(content.len() as u64)?;
    file.sync_all()
}

/// Whether an interrupted [`overwrite`] explains `now`. Anything else is somebody's later work.
fn is_partly_written(now: &[u8], old: &[u8], new: &[u8]) -> bool {
    let lengths = old.len().min(new.len())..=old.len().max(new.len());
    let explained = |(at, byte)| new.get(at) == Some(byte) || old.get(at).unwrap_or(&0) == byte;
    lengths.contains(&now.len()) && now.iter().enumerate().all(explained)
}

pub fn remove_folder(policy: &Policy, path: &Path) -> Result<(), ToolError> {
    let path = guard::writable(policy, path)?;
    let mut beneath = policy.rules.iter().filter(|rule| rule.path.starts_with(&path));
    beneath.try_for_each(|rule| policy.check_write(&rule.path))?;
    match fs::remove_dir_all(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed.map_err(failed("remove", &path)),
    }
}

pub fn create_private(path: &Path) -> io::Result<File> {
    if let Some(folder) = path.parent() {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    }
    File::options().write(true).create(true).truncate(true).mode(0o600).open(path)
}
