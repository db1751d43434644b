//! The overlay that lets commands write in the home without changing it.

use std::fs::{self, Permissions};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::mount::{self, FsMountFlags, FsOpenFlags, MountAttrFlags};

use super::kernel::path_of;
use super::mounts::{attach, copy, open, seal};
use crate::wire::Layer;

/// Each costs a mount. The rest take writes as a tool's folder does.
const MOST_OWN: usize = 128;
/// How many entries of a folder are looked at to tell whose it is.
const SAMPLE: usize = 32;
/// As the XDG specification has them.
const USUAL_FOLDERS: [&str; 8] =
    ["Desktop", "Documents", "Downloads", "Music", "Pictures", "Public", "Templates", "Videos"];

/// Made, but not yet in place.
pub struct Overlay {
    pub home: PathBuf,
    /// The file system, as opposed to its mount.
    pub context: OwnedFd,
    mount: OwnedFd,
    own: Vec<(PathBuf, OwnedFd)>,
}

impl Overlay {
    /// Comes before anything is made read-only, as an overlay needs to write.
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
        // By descriptor, since a path may hold the marks that divide the options.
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

/// Documents and other projects stay read-only: a write to them should fail, not seem to work.
/// Tools install programs, are on the `PATH` as a clone of Flutter is, or keep nothing but folders, as in `~/Android`.
fn is_users_own(entry: &fs::DirEntry, workspace: &Path, programs: &[PathBuf]) -> bool {
    let (name, path) = (entry.file_name(), entry.path());
    let holds_work = || {
        USUAL_FOLDERS.iter().any(|it| name == *it)
            || workspace.starts_with(&path)
            || !is_installation(&path)
                && !programs.contains(&path.join("bin"))
                && (!holds_only_folders(&path) || is_or_holds_repository(&path, 2))
    };
    !name.as_encoded_bytes().starts_with(b".")
        && entry
            .file_type()
            .is_ok_and(|kind| kind.is_file() || kind.is_socket() || kind.is_dir() && holds_work())
}

/// True of `~/go` and `~/miniconda3`.
pub fn is_installation(folder: &Path) -> bool {
    ["bin", "pkg"].iter().any(|name| folder.join(name).exists()) && !folder.join(".git").exists()
}

fn holds_only_folders(folder: &Path) -> bool {
    let is_shown =
        |it: &PathBuf| !it.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b".");
    let shown: Vec<_> = sample(folder).filter(is_shown).collect();
    !shown.is_empty() && shown.iter().all(|it| it.is_dir())
}

fn is_or_holds_repository(folder: &Path, depth: u8) -> bool {
    folder.join(".git").exists()
        || depth > 0 && sample(folder).any(|it| is_or_holds_repository(&it, depth - 1))
}

fn sample(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().take(SAMPLE).map(|it| it.path())
}
