//! The one way to a file: resolve its links, ask the policy, then open it without following any.
//!
//! A command that swaps a link in between the check and the open only makes the open fail.

use std::{
    fs::{File, Metadata},
    io::{self, ErrorKind},
    path::{Component, Path, PathBuf},
};

use dsh_actors::{seams::Policy, tool::ToolError};
use dsh_events::ToolCode;
use dsh_store::Direct;
use rustix::{
    fs::{CWD, Mode, OFlags, ResolveFlags, openat2},
    io::Errno,
};
use unicode_normalization::UnicodeNormalization;

/// As many as the kernel follows.
const MOST_LINKS: usize = 40;

pub fn readable(policy: &Policy, path: &Path) -> Result<PathBuf, ToolError> {
    let resolve = |path: &Path| canonical(path).map_err(failed("resolve", path));
    let mut path = resolve(path)?;
    if policy.view.is_some() {
        // A link in the copy may name the original's path in turn.
        path = resolve(&policy.locate(resolve(&policy.locate(path))?))?;
    }
    policy.check_read(&path).map(|()| path)
}

pub fn writable(policy: &Policy, path: &Path) -> Result<PathBuf, ToolError> {
    let path = readable(policy, path)?;
    policy.check_write(&path).map(|()| path)
}

/// Unlike `fs::canonicalize`, it also says where a file would be created, through a dangling link too.
fn canonical(path: &Path) -> io::Result<PathBuf> {
    fn follow(resolved: &mut PathBuf, rest: &Path, links: &mut usize) -> io::Result<()> {
        for component in rest.components() {
            match component {
                Component::CurDir => continue,
                Component::ParentDir => _ = resolved.pop(),
                _ => resolved.push(component),
            }
            let mut link = resolved.read_link();
            if link.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound)
                && let Some(twin) = look_alike(resolved)
            {
                (link, *resolved) = (twin.read_link(), twin);
            }
            if let Ok(target) = link {
                *links = links.checked_sub(1).ok_or(Errno::LOOP)?;
                resolved.pop();
                follow(resolved, &target, links)?;
            }
        }
        Ok(())
    }
    match Direct::of(path) {
        Some(Direct::Present(path)) => return Ok(path),
        Some(Direct::Missing(path)) if !may_be_mistyped(&path.to_string_lossy()) => {
            return Ok(path);
        }
        _ => {}
    }
    let (mut resolved, mut links) = (PathBuf::from("/"), MOST_LINKS);
    follow(&mut resolved, path, &mut links).map(|()| resolved)
}

pub fn may_be_mistyped(name: &str) -> bool {
    !name.is_ascii() || name.contains([' ', '\''])
}

/// The one entry whose name cannot be told from that of `missing` by looking. A screenshot's name
/// has a narrow space, say, which a model types as a plain one.
fn look_alike(missing: &Path) -> Option<PathBuf> {
    fn as_typed(name: &str) -> impl Iterator<Item = char> {
        name.nfc().map(|c| match c {
            '‘' | '’' => '\'',
            _ if c.is_whitespace() && !c.is_ascii() => ' ',
            _ => c,
        })
    }
    let name = missing.file_name()?.to_str().filter(|it| may_be_mistyped(it))?;
    let is_twin = |other: &str| !other.is_ascii() && as_typed(other).eq(as_typed(name));
    let entries = missing.parent()?.read_dir().ok()?.flatten();
    let mut twins = entries.filter(|entry| entry.file_name().to_str().is_some_and(is_twin));
    twins.next().filter(|_| twins.next().is_none()).map(|twin| twin.path())
}

pub fn open(canonical: &Path, flags: OFlags) -> io::Result<File> {
    let flags = flags | OFlags::CLOEXEC | OFlags::NONBLOCK | OFlags::NOCTTY;
    Ok(openat2(CWD, canonical, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?.into())
}

/// Merely opening a device or a FIFO can have an effect, so the kind is checked before as well.
pub fn open_regular(canonical: &Path, flags: OFlags) -> Result<(File, Metadata), ToolError> {
    let regular = |metadata: io::Result<Metadata>| {
        let metadata = metadata.map_err(failed("open", canonical))?;
        if metadata.is_file() {
            return Ok(metadata);
        }
        let (kind, advice) = match metadata.is_dir() {
            true => ("a folder", "Name a file in it"),
            false => ("a FIFO, a socket or a device", "Use a command"),
        };
        let message = format!("{} is {kind}, not a regular file. {advice}", canonical.display());
        Err(ToolError::new(ToolCode::FS_NOT_REGULAR_FILE, message))
    };
    regular(canonical.symlink_metadata())?;
    let file = open(canonical, flags).map_err(failed("open", canonical))?;
    regular(file.metadata()).map(|metadata| (file, metadata))
}

pub fn is_missing(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

pub fn failed(action: &str, path: &Path) -> impl Fn(io::Error) -> ToolError {
    move |error| match error.kind() {
        ErrorKind::NotFound => {
            ToolError::new(ToolCode::FS_NOT_FOUND, format!("{} does not exist", path.display()))
        }
        _ => ToolError::new(
            ToolCode::FS_FAILED,
            format!("cannot {action} {}: {error}", path.display()),
        ),
    }
}
