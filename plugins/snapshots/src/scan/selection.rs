//! Which of a folder's entries a snapshot holds: in a workspace, and in a git repository.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use dsh_store::Allowance;
use rustix::fs::FileType;

use super::{picture::Standing, tracked::Tracked};
use crate::restore::STAGING_NAME;

/// An ignored folder with more than this in it is not captured.
pub const ORDINARY: Allowance = Allowance { entries: ORDINARY_ENTRIES, bytes: ORDINARY_BYTES };
const ORDINARY_ENTRIES: u64 = 2000;
const ORDINARY_BYTES: u64 = 50_000_000;

pub enum Choice {
    /// It is not even named.
    Absent,
    LeftOut,
    /// A `.git`, which is held apart from the workspace's files.
    Repository,
    Object,
    Captured(Standing),
}

pub struct Exceptions<'a> {
    pub home: &'a Path,
    pub pins: &'a BTreeSet<PathBuf>,
    pub wanted: &'a BTreeSet<PathBuf>,
    pub tracked: &'a Tracked,
}

/// Whether an ignored folder is captured. One that calls itself a cache, by the standard for backup tools, is not.
pub fn is_ordinary(place: &Path) -> bool {
    !place.join("CACHEDIR.TAG").exists() && { ORDINARY }.take(place)
}

fn is_capturable(kind: FileType) -> bool {
    matches!(kind, FileType::Directory | FileType::RegularFile | FileType::Symlink)
}

fn leads_through(paths: &BTreeSet<PathBuf>, path: &PathBuf) -> bool {
    paths.range::<PathBuf, _>(path..).next().is_some_and(|next| next.starts_with(path))
}

impl Exceptions<'_> {
    /// `place` is absolute, and `folder` relative to the workspace.
    pub fn choose(
        &self,
        (folder, place): (&Path, &Path),
        kind: FileType,
        is_ignored: impl FnOnce() -> bool,
    ) -> Choice {
        let (name, is_folder) =
            (place.file_name().unwrap_or_default(), kind == FileType::Directory);
        if name == ".git" && (is_folder || kind == FileType::RegularFile) {
            Choice::Repository
        } else if name.eq_ignore_ascii_case(".git") || name == STAGING_NAME {
            Choice::Absent
        } else if !is_capturable(kind) || (is_folder && place == self.home) {
            Choice::LeftOut
        } else if !is_ignored() {
            Choice::Captured(Standing::Plain)
        } else {
            let path = folder.join(name);
            if leads_through(self.pins, &path) || self.tracked.leads_through(&path) {
                Choice::Captured(Standing::Pinned)
            } else if leads_through(self.wanted, &path) {
                Choice::Captured(Standing::Wanted)
            } else {
                Choice::Captured(Standing::Ignored)
            }
        }
    }
}

/// `folder` is relative to a `.git` folder, which may hold those of submodules and worktrees.
pub fn choose_in_repository(folder: &Path, name: &OsStr, kind: FileType) -> Choice {
    let is_under = |parts: [&str; 2]| folder.iter().any(|part| parts.iter().any(|it| part == *it));
    let (text, file) = (name.as_bytes(), Path::new(name));
    let id = file.file_stem().unwrap_or_default().as_bytes();
    let id = id.strip_prefix(b"pack-").unwrap_or(id);
    let is_wanted = match kind {
        _ if !is_capturable(kind) || text.ends_with(b".lock") || name == STAGING_NAME => false,
        // A branch may have any name.
        _ if is_under(["refs", "logs"]) => true,
        // Git has no use for it, and the sandbox may make it.
        FileType::Directory if name == "branches" && !folder.ends_with("modules") => false,
        FileType::Directory => !text.starts_with(b"tmp") && !name.eq_ignore_ascii_case(".git"),
        _ if is_under(["objects", "lfs"]) => {
            let is_object = id.len() >= 38 && id.iter().all(u8::is_ascii_hexdigit);
            if is_object && kind == FileType::RegularFile && !text.ends_with(b".keep") {
                return Choice::Object;
            }
            name == "alternates"
        }
        // The index is held in a form of its own.
        _ => name != "index" && !text.ends_with(b".sample") && !name.eq_ignore_ascii_case(".git"),
    };
    if is_wanted { Choice::Captured(Standing::Plain) } else { Choice::Absent }
}
