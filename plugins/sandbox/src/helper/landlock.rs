//! The Landlock layer: which files may be opened, and which processes and sockets reached.

use std::io;
use std::path::{Path, PathBuf};

use dsh_actors::seams::{PathAccess, PathRule};
use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, Scope,
};
use rustix::fs::{self, FileType, Mode, OFlags};

use crate::wire::Confinement;

/// All of `/dev` that commands may open. The rest would give root the disks.
const DEVICES: &[&str] = &[
    "null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm", "dri", "kfd", "dxg",
];

/// The Landlock ABI of the running kernel; 0 if it has none.
pub fn kernel_abi() -> i32 {
    const VERSION: libc::c_long = 1;
    // SAFETY: with this flag the call reads no memory and returns a number.
    let abi = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0_i64, 0_i64, VERSION) };
    abi.max(0) as i32
}

/// With namespaces the mounts have hidden the secrets; without, the rules must go around them.
/// `layered` is the home, if what is written there lands in a layer.
pub fn restrict(
    confinement: &Confinement,
    namespaces: bool,
    layered: Option<&Path>,
) -> io::Result<()> {
    let abi = ABI::from(confinement.landlock_abi);
    let mut ruleset = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(abi))
        .map_err(io::Error::other)?;
    if !Scope::from_all(abi).is_empty() {
        ruleset = ruleset.scope(Scope::from_all(abi)).map_err(io::Error::other)?;
    }
    let rules = if namespaces { &[][..] } else { &confinement.rules };
    let mut grants = Grants { ruleset: ruleset.create().map_err(io::Error::other)?, abi, rules };
    // Sockets that are made inside the sandbox need no right, so `ResolveUnix` is granted nowhere.
    let write = AccessFs::from_all(abi) & !AccessFs::ResolveUnix;
    let write = write & !(AccessFs::MakeChar | AccessFs::MakeBlock);
    let read = AccessFs::from_read(abi);
    grants.around_holes(Path::new("/"), read)?;
    for rule in &confinement.rules {
        match rule.access {
            PathAccess::Read => grants.around_holes(&rule.path, read)?,
            PathAccess::Write => grants.around_holes(&rule.path, write)?,
            _ => {}
        }
    }
    layered.map_or(Ok(()), |home| grants.grant(home, write))?;
    for device in children(Path::new("/dev")) {
        let name = device.file_name().unwrap_or_default().to_string_lossy();
        if DEVICES.contains(&&*name) || name.starts_with("nvidia") {
            grants.grant(&device, write)?;
        }
    }
    grants.ruleset.restrict_self().map(drop).map_err(io::Error::other)
}

struct Grants<'a> {
    ruleset: RulesetCreated,
    abi: ABI,
    /// The rules that no mount enforces.
    rules: &'a [PathRule],
}

impl Grants<'_> {
    /// Grants `rights` on `path`, or, if that would cover something that must not have them, on
    /// each of its other children.
    fn around_holes(&mut self, path: &Path, rights: BitFlags<AccessFs>) -> io::Result<()> {
        let writing = rights.contains(AccessFs::WriteFile);
        let splits = |rule: &PathRule| {
            let hole =
                rule.access == PathAccess::Hide || (writing && rule.access == PathAccess::Read);
            hole && rule.path != path && rule.path.starts_with(path)
        };
        if path.is_symlink() || (path != Path::new("/") && !self.rules.iter().any(splits)) {
            return self.grant(path, rights);
        }
        self.grant(path, AccessFs::ReadDir.into())?;
        for child in children(path) {
            let withheld = |rule: &PathRule| {
                rule.path == child
                    && (rule.access == PathAccess::Hide
                        || (writing && rule.access != PathAccess::Write))
            };
            if child != Path::new("/dev") && !self.rules.iter().any(withheld) {
                self.around_holes(&child, rights)?;
            }
        }
        Ok(())
    }

    fn grant(&mut self, path: &Path, mut rights: BitFlags<AccessFs>) -> io::Result<()> {
        let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        // What cannot be opened gets no right, which is safe.
        let Ok(opened) = fs::open(path, flags, Mode::empty()) else { return Ok(()) };
        match fs::fstat(&opened).map(|found| FileType::from_raw_mode(found.st_mode)) {
            // A link is judged by where it leads.
            Ok(FileType::Symlink) | Err(_) => return Ok(()),
            Ok(FileType::Directory) => {}
            Ok(_) => rights &= AccessFs::from_file(self.abi),
        }
        if !rights.is_empty() {
            let rule = PathBeneath::new(opened, rights);
            (&mut self.ruleset).add_rule(rule).map_err(io::Error::other)?;
        }
        Ok(())
    }
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
