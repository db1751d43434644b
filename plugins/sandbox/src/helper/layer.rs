//! The overlay that lets commands write in the home without changing it.

use std::fs::{self, Permissions};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::mount::{self, FsMountFlags, FsOpenFlags, MountAttrFlags};

use super::kernel::path_of;
use super::mounts::{attach, copy, open, seal};
use super::users_own::is_users_own;
use crate::wire::Layer;

/// Each entry of the user's own costs a mount. Any further ones take writes as a tool's folder
/// does.
const MOST_OWN: usize = 128;

/// An overlay that has been made, and is not yet mounted over the home.
pub struct Overlay {
    pub home: PathBuf,
    /// The file system, as opposed to its mount.
    pub context: OwnedFd,
    mount: OwnedFd,
    own: Vec<(PathBuf, OwnedFd)>,
}

impl Overlay {
    /// Call it before anything is made read-only, as an overlay needs to write.
    pub fn new(
        home: &Path,
        layer: &Layer,
        workspace: &Path,
        programs: &[PathBuf],
    ) -> io::Result<Self> {
        // A volatile mount makes a mark there that would refuse the next, also after a crash.
        let inner = layer.work.join("work");
        let unmark = || fs::remove_dir_all(inner.join("incompat")).ok();
        unmark();
        let context = mount::fsopen("overlay", FsOpenFlags::FSOPEN_CLOEXEC)?;
        // The folders are given by descriptor, since a path may hold the marks that divide the
        // options.
        let folders = [open(home)?, open(&layer.upper)?, open(&layer.work)?];
        for (option, folder) in ["lowerdir", "upperdir", "workdir"].into_iter().zip(&folders) {
            mount::fsconfig_set_string(&context, option, path_of(folder))?;
        }
        // Unless it is volatile, unmounting it syncs the whole disk.
        for flag in ["userxattr", "volatile"] {
            mount::fsconfig_set_flag(&context, flag)?;
        }
        mount::fsconfig_create(&context)?;
        let inert = MountAttrFlags::MOUNT_ATTR_NOSUID | MountAttrFlags::MOUNT_ATTR_NODEV;
        let mount = mount::fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, inert)?;
        // The kernel makes it with no rights, so that the user could not delete it.
        fs::set_permissions(&inner, Permissions::from_mode(0o700))?;
        unmark();
        let entries = fs::read_dir(home)?.flatten();
        let mut own: Vec<_> = entries.filter(|it| is_users_own(it, workspace, programs)).collect();
        own.sort_by_key(|it| !it.file_type().is_ok_and(|kind| kind.is_dir()));
        let own =
            own.iter().take(MOST_OWN).filter_map(|it| Some((it.path(), copy(&it.path()).ok()?)));
        Ok(Self { home: home.into(), context, mount, own: own.collect() })
    }

    pub fn place(&self) -> io::Result<()> {
        attach(&self.mount, &self.home)?;
        for (path, real) in &self.own {
            seal(real)?;
            // The layer may have had something else of that name first.
            attach(real, path).ok();
        }
        Ok(())
    }
}
