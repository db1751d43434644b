//! Events about a tool call: its start, what it means to do, and its result.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{CallId, Json, Message, ToolCode};

/// What a tool may do, which decides how its calls are scheduled and recovered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Effects {
    /// Changes nothing. Overlaps with its like, and is simply run again after a crash.
    ReadOnly,
    /// Changes only the journal, or syncs a `tool/intent` before anything else, and so can finish
    /// its own work when it is run again after a crash.
    Recoverable,
    /// May do anything. Its start is synced first, and it is never run twice.
    Irreversible,
}

/// The call was allowed, and its body is about to run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolStart {
    pub turn: u32,
    pub step: u32,
    pub call_id: CallId,
    pub name: String,
    pub arguments: String,
    pub effects: Effects,
}

/// What a recoverable call is about to do, in a form of the tool's own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolIntent {
    pub call_id: CallId,
    pub intent: Json,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolResult {
    pub turn: u32,
    pub step: u32,
    pub message: Arc<Message>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<ToolFailure>,
    #[serde(default, skip_serializing_if = "ToolMeta::is_empty")]
    pub meta: ToolMeta,
}

impl ToolResult {
    /// Why the call failed, or `None` if it succeeded.
    pub fn code(&self) -> Option<&ToolCode> {
        self.error.as_ref().map(|error| &error.code)
    }

    pub fn failed_with(&self, code: ToolCode) -> bool {
        self.code() == Some(&code)
    }

    /// Whether a cancel ended the call, or came before it started.
    pub fn is_cancelled(&self) -> bool {
        self.failed_with(ToolCode::ABORTED) || self.failed_with(ToolCode::ABORTED_BEFORE_DISPATCH)
    }

    /// Whether it was recorded without waiting for the end of a call that had started.
    pub fn is_cut_off(&self) -> bool {
        let codes = [ToolCode::TOOL_OUTCOME_UNKNOWN, ToolCode::ABORTED, ToolCode::PLUGIN_STOPPED];
        self.code().is_some_and(|code| codes.contains(code))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolFailure {
    pub code: ToolCode,
}

/// Facts about a result for people and projections. The model does not see them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ToolMeta {
    /// The file that the call read or changed, as it was afterwards.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<FileVersion>,
    /// The hunks of a unified diff of that file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// The call whose script made this one. The result then goes to the script, not into the history.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub within: Option<CallId>,
    /// How a plugin wants people to see the call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub card: Option<Box<Card>>,
}

/// How a plugin wants a call to be shown. Each part that is given takes the place of the usual one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Card {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// What is shown of the result until the user unfolds the card.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folded: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileVersion {
    /// The path is absolute.
    pub path: String,
    /// The version differs whenever the content may.
    pub version: String,
    /// The first and last line of each stretch that the model was not shown in full, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unseen: Vec<(u64, u64)>,
}

impl FileVersion {
    /// The last line of a stretch that goes on to the file's end. JSON's readers all hold it exactly.
    pub const END: u64 = (1 << 53) - 1;

    /// What a view leaves unseen that shows the lines from `first` on, each whole or not.
    pub fn unseen_by(first: u64, whole: &[bool], total: Option<u64>) -> Vec<(u64, u64)> {
        let next = first + whole.len() as u64;
        let before = (first > 1).then(|| (1, first - 1));
        let cut = (first..).zip(whole).filter(|(_, whole)| !**whole).map(|(line, _)| (line, line));
        let after = total.is_none_or(|total| next <= total).then_some((next, Self::END));
        before.into_iter().chain(cut).chain(after).collect()
    }
}

impl ToolMeta {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}
