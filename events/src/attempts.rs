//! Events of a task that is tried several times. Each try is a fork, and these are in its parent.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Check, MessageId, Seq, SessionId, Usage};

/// The message `prompt` is to be worked on by tries, in copies of the workspace, until one passes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AttemptsPlan {
    pub prompt: MessageId,
    pub check: Check,
    /// The most tries that are made.
    pub count: u32,
    /// The most that run at a time.
    pub parallel: u32,
    /// The tries take these in turn. Without any, each has the session's model.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub models: Vec<String>,
    /// No try branches from a failed one.
    pub fresh: bool,
}

/// The tries are set going, for the first time or again.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct AttemptsStart {
    /// The event that they are forks of.
    pub at: Seq,
}

/// A try has its fork and its copy of the workspace. Tries count from 1.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TryStarted {
    pub number: u32,
    pub session: SessionId,
    /// The failed try that was searched for a step to go on from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<u32>,
    /// How many of that try's steps it starts with.
    pub kept: u32,
}

/// A try has stopped for good, with all that it used.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TryEnded {
    pub number: u32,
    pub outcome: TryOutcome,
    pub usage: Usage,
    /// How many of its requests have no part in its cost, as their price is not known.
    pub unpriced: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TryOutcome {
    Passed,
    Failed,
    /// It was no longer needed.
    Stopped,
}

/// No more tries are made. If there is a winner, its changes are in the workspace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AttemptsEnd {
    pub winner: Option<u32>,
    /// The winner's answer.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub text: String,
    /// The user went on to something else before they were over.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub abandoned: bool,
}
