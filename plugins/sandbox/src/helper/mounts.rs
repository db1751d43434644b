//! The file system as commands see it: read-only but for the writable rules, with secrets masked
//! and protected paths fixed in place. Landlock alone can only add rights, never take one away.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};

use dsh_actors::seams::{PathAccess, PathRule};
use rustix::fs::{
    self, AtFlags, CWD, FileType, Mode, OFlags, StatVfsMountFlags, StatxAttributes, StatxFlags,
};
use rustix::mount::{self, MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags};
use rustix::process::{self, Pid, PidfdFlags};
use rustix::thread::{self, ThreadNameSpaceType};

use super::layer::Overlay;
use super::network::RESOLVER;
use super::{REMOUNT, doing, kernel, view};
use crate::git_drafts;
use crate::wire::{Channel, Confinement};

/// A folder in memory that is the sandbox's own.
pub const PRIVATE: &str = "/dev/shm";
const INERT: MountFlags = MountFlags::NOSUID.union(MountFlags::NODEV);

/// Lays out a new mount namespace. Returns the overlay on the home, or why there is none.
pub fn build(confinement: &Confinement) -> io::Result<Result<Overlay, String>> {
    let (view, home) = (confinement.view.as_ref(), confinement.home.as_ref());
    let (rules, settings) =
        (&to_mount(&confinement.rules), home.map_or(&[][..], |it| &it.settings));
    mount::mount_change("/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)
        .map_err(doing("mounting"))?;
    let overlay = home.ok_or_else(|| "there is no home".to_owned()).and_then(|home| {
        Overlay::new(&home.path, &home.layer.clone()?, &confinement.workspace, &home.programs).map_err(|error| {
            format!("{error}; the home may have a mount inside it, or the dsh home be on NFS or an overlay")
        })
    });
    view.inspect(|it| view::lend(it));
    // The mounts are copied first, while they are still writable and not yet under a mask.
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
    let mut unplaced = overlay.as_ref().ok();
    let place_home = |overlay: &Overlay| overlay.place().map_err(doing("mounting the home"));
    for (rule, copy) in rules.iter().zip(copies) {
        unplaced.take_if(|it| it.home < rule.path).map_or(Ok(()), place_home)?;
        let placed = match copy {
            Some(copy) if rule.path != Path::new("/") => place(&copy, rule),
            None if rule.access == PathAccess::Hide => {
                match settings.iter().find(|it| it.path == rule.path && it.path.is_file()) {
                    Some(setting) => cover(&rule.path, &setting.text),
                    None => mask(&rule.path).map(|mask| masks.extend(mask)),
                }
            }
            _ => Ok(()),
        };
        placed.map_err(doing(format_args!("mounting {}", rule.path.display())))?;
    }
    unplaced.map_or(Ok(()), place_home)?;
    // The masks become read-only only now, because the exceptions inside them needed mount points.
    for mask in masks {
        let read_only = MountFlags::BIND | MountFlags::RDONLY | INERT;
        mount::mount_remount(kernel::path_of(&mask), read_only, "")?;
    }
    (0..confinement.drafts.len()).try_for_each(|index| std::fs::create_dir(draft_folder(index)))?;
    guard(rules, &confinement.drafts)?;
    if !confinement.network {
        // Without the file, programs ask this machine, and the broker turns them the same way.
        let names = format!("nameserver {}\n", RESOLVER.ip());
        Path::new("/etc/resolv.conf").canonicalize().and_then(|file| cover(&file, &names)).ok();
    }
    view.map_or(Ok(()), view::cover_original)
        .map_err(doing("mounting the copy over its original"))?;
    Ok(overlay)
}

/// Leaves out the stores that the user does not have. What a command puts there in the layer is no secret.
fn to_mount(rules: &[PathRule]) -> Vec<PathRule> {
    let is_needed = |rule: &&PathRule| {
        rule.access != PathAccess::Hide
            || rule.path.symlink_metadata().is_ok()
            || rule.is_in_writable(rules)
    };
    rules.iter().filter(is_needed).cloned().collect()
}

/// Guards the paths that have appeared or been replaced since [`build`]: replacing a file from
/// outside drops the mount on it. Joining a namespace takes a process with one thread.
pub fn renew(spawner: Pid, confinement: &Confinement) -> io::Result<()> {
    let (channel, theirs) = Channel::pair()?;
    let namespaces = process::pidfd_open(spawner, PidfdFlags::empty())?;
    channel.send(&(to_mount(&confinement.rules), &confinement.drafts), &[namespaces.as_fd()])?;
    super::command(REMOUNT, theirs).status()?;
    channel.receive::<Result<(), String>>()?.0.map_err(io::Error::other)
}

/// The process that [`renew`] starts.
pub fn run_remount(warden: Channel) -> io::Result<()> {
    let ((rules, drafts), attached) = warden.receive::<(Vec<PathRule>, Vec<PathBuf>)>()?;
    let outcome = attached.iter().try_for_each(|spawner| {
        let kinds = ThreadNameSpaceType::USER | ThreadNameSpaceType::MOUNT;
        thread::move_into_thread_name_spaces(spawner.as_fd(), kinds)?;
        guard(&rules, &drafts)
    });
    warden.send(&outcome.map_err(|error| error.to_string()), &[])
}

/// Puts other processes, terminals and shared memory out of sight.
fn mount_private_folders() -> io::Result<()> {
    mount::mount("proc", "/proc", "proc", INERT | MountFlags::NOEXEC, None)
        .map_err(doing("mounting /proc"))?;
    let flags = MountFlags::NOSUID | MountFlags::NOEXEC;
    mount::mount("devpts", "/dev/pts", "devpts", flags, c"newinstance,ptmxmode=0666,mode=0620")
        .map_err(doing("mounting /dev/pts"))?;
    mount::mount("tmpfs", "/dev/shm", "tmpfs", INERT, None).map_err(doing("mounting /dev/shm"))
}

/// Covers each hidden or protected path that exists and is not covered yet.
fn guard(rules: &[PathRule], drafts: &[PathBuf]) -> io::Result<()> {
    for rule in rules.iter().filter(|rule| rule.access.is_guarded()) {
        guard_one(rule, rules).map_err(doing(format_args!("guarding {}", rule.path.display())))?;
    }
    for (index, file) in drafts.iter().enumerate() {
        if file.symlink_metadata().is_ok_and(|it| it.is_file()) {
            // Where this fails, the file is read-only.
            link_to_draft(file, &draft_folder(index)).ok();
        }
    }
    Ok(())
}

fn draft_folder(index: usize) -> PathBuf {
    Path::new(PRIVATE).join(git_drafts::name(index))
}

fn link_to_draft(config: &Path, folder: &Path) -> io::Result<()> {
    let draft = config.with_file_name(git_drafts::DRAFT);
    let place = draft.parent().unwrap_or(&draft);
    std::fs::create_dir(place).ok();
    if !place.symlink_metadata()?.is_dir() {
        return Err(io::ErrorKind::NotADirectory.into());
    }
    if !is_mount_point(&open(place)?)? {
        attach(&copy(folder)?, place)?;
    }
    cover_with(config, |link| std::os::unix::fs::symlink(git_drafts::DRAFT, link))
}

fn guard_one(rule: &PathRule, rules: &[PathRule]) -> io::Result<()> {
    // A mount point cannot be renamed. Any other folder above could be, and be made anew.
    // In the home's overlay the kernel itself refuses to rename a real folder.
    let is_open = |folder: &&Path| {
        PathRule::governing(rules, folder).is_some_and(|it| it.access == PathAccess::Write)
    };
    for folder in
        rule.path.ancestors().skip(1).filter(is_open).collect::<Vec<_>>().into_iter().rev()
    {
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

/// Covers a folder with an empty one, which it returns still writable. A file is covered with one
/// that has no settings, because many tools stop at a configuration file that they cannot open.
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
            cover(path, text)?;
        }
        _ => {}
    }
    Ok(None)
}

fn cover(path: &Path, text: &str) -> io::Result<()> {
    cover_with(path, |blank| {
        io::Write::write_all(&mut std::fs::File::create_new(blank)?, text.as_bytes())
    })
}

/// Puts what `make` creates over `path`, read-only.
fn cover_with(path: &Path, make: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    let made = Path::new(PRIVATE).join(format!("dsh-mask-{}", process::getpid()));
    make(&made)?;
    let covered = copy(&made).and_then(|cover| {
        seal(&cover)?;
        attach(&cover, path)
    });
    covered.and(std::fs::remove_file(made))
}

pub(super) fn open(path: &Path) -> io::Result<OwnedFd> {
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
