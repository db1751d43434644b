//! The stored sessions of the home, as every front end browses them and travels in them.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::Write,
    path::PathBuf,
};

use dsh_events::{Author, ChangeKind, Limits, Millis, Seq, SessionId};
use dsh_projections::{Listing, Spend};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::{JournalSearch, SessionHits, Stored};
use crate::{CancellationToken, SessionOptions, seam};

seam! {
    /// Reads and branches sessions, whoever holds them. It runs no agent.
    pub Library: LibraryProvider = "library" {
        /// Root sessions, the most recently active first: those of one workspace, or all.
        fn list(workspace: Option<PathBuf>) -> Result<Vec<Listing>, anyhow::Error>;
        /// The session that an id or a unique prefix means; with none given, the workspace's newest.
        fn resolve(given: Option<String>, workspace: PathBuf) -> Result<SessionId, anyhow::Error>;
        /// Opens a root or a subagent for reading. Keep it for as long as it is shown.
        fn read(id: SessionId) -> Result<Stored, anyhow::Error>;
        /// Searches the messages of these sessions, in this order.
        fn search(ids: Vec<SessionId>, search: JournalSearch) -> Result<Vec<SessionHits>, anyhow::Error>;
        /// Deletes a root with its subagents. No process may hold it, not even this one.
        fn remove(id: SessionId) -> Result<(), anyhow::Error>;
        /// Writes the session's whole tree, from a thread that may block.
        fn export(id: SessionId, format: ExportFormat, out: Box<dyn Write + Send>) -> Result<(), anyhow::Error>;
        /// Stores the tree in an exported archive. No budget in it may exceed `own_limits`, the user's default.
        fn import(archive: PathBuf, own_limits: Limits) -> Result<Imported, anyhow::Error>;
        /// A new session from the events up to and including `at`. With `into`, it gets that folder, with the files as they were.
        fn fork(id: SessionId, at: Seq, options: SessionOptions, into: Option<PathBuf>) -> Result<Forked, anyhow::Error>;
        /// What a rewind would do. It changes nothing.
        fn preview_rewind(id: SessionId, to: Seq, keep_others: bool) -> Result<RewindPreview, anyhow::Error>;
        /// Restores the files and forks, unless that is no longer what the preview with this
        /// fingerprint showed. No process may hold the session, not even this one.
        fn rewind(id: SessionId, to: Seq, keep_others: bool, fingerprint: String) -> Result<Forked, anyhow::Error>;
        /// Where two runs part, and what each did and cost.
        fn compare(a: SessionId, b: SessionId) -> Result<Comparison, anyhow::Error>;
        /// The roots that any process holds now, in no order.
        fn live() -> Result<Vec<Listing>, anyhow::Error>;
        /// Moves the sessions of a removed worktree back to their folder, but for the one that is open. Returns a line about each.
        fn leave_worktree(worktree: PathBuf, open: SessionId) -> Result<Vec<String>, anyhow::Error>;
        /// Finds the step after which a shell command fails, by running it in the sandbox on copies of the snapshots.
        fn bisect(id: SessionId, command: String, watch: BisectWatcher, stop: CancellationToken) -> Result<Bisected, anyhow::Error>;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ExportFormat {
    Archive,
    /// With the snapshots of the workspace. It is refused if they hold a secret.
    ArchiveWithFiles,
    Jsonl,
    Markdown,
}

#[derive(Clone, Debug, Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Imported {
    pub id: SessionId,
    pub is_new: bool,
    /// The powers that it had, and that no import gives.
    pub withheld: BTreeSet<&'static str>,
}

#[derive(Clone, Debug, Serialize, TS)]
pub struct Forked {
    pub id: SessionId,
    /// What the user should know: which files have changed since, and how to undo a rewind.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, TS)]
pub struct RewindPreview {
    pub workspace: PathBuf,
    pub changes: Vec<RewindChange>,
    pub notes: Vec<String>,
    /// The fingerprint changes whenever a rewind would do something other than this preview shows.
    pub fingerprint: String,
    /// The other sessions that are at work in the folder. The notes name them.
    #[serde(skip)]
    pub at_work: Vec<SessionId>,
    /// How many changes stay because they may be someone else's. The notes name them.
    #[serde(skip)]
    pub spared: usize,
}

#[derive(Clone, Debug, Serialize, TS)]
pub struct RewindChange {
    /// A file, or a part of a git repository.
    pub path: String,
    /// "bring back", "revert", "delete" or "move back".
    pub action: &'static str,
    /// Whose change this undoes. Flag any that is not the agent's.
    pub author: Author,
    /// Another session that changed it.
    pub session: Option<SessionId>,
    /// The agent changed it, and so did someone else. If `author` is the agent, only its lines go.
    pub both: bool,
}

impl RewindChange {
    pub const MOVE_BACK: &str = "move back";

    /// Who else has changed it, if anyone may have.
    pub fn remark(&self) -> Option<String> {
        let other = match (&self.session, self.author) {
            (_, Author::Agent) if self.both => {
                return Some("both changed it; only the agent's lines go".into());
            }
            (_, Author::Agent) => return None,
            (Some(session), _) => format!("by session {session}"),
            (None, author) => author.to_string(),
        };
        Some(match self.both {
            true => format!("both changed it: by the agent, and {other}"),
            false => format!("changed {other}"),
        })
    }
}

#[derive(Clone, Debug, Serialize, TS)]
pub struct Comparison {
    /// The conversations differ in nothing but ids, times and the workspace's path.
    pub same: bool,
    pub a: ComparedRun,
    pub b: ComparedRun,
    /// The files that either run changed and that did not end up alike.
    pub differing: Vec<String>,
}

#[derive(Clone, Debug, Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct ComparedRun {
    pub session: SessionId,
    /// `None` if the runs are the same, or this one ends where the other goes on.
    pub parts_at: Option<Parting>,
    pub model: String,
    /// How often each tool was called.
    pub calls: BTreeMap<String, usize>,
    /// Each call since the runs parted, as its tool and its first argument.
    pub calls_since: Vec<String>,
    pub files: BTreeMap<String, ChangeKind>,
    /// What the run spent, together with its subagents and with what a fork copied.
    #[serde(flatten)]
    pub spend: Spend,
    /// The part of that which a fork copied.
    pub inherited: Spend,
    /// The time inside turns.
    pub time_ms: Millis,
    pub inherited_time_ms: Millis,
}

#[derive(Clone, Debug, Serialize, TS)]
pub struct Parting {
    pub seq: Seq,
    /// What the event is, such as "the result of bash".
    pub what: String,
    pub text: String,
}

/// Hears of each try twice: when it starts, and with its verdict.
pub type BisectWatcher = Box<dyn Fn(BisectTry) + Send + Sync>;

#[derive(Clone, Copy, Debug, Serialize, TS)]
pub struct BisectTry {
    /// The event whose files are tried.
    pub seq: Seq,
    /// How many snapshots may still be the first to fail.
    pub suspects: usize,
    pub verdict: Option<BisectVerdict>,
}

#[derive(Clone, Copy, Debug, Serialize, TS)]
#[serde(rename_all = "lowercase")]
pub enum BisectVerdict {
    Passes,
    Fails,
    Unknown,
}

/// The first step after which the command fails.
#[derive(Clone, Debug, Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Bisected {
    /// The root or the subagent that made the step.
    pub session: SessionId,
    pub seq: Seq,
    /// Where to fork to go another way.
    pub fork_at: Seq,
    pub files: Vec<String>,
    /// The end of what the command printed there.
    pub output: String,
    pub notes: Vec<String>,
}
