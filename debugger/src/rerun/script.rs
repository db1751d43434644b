//! What a recording gives its rerun: the answers, all that came from outside, and the order of both.

use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    path::PathBuf,
};

use dsh_events::*;

/// Tools whose results come from beyond the workspace: the network, the clock, other sessions.
const OUTSIDE: [&str; 4] = ["web_", "session_", "schedule_", "memory"];

pub fn reaches_outside(tool: &str) -> bool {
    dsh_mcp::is_mcp_tool(tool) || OUTSIDE.iter().any(|start| tool.starts_with(start))
}

/// How far a session has come. It only grows.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub struct Point(pub u32, pub u32, pub Stage);

#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub enum Stage {
    #[default]
    Begun,
    Asked,
    /// It holds the number of results that are owed, negated so that the stage only grows.
    Answered(isize),
    TurnOver,
}

/// An event's place among all of the tree's.
pub type Order = usize;

#[derive(Default)]
pub struct Script {
    pub parts: HashMap<Member, Part>,
    /// What each session had reached, in the order in which they did.
    pub milestones: Vec<(Order, Member, Point)>,
    pub configs: Vec<RequestConfig>,
    pub providers: BTreeSet<String>,
    /// The longest pause before a result.
    pub slowest: Millis,
    /// Whether it had the network or full access, which a rerun never has.
    pub was_wide: bool,
    /// Whether anything ran beside the root's calls.
    pub is_concurrent: bool,
}

/// One session's share of the script.
#[derive(Default)]
pub struct Part {
    pub turns: Vec<Turn>,
    pub steps: HashMap<(u32, u32), Scene>,
    pub cues: VecDeque<(Order, Cue)>,
    pub summaries: VecDeque<Result<(String, Option<Usage>), Failure>>,
}

pub struct Turn {
    pub start: Order,
    pub last_step: u32,
    pub end: Option<(Order, TurnEndReason)>,
}

#[derive(Default)]
pub struct Scene {
    /// This is the place of the step's last request, or failing that of its last input.
    pub asked: Order,
    pub workspace: PathBuf,
    /// Whether there was somebody to ask.
    pub attended: bool,
    /// The jobs that had ended by then, and the subagents that had not.
    pub jobs_ended: BTreeSet<JobId>,
    pub children_running: BTreeSet<Member>,
    /// These are the failures that change what is asked next, and the one that ended the turn.
    pub failures: VecDeque<Failure>,
    pub answer: Option<(Order, Millis, AssistantMessage)>,
    pub calls: HashMap<CallId, Call>,
}

#[derive(Clone, Default)]
pub struct Call {
    pub result: Option<(Order, ToolResult)>,
    /// It is not run: its recorded result and changes take its place.
    pub stands_in: bool,
    pub may_write: bool,
    pub delegates: bool,
}

impl Call {
    /// A cancel, or the end of the recording, came first.
    pub fn is_cut(&self) -> bool {
        self.result.as_ref().is_none_or(|(_, result)| result.is_cancelled())
    }
}

pub enum Cue {
    Append(Box<Event>),
    Compact(String),
    /// Someone else, or a call that is not run, changed the files from one tree to another.
    Files(Option<BlobId>, Option<BlobId>),
    /// The user left this part out of the messages at these places of the history.
    Omit(Vec<usize>, MessagePart),
}
