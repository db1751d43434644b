//! The mounts that make a copy of a workspace pass for the original: the original's large ignored
//! folders in it, and all of it at the original's path.

use std::ffi::CString;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use dsh_actors::seams::{Loan, View};
use rustix::fs::{self, CWD, Mode, OFlags, ResolveFlags};
use rustix::mount::{self, MountFlags, MoveMountFlags, OpenTreeFlags};

use super::kernel::path_of;
use super::mounts::{attach, copy, seal};

/// Follows no link, since a command may have left one anywhere on the way.
fn open(path: &Path) -> io::Result<OwnedFd> {
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    Ok(fs::openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?)
}

/// Call it before anything is made read-only, as an overlay needs to write. A loan that cannot be
/// made is missing, as it is in any clone.
pub fn lend(view: &View) {
    for loan in &view.loans {
        lend_one(view, loan).ok();
    }
    lend_objects(view).ok();
}

fn lend_one(view: &View, loan: &Loan) -> io::Result<()> {
    let place = view.copy.join(&loan.path);
    let (parent, name) =
        (open(place.parent().unwrap_or(&place))?, place.file_name().unwrap_or_default());
    if loan.source.symlink_metadata()?.is_dir() {
        fs::mkdirat(&parent, name, Mode::from_raw_mode(0o755)).ok();
    } else {
        let flags = OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        fs::openat(&parent, name, flags, Mode::RUSR).ok();
    }
    mount_loan(view, loan, &place)
}

fn mount_loan(view: &View, loan: &Loan, place: &Path) -> io::Result<()> {
    let (source, place) = (open(&loan.source)?, open(place)?);
    if !loan.is_shared && overlay(view, &source, &place).is_ok() {
        return Ok(());
    }
    let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC;
    let lent = mount::open_tree(
        &source,
        "",
        flags | OpenTreeFlags::AT_RECURSIVE | OpenTreeFlags::AT_EMPTY_PATH,
    )?;
    if !loan.is_shared {
        seal(&lent)?;
    }
    let empty = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    Ok(mount::move_mount(&lent, "", &place, "", empty)?)
}

/// The copy's own folder is the upper layer, so it keeps what it has and gets what commands write.
fn overlay(view: &View, source: &OwnedFd, place: &OwnedFd) -> io::Result<()> {
    // Each mount needs a working folder to itself.
    let work = view
        .layers
        .join(std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos().to_string());
    let work = std::fs::create_dir_all(&work).and_then(|()| open(&work))?;
    let [lower, upper, work] = [source, place, &work].map(|it| path_of(it).display().to_string());
    // Unless it is volatile, unmounting it syncs the whole disk.
    let options = format!("lowerdir={lower},upperdir={upper},workdir={work},userxattr,volatile");
    let options = CString::new(options)?;
    Ok(mount::mount(
        "overlay",
        path_of(place),
        "overlay",
        MountFlags::NOSUID | MountFlags::NODEV,
        &*options,
    )?)
}

/// Call it last, so that whatever is hidden or protected in the copy is so at the original's path
/// too.
pub fn cover_original(view: &View) -> io::Result<()> {
    let Some(original) = view.original.as_deref().filter(|path| path.is_dir()) else {
        return Ok(());
    };
    // In a larger repository the other packages stay as they are, but git must find the copy's history.
    let around = repositories(view).filter(|[own, _]| !own.starts_with(&view.copy));
    let mut covers = [[view.copy.clone(), original.into()]].into_iter().chain(around);
    covers.try_for_each(|[own, theirs]| attach(&copy(&own)?, &theirs))
}

/// The `.git` folders of the copy and of the original, if both have one at the same place.
fn repositories(view: &View) -> Option<[PathBuf; 2]> {
    let (mut own, mut theirs) = (&*view.copy, view.original.as_deref()?);
    while !own.join(".git").exists() && own.file_name() == theirs.file_name() {
        (own, theirs) = own.parent().zip(theirs.parent())?;
    }
    let is_folder = |path: &PathBuf| path.symlink_metadata().is_ok_and(|it| it.is_dir());
    Some([own, theirs].map(|folder| folder.join(".git"))).filter(|both| both.iter().all(is_folder))
}

/// A clone that reads the original's objects by their path would lose them under the cover.
fn lend_objects(view: &View) -> io::Result<()> {
    let Some([own, source]) = repositories(view).map(|both| both.map(|it| it.join("objects")))
    else {
        return Ok(());
    };
    let alternates = own.join("info/alternates");
    let is_small = alternates.metadata().is_ok_and(|it| it.is_file() && it.len() < 4096);
    if is_small && Path::new(std::fs::read_to_string(alternates)?.trim_end()) == source {
        mount_loan(view, &Loan { path: own.clone(), source, is_shared: false }, &own)?;
    }
    Ok(())
}
