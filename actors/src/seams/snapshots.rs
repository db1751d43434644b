//! Copies of a workspace's files, for plugins whose work changes them outside any one tool call.

use std::path::PathBuf;

use dsh_events::{Author, BlobId};

use crate::{Session, seam};

/// A copy is lent no more ignored folders than this, as each takes a mount.
pub const MOST_LENT: usize = 200;

seam! {
    /// Snapshots of workspaces. Those around a session's own tool calls are taken unasked.
    pub Snapshots: SnapshotsProvider = "snapshots" {
        /// Records the session's files as they are now, with what has changed put down to `by`.
        /// Take one by `Others` before a subagent changes files, and one by `Agent` after it.
        fn take(session: Session, by: Author) -> Result<BlobId, anyhow::Error>;
        /// Fills a new or empty folder with the session's files as they are now.
        fn copy(session: Session, into: PathBuf) -> Result<WorkspaceCopy, anyhow::Error>;
        /// As `copy`, from the session's latest snapshot, when its folder is gone. `source` has the git history.
        fn recreate(session: Session, source: PathBuf, into: PathBuf) -> Result<WorkspaceCopy, anyhow::Error>;
        /// Writes the latest files of a run that has come from a bucket into the first of these
        /// folders that fits. With `is_own`, any does. `None` if it has no snapshot.
        fn bring(session: Session, folders: Vec<PathBuf>, is_own: bool) -> Result<Option<Arrived>, anyhow::Error>;
        /// Gives the folder's repository, or a new one, the [`Arrived::git_work`]. Returns a sentence
        /// on each thing that it still lacks. It is safe to repeat.
        fn bring_git(workspace: PathBuf, work: BlobId) -> Result<Vec<String>, anyhow::Error>;
        /// What has changed from one snapshot to another, as a patch for `git apply`. It
        /// starts with a line on each change that it cannot carry, such as one next to a secret.
        fn diff(session: Session, from: BlobId, to: BlobId) -> Result<String, anyhow::Error>;
        /// Copies a folder of this machine into the home's `worktrees/`, for a root to work in.
        fn worktree(of: PathBuf) -> Result<WorkspaceCopy, anyhow::Error>;
    }
}

pub struct Arrived {
    pub workspace: PathBuf,
    /// False if the folder was up to date.
    pub has_written: bool,
    /// The run's commits, branches and index, if the folder may lack them.
    pub git_work: Option<BlobId>,
    /// What the folder has and lacks, in sentences for the model.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct WorkspaceCopy {
    /// The folder itself, or the place in it where the workspace lies within its git repository.
    pub workspace: PathBuf,
    /// The snapshot that was copied.
    pub tree: BlobId,
    /// What the copy lacks, in words for the user.
    pub notes: Vec<String>,
    /// The ignored paths that were left out of the copy because of their size.
    pub left_out: Vec<PathBuf>,
}
