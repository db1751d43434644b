//! The file system as commands see it: read-only but for the writable rules, with secrets masked
//! and protected paths fixed in place. Landlock alone can only add rights, never take one away.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

use dsh_actors::seams::{PathAccess, PathRule, View};
use rustix::fs::{
    self, AtFlags, CWD, FileType, Mode, OFlags, StatVfsMountFlags, StatxAttributes, StatxFlags,
};
use rustix::mount::{self, MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags};
use rustix::process::{self, Pid, PidfdFlags};
use rustix::thread::{self, ThreadNameSpaceType};

use super::{REMOUNT, doing, kernel, view};
use crate::wire::Channel;

const INERT: MountFlags = MountFlags::NOSUID.union(MountFlags::NODEV);

/// Lays out a new mount namespace.
pub fn build(rules: &[PathRule], view: Option<&View>) -> io::Result<()> {
    mount::mount_change("/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)
        .map_err(doing("mounting"))?;
    view.inspect(|it| view::lend(it));
    // Copied first, while they are still writable and not yet under a mask.
    let copies = rules.iter().map(|rule| match rule.access {
        PathAccess::Hide => Ok(None),
        PathAccess::Write if rule.path.is_symlink() => Ok(None),
        _ if !rule.path.exists() => Ok(None),
        _ => copy(&rule.path).map(Some),
    });
    let copies = copies.collect::<io::Result<Vec<_>>>()?;
    if !rules.iter().any(|rule| rule.access == PathAccess::Write && rule.path == Path::new("/")) {
        seal(&open(Path::new("/"))?)?;
    }
    mount_private_folders()?;
    let mut masks = Vec::new();
    for (rule, copy) in rules.iter().zip(copies) {
        let placed = match copy {
            Some(copy) if rule.path != Path::new("/") => place(&copy, rule),
            None if rule.access == PathAccess::Hide => {
                mask(&rule.path).map(|mask| masks.extend(mask))
            }
            _ => Ok(()),
        };
        placed.map_err(doing(format_args!("mounting {}", rule.path.display())))?;
    }
    // Only now, because the exceptions inside a mask needed mount points.
    for mask in masks {
        let read_only = MountFlags::BIND | MountFlags::RDONLY | INERT;
        mount::mount_remount(kernel::path_of(&mask), read_only, "")?;
    }
    guard(rules)?;
    view.map_or(Ok(()), view::cover_original).map_err(doing("mounting the copy over its original"))
}

/// Guards the paths that have appeared or been replaced since [`build`]: replacing a file from
/// outside drops the mount on it. Joining a namespace takes a process with one thread.
pub fn renew(spawner: Pid, rules: &[PathRule]) -> io::Result<()> {
    let (channel, theirs) = Channel::pair()?;
    let namespaces = process::pidfd_open(spawner, PidfdFlags::empty())?;
    channel.send(&rules, &[namespaces.as_fd()])?;
    super::command(REMOUNT, theirs).status()?;
    channel.receive::<Result<(), String>>()?.0.map_err(io::Error::other)
}

/// The process that [`renew`] starts.
pub fn run_remount(warden: Channel) -> io::Result<()> {
    let (rules, attached) = warden.receive::<Vec<PathRule>>()?;
    let outcome = attached.iter().try_for_each(|spawner| {
        let kinds = ThreadNameSpaceType::USER | ThreadNameSpaceType::MOUNT;
        thread::move_into_thread_name_spaces(spawner.as_fd(), kinds)?;
        guard(&rules)
    });
    warden.send(&outcome.map_err(|error| error.to_string()), &[])
}

/// Other processes, terminals and shared memory are out of sight.
fn mount_private_folders() -> io::Result<()> {
    mount::mount("proc", "/proc", "proc", INERT | MountFlags::NOEXEC, None)
        .map_err(doing("mounting /proc"))?;
    let flags = MountFlags::NOSUID | MountFlags::NOEXEC;
    mount::mount("devpts", "/dev/pts", "devpts", flags, c"newinstance,ptmxmode=0666,mode=0620")
        .map_err(doing("mounting /dev/pts"))?;
    mount::mount("tmpfs", "/dev/shm", "tmpfs", INERT, None).map_err(doing("mounting /dev/shm"))
}

/// Covers each hidden or protected path that exists and is not covered yet.
fn guard(rules: &[PathRule]) -> io::Result<()> {
    for rule in rules.iter().filter(|rule| rule.access.is_guarded()) {
        guard_one(rule).map_err(doing(format_args!("guarding {}", rule.path.display())))?;
    }
    Ok(())
}

fn guard_one(rule: &PathRule) -> io::Result<()> {
    // A mount point cannot be renamed. Any other folder above could be, and be made anew.
    for folder in rule.path.ancestors().skip(1).collect::<Vec<_>>().into_iter().rev() {
        let Ok(opened) = open(folder) else { return Ok(()) };
        if is_writable(&opened)? && !is_mount_point(&opened)? {
            let pin = copy(folder)?;
            // A file or link in a folder's place, such as a worktree's `.git`, says where to look.
            if !folder.symlink_metadata()?.is_dir() {
                seal(&pin)?;
            }
            attach(&pin, folder)?;
        }
    }
    let Ok(opened) = open(&rule.path) else { return Ok(()) };
    if rule.access == PathAccess::Hide && !rule.path.is_symlink() {
        if !is_mount_point(&opened)? {
            mask(&rule.path)?.iter().try_for_each(seal)?;
        }
    } else if is_writable(&opened)? {
        let copy = copy(&rule.path)?;
        seal(&copy)?;
        attach(&copy, &rule.path)?;
    }
    Ok(())
}

fn place(copy: &OwnedFd, rule: &PathRule) -> io::Result<()> {
    if rule.access != PathAccess::Write {
        seal(copy)?;
    }
    if FileType::from_raw_mode(fs::fstat(copy)?.st_mode).is_dir() {
        std::fs::create_dir_all(&rule.path)?;
    } else if rule.path.symlink_metadata().is_err() {
        rule.path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        std::fs::File::create_new(&rule.path)?;
    }
    attach(copy, &rule.path)
}

/// Puts an empty folder over a folder, and returns it, still writable. Over a file goes one that
/// says nothing: many tools stop at a configuration file that they cannot open.
fn mask(path: &Path) -> io::Result<Option<OwnedFd>> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => {
            mount::mount("tmpfs", path, "tmpfs", INERT, c"mode=0755")?;
            return Ok(Some(open(path)?));
        }
        Ok(found) if !found.is_symlink() => {
            let text = match path.extension().and_then(|extension| extension.to_str()) {
                Some("json") => "{}\n",
                Some("xml") => "<settings/>\n",
                _ => "# The dsh sandbox hides this file.\n",
            };
            let blank = Path::new("/dev/shm").join(format!("dsh-mask-{}", process::getpid()));
            io::Write::write_all(&mut std::fs::File::create_new(&blank)?, text.as_bytes())?;
            let cover = copy(&blank)?;
            seal(&cover)?;
            attach(&cover, path)?;
            std::fs::remove_file(blank)?;
        }
        _ => {}
    }
    Ok(None)
}

fn open(path: &Path) -> io::Result<OwnedFd> {
    Ok(fs::open(path, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())?)
}

/// A detached bind mount of `path` and the mounts beneath it.
pub(super) fn copy(path: &Path) -> io::Result<OwnedFd> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC;
    let flags = flags | OpenTreeFlags::AT_RECURSIVE | OpenTreeFlags::AT_SYMLINK_NOFOLLOW;
    Ok(mount::open_tree(CWD, path, flags)?)
}

pub(super) fn attach(copy: &OwnedFd, path: &Path) -> io::Result<()> {
    Ok(mount::move_mount(copy, "", CWD, path, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?)
}

pub(super) fn seal(mount: &OwnedFd) -> io::Result<()> {
    kernel::make_read_only(mount.as_fd())
}

fn is_writable(opened: &OwnedFd) -> io::Result<bool> {
    Ok(!fs::fstatvfs(opened)?.f_flag.contains(StatVfsMountFlags::RDONLY))
}

fn is_mount_point(opened: &OwnedFd) -> io::Result<bool> {
    let found = fs::statx(opened, "", AtFlags::EMPTY_PATH, StatxFlags::empty())?;
    Ok(found.stx_attributes.contains(StatxAttributes::MOUNT_ROOT))
}
