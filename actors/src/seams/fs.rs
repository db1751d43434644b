//! The files that a session works on, wherever they are.
//!
//! Messages are plain data and each does a whole operation, so a provider may be on another
//! machine. Paths are absolute. The provider resolves their links, then applies the policy.

use std::{path::PathBuf, sync::Arc};

use bytes::Bytes;

use super::Policy;
use crate::{Stopped, seam, tool::ToolError};

/// The code of the error for a path that leads nowhere.
pub const FS_NOT_FOUND: &str = "FS_NOT_FOUND";
/// The code of the error for a change to a file that is no longer as it was seen.
pub const FS_STALE_VERSION: &str = "FS_STALE_VERSION";

seam! {
    /// Reads, searches and changes files under a policy. No message waits on a FIFO or a device.
    pub Fs: FsProvider = "fs" {
        /// What is at a path, and the path's canonical form. The path need not exist.
        fn stat(policy: Arc<Policy>, path: PathBuf) -> Result<Stat, ToolError>;
        /// As `stat`, for many paths in one trip.
        fn stat_all(policy: Arc<Policy>, paths: Vec<PathBuf>) -> Result<Vec<Result<Stat, ToolError>>, ToolError>;
        /// A regular file's first `limit` bytes.
        fn read(policy: Arc<Policy>, path: PathBuf, limit: u64) -> Result<FileBytes, ToolError>;
        /// A regular file's first `limit` bytes as text: UTF-8, Latin-1 or UTF-16, less any byte
        /// order mark, with its line endings as they are. A binary file is refused.
        fn read_text(policy: Arc<Policy>, path: PathBuf, limit: u64) -> Result<FileText, ToolError>;
        /// Some lines of a text file. What follows them in a large file is not read.
        fn read_lines(policy: Arc<Policy>, path: PathBuf, window: LineWindow) -> Result<LinePage, ToolError>;
        /// What a folder holds, `depth` levels down (1 is its own entries), in order of path. What
        /// the policy hides is left out, and links to folders are not entered.
        fn list(policy: Arc<Policy>, path: PathBuf, depth: usize) -> Result<Vec<FolderEntry>, ToolError>;
        /// Sets a file's content, durably, and changes nothing else about it. The file must have the
        /// BLAKE3 hash `expected`, or with `None` not exist. Answers with the new version.
        fn write(policy: Arc<Policy>, path: PathBuf, expected: Option<String>, content: Bytes) -> Result<String, ToolError>;
        /// After a crash during a `write` of content with this hash: leaves the file either whole as
        /// it was or whole as it was to be, and clears away what the write had staged.
        fn settle_write(policy: Arc<Policy>, path: PathBuf, hash: String) -> Result<(), ToolError>;
        /// Keeps text that is too long for a result in the policy's spill folder, and says where.
        fn spill(policy: Arc<Policy>, text: String) -> Result<PathBuf, ToolError>;
        /// The files whose paths match a glob, most recently changed first.
        fn glob(policy: Arc<Policy>, search: Search) -> Result<Found<PathBuf>, ToolError>;
        /// The lines that match a regular expression, in order of path.
        fn grep(policy: Arc<Policy>, search: Search) -> Result<Found<FileMatches>, ToolError>;
        /// Ends the search with this id, if it is still going.
        fn cancel_search(id: u64) -> Result<(), Stopped>;
    }
}

/// What a path leads to, after its links.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    Missing,
    File,
    Folder,
    /// A FIFO, a socket or a device.
    Special,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Stat {
    /// Canonical.
    pub path: PathBuf,
    pub kind: FileKind,
    pub size: u64,
}

#[derive(Clone, Debug)]
pub struct FileBytes {
    /// Canonical.
    pub path: PathBuf,
    /// Short, and different whenever the content may be.
    pub version: String,
    pub bytes: Bytes,
    /// The file goes on past the limit.
    pub truncated: bool,
}

#[derive(Clone, Debug)]
pub struct FileText {
    /// Canonical.
    pub path: PathBuf,
    pub version: String,
    pub text: String,
    /// The file goes on past the limit.
    pub truncated: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct LineWindow {
    /// Lines count from 1.
    pub first: u64,
    pub count: usize,
    /// The window ends once its lines hold this many bytes.
    pub bytes: usize,
    /// Only the start of a longer line is kept.
    pub line_bytes: usize,
}

#[derive(Clone, Debug)]
pub struct LinePage {
    /// Canonical.
    pub path: PathBuf,
    pub version: String,
    /// Without their endings.
    pub lines: Vec<String>,
    /// How many lines the file has, unless it is large and goes on past the window.
    pub total: Option<u64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FolderEntry {
    /// Relative to the folder that was listed.
    pub path: PathBuf,
    pub kind: FileKind,
}

#[derive(Clone, Debug)]
pub struct Search {
    /// Of the caller's choosing, for `cancel_search`.
    pub id: u64,
    /// A folder, or one file.
    pub root: PathBuf,
    pub pattern: String,
    /// For `grep`: a glob that files must match.
    pub include: Option<String>,
    /// For `grep`: only the start of a longer line is kept.
    pub line_bytes: usize,
    /// For `glob`: leaves out what git ignores, as `grep` always does.
    pub skip_ignored: bool,
}

#[derive(Clone, Debug)]
pub struct Found<T> {
    /// Their paths are canonical.
    pub items: Vec<T>,
    /// The search stopped early, because it had found more than it can hold.
    pub overflowed: bool,
    /// How many files and folders could not be searched.
    pub unreadable: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FileMatches {
    pub path: PathBuf,
    pub lines: Vec<MatchedLine>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct MatchedLine {
    pub number: u64,
    /// The line without its ending or, of a long one, the part around its first match.
    pub text: String,
    /// The bytes of `text` that are not for showing, but for recognising a secret across the cut.
    pub lead: usize,
}
