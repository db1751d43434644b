//! Tells the user's own work in the home from the folders of tools.
//!
//! A write to the user's work must fail, because in the layer it would only seem to succeed. So an
//! entry is the user's unless it shows that it is a tool's, and a folder that is too large to look
//! through shows nothing.

use std::fs::{self, DirEntry};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

/// This bounds the work that each folder adds to the start of a sandbox.
const MOST_ENTRIES: usize = 32;
/// A repository is looked for this far down, as in `~/src/team/app`.
const REPOSITORY_DEPTH: u8 = 2;
/// The XDG specification names these as the user's.
const USUAL_FOLDERS: [&str; 8] =
    ["Desktop", "Documents", "Downloads", "Music", "Pictures", "Public", "Templates", "Videos"];

/// `entry` is directly in the home, and `programs` are the folders of the user's `PATH`.
pub fn is_users_own(entry: &DirEntry, workspace: &Path, programs: &[PathBuf]) -> bool {
    let path = entry.path();
    let holds_work = || {
        USUAL_FOLDERS.iter().any(|name| path.ends_with(name))
            || workspace.starts_with(&path)
            || !is_of_a_tool(&path, programs)
    };
    !is_dotted(&path)
        && entry
            .file_type()
            .is_ok_and(|kind| kind.is_file() || kind.is_socket() || kind.is_dir() && holds_work())
}

/// A tool installs programs, is on the `PATH` as a clone of Flutter is, or keeps nothing but
/// folders, as in `~/Android`.
fn is_of_a_tool(folder: &Path, programs: &[PathBuf]) -> bool {
    is_installation(folder)
        || programs.contains(&folder.join("bin"))
        || holds_only_folders(folder) && has_no_repository(folder, REPOSITORY_DEPTH)
}

/// Whether the folder is laid out as `~/go` and `~/miniconda3` are.
pub fn is_installation(folder: &Path) -> bool {
    ["bin", "pkg"].iter().any(|name| folder.join(name).exists()) && !folder.join(".git").exists()
}

fn holds_only_folders(folder: &Path) -> bool {
    let mut shown = all_entries(folder).unwrap_or_default();
    shown.retain(|it| !is_dotted(it));
    !shown.is_empty() && shown.iter().all(|it| it.is_dir())
}

fn has_no_repository(folder: &Path, depth: u8) -> bool {
    let are_free = |all: Vec<PathBuf>| all.iter().all(|it| has_no_repository(it, depth - 1));
    !folder.join(".git").exists() && (depth == 0 || all_entries(folder).is_some_and(are_free))
}

/// Returns `None` if there are too many. To judge by some of them would make the answer depend on
/// the order in which the disk lists them.
fn all_entries(folder: &Path) -> Option<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let paths: Vec<_> = entries.take(MOST_ENTRIES + 1).map(|it| it.path()).collect();
    (paths.len() <= MOST_ENTRIES).then_some(paths)
}

fn is_dotted(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}
