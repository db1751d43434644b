//! The agent's work, as front ends show it for review and for undoing.

use dsh_events::{Attachment, ChangeKind, Millis, Seq};
use serde::Serialize;
use ts_rs::TS;

/// What the agent and its subagents changed, and nothing that anyone else did.
#[derive(Clone, Debug, Serialize, TS)]
pub struct WorkDiff {
    /// `None` for the whole session.
    pub turn: Option<u32>,
    /// How many the session has had.
    pub turns: u32,
    pub files: Vec<WorkFile>,
    /// What is missing or in doubt, or that nothing changed.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize, TS)]
pub struct WorkFile {
    pub path: String,
    pub kind: ChangeKind,
    /// Lines that start with a backslash, on what hunks cannot say.
    pub remarks: String,
    pub hunks: Vec<Hunk>,
    /// The file in the workspace no longer has this change.
    pub reverted: bool,
    /// The slash command that reverts it, or puts it back if it is reverted.
    pub command: String,
}

#[derive(Clone, Debug, Serialize, TS)]
pub struct Hunk {
    /// With its header, and without the lines that hold secrets.
    pub text: String,
    pub reverted: bool,
    /// As its file's. There is none if the hunk cannot be parted from the rest, as in a new file.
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
