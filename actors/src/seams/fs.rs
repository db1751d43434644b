//! The files that a session works on, wherever they are.
//!
//! Messages are plain data and each does a whole operation, so a provider may be on another
//! machine. Paths are absolute. The provider resolves their links, then applies the policy.

use std::{
    io,
    ops::Deref,
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use super::Policy;
use crate::{
    Address, Seam, Stopped,
    remote::{raw_bytes, raw_path},
    seam,
    tool::ToolError,
};

/// How the name of a file with a command's output starts.
pub const SPILL_PREFIX: &str = "shell-";

seam! {
    /// Reads, searches and changes files under a policy. No message waits on a FIFO or a device.
    pub Fs: FsProvider = "fs" {
        /// What is at a path, and the path's canonical form. The path need not exist.
        fn stat(policy: Arc<Policy>, path: PathBuf) -> Result<Stat, ToolError>;
        /// As `stat`, for many paths in one trip.
        fn stat_all(policy: Arc<Policy>, paths: Vec<PathBuf>) -> Result<Vec<Result<Stat, ToolError>>, ToolError>;
        /// A regular file's first `limit` bytes.
        fn read(policy: Arc<Policy>, path: PathBuf, limit: u64) -> Result<FileBytes, ToolError>;
        /// A regular file's first `limit` bytes as text, whatever its encoding, less any byte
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
        /// As `write`, but nothing may change or appear until `ready` is signalled. If its sender is
        /// dropped, the write is off. A provider can use the time to put the content on the disk.
        fn write_when(ready: oneshot::Receiver<()>, policy: Arc<Policy>, path: PathBuf, expected: Option<String>, content: Bytes) -> Result<String, ToolError>;
        /// After a crash during a `write` of content with this hash: leaves the file either whole as
        /// it was or whole as it was to be, and clears away what the write had staged.
        fn settle_write(policy: Arc<Policy>, path: PathBuf, hash: String) -> Result<(), ToolError>;
        /// Keeps text that is too long for a result in the policy's spill folder, and says where.
        fn spill(policy: Arc<Policy>, text: String) -> Result<PathBuf, ToolError>;
        /// Gives the writer for output that is kept as it arrives.
        fn spills() -> Result<Arc<dyn Spills>, ToolError>;
        /// Deletes a folder and all that is in it, if it is there.
        fn remove_folder(policy: Arc<Policy>, path: PathBuf) -> Result<(), ToolError>;
        /// The files whose paths match a glob, most recently changed first.
        fn glob(policy: Arc<Policy>, search: Search) -> Result<Found<PathBuf>, ToolError>;
        /// The lines that match a regular expression, in order of path.
        fn grep(policy: Arc<Policy>, search: Search) -> Result<Found<FileMatches>, ToolError>;
        /// Ends the search with this id, if it is still going.
        fn cancel_search(id: u64) -> Result<(), Stopped>;
    }
}

/// Resolves each `..` by the names alone: the path need not exist, and no link is followed.
pub fn without_dots(path: &Path) -> PathBuf {
    let mut whole = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(whole.pop()),
            part => whole.push(part),
        }
    }
    whole
}

/// The files of the machine that dsh itself runs on, for the user's own in the dsh home.
#[derive(Clone)]
pub struct HomeFs(Fs);

impl Seam for HomeFs {
    const NAME: &str = "fs-home";
    type Provider = dyn FsProvider;

    fn new(address: Address<dyn FsProvider>) -> Self {
        Self(Fs::new(address))
    }
}

impl Deref for HomeFs {
    type Target = Fs;

    fn deref(&self) -> &Fs {
        &self.0
    }
}

/// Writes a command's output to files in a spill folder. Nothing waits for another machine, so a
/// failure may show only at a later call.
pub trait Spills: Send + Sync {
    /// Makes an empty file, whose name starts with [`SPILL_PREFIX`]. The oldest others of its kind
    /// are removed until the rest fit in `room` bytes.
    fn create(&self, file: &Path, room: u64) -> io::Result<()>;

    /// On a failure the file is removed.
    fn append(&self, file: &Path, text: &str) -> io::Result<()>;
}

/// What a path leads to, after its links.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FileKind {
    Missing,
    File,
    Folder,
    /// A FIFO, a socket or a device.
    Special,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stat {
    /// The path is canonical.
    #[serde(with = "raw_path")]
    pub path: PathBuf,
    pub kind: FileKind,
    pub size: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileBytes {
    /// The path is canonical.
    #[serde(with = "raw_path")]
    pub path: PathBuf,
    /// A short text that differs whenever the content may.
    pub version: String,
    #[serde(with = "raw_bytes")]
    pub bytes: Bytes,
    /// The file goes on past the limit.
    pub truncated: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileText {
    /// The path is canonical.
    #[serde(with = "raw_path")]
    pub path: PathBuf,
    pub version: String,
    pub text: String,
    /// The file goes on past the limit.
    pub truncated: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct LineWindow {
    /// Lines count from 1.
    pub first: u64,
    pub count: usize,
    /// The window ends once its lines hold this many bytes.
    pub bytes: usize,
    /// Only the start of a longer line is kept.
    pub line_bytes: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LinePage {
    /// The path is canonical.
    #[serde(with = "raw_path")]
    pub path: PathBuf,
    pub version: String,
    /// The lines come without their endings.
    pub lines: Vec<String>,
    /// How many lines the file has, unless it is large and goes on past the window.
    pub total: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FolderEntry {
    /// The path is relative to the folder that was listed.
    #[serde(with = "raw_path")]
    pub path: PathBuf,
    pub kind: FileKind,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Search {
    /// The caller chooses the id, and names it to `cancel_search`.
    pub id: u64,
    /// A folder, or one file.
    #[serde(with = "raw_path")]
    pub root: PathBuf,
    pub pattern: String,
    /// For `grep`: a glob that files must match.
    pub include: Option<String>,
    /// For `grep`: only the start of a longer line is kept.
    pub line_bytes: usize,
    /// For `grep`: how many lines before and after each match come with it.
    pub context: (usize, usize),
    /// For `grep`: a match may span lines.
    pub multiline: bool,
    /// For `grep`: one match in each file is enough.
    pub first_only: bool,
    /// Leaves out what git ignores.
    pub skip_ignored: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Found<T> {
    /// Their paths are canonical.
    pub items: Vec<T>,
    /// The search stopped early, because it had found more than it can hold.
    pub overflowed: bool,
    /// How many files and folders could not be searched.
    pub unreadable: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileMatches {
    #[serde(with = "raw_path")]
    pub path: PathBuf,
    pub lines: Vec<MatchedLine>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MatchedLine {
    pub number: u64,
    /// The line without its ending or, of a long one, the part around its first match.
    pub text: String,
    /// The bytes of `text` that are not for showing, but for recognising a secret across the cut.
    pub lead: usize,
    /// It is no match itself, but stands near one.
    pub is_context: bool,
}
