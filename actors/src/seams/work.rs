//! The agent's work, as front ends show it for review and for undoing.

use dsh_events::{Attachment, ChangeKind, Millis, Seq};
use serde::Serialize;
use ts_rs::TS;

/// What the agent and its subagents changed, and nothing that anyone else did.
#[derive(Clone, Debug, Serialize, TS)]
pub struct WorkDiff {
    /// The turn that the diff covers, or `None` for the whole session.
    pub turn: Option<u32>,
    /// How many turns the session has had.
    pub turns: u32,
    pub files: Vec<WorkFile>,
    /// What is missing or in doubt, or that nothing changed.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize, TS)]
pub struct WorkFile {
    pub path: String,
    pub kind: ChangeKind,
    /// Lines that start with a backslash, and say what hunks cannot.
    pub remarks: String,
    pub hunks: Vec<Hunk>,
    /// The file in the workspace no longer has this change.
    pub reverted: bool,
    /// The slash command that reverts it, or puts it back if it is reverted.
    pub command: String,
}

#[derive(Clone, Debug, Serialize, TS)]
pub struct Hunk {
    /// The hunk with its header, and without the lines that hold secrets.
    pub text: String,
    pub reverted: bool,
    /// The slash command that reverts this hunk or puts it back. A hunk that cannot be parted from
    /// the rest, as in a new file, has none.
    pub command: Option<String>,
}

/// A message of the user's that began a turn.
#[derive(Clone, Debug, Serialize, TS)]
pub struct Prompt {
    pub turn: u32,
    /// A rewind to this event takes the turn back.
    pub before: Seq,
    pub time: Millis,
    pub text: String,
    pub images: Vec<Attachment>,
}
