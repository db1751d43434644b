//! Why a tool call failed, as a word that programs compare.

use std::{borrow::Cow, fmt};

use serde::{Deserialize, Serialize};

/// The set is open: a tool may use a code of its own, and a journal may hold one that this build
/// does not know. A code that more than one place knows has a constant.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ToolCode(Cow<'static, str>);

macro_rules! codes {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        impl ToolCode {
            $($(#[$doc])* pub const $name: Self = Self(Cow::Borrowed(stringify!($name)));)*
        }
    };
}

codes! {
    ABORTED,
    ABORTED_BEFORE_DISPATCH,
    APPROVAL_REJECTED,
    APPROVAL_UNAVAILABLE,
    DELEGATED_CALLER,
    FS_AMBIGUOUS_MATCH,
    FS_EXISTS,
    FS_FAILED,
    /// A path that leads nowhere.
    FS_NOT_FOUND,
    FS_NOT_REGULAR_FILE,
    /// A binary file.
    FS_NOT_TEXT,
    FS_NO_MATCH,
    /// A change to a file that is no longer as it was seen.
    FS_STALE_VERSION,
    FS_TOO_LARGE,
    GOAL_STATE,
    INTERNAL,
    INVALID_ARGUMENTS,
    LSP_FAILED,
    MCP_NO_ANSWER,
    /// A question that there is nobody to answer.
    NOBODY_TO_ASK,
    PLUGIN_DENIED,
    PLUGIN_STOPPED,
    /// A machine that cannot be reached just now. Nothing was sent.
    REMOTE_UNAVAILABLE,
    REMOTE_VERSION,
    RERUN_OFFLINE,
    SANDBOX_DENIED,
    SANDBOX_UNAVAILABLE,
    SCRIPT_DIVERGED,
    SCRIPT_FAILED,
    SEARCH_INVALID_PATTERN,
    /// An engine that lacks a key, an address or the user's choice, and so has sent nothing.
    SEARCH_NOT_SET_UP,
    SPAWN_FAILED,
    /// A call that was refused because the tree is as deep or as large as it may be.
    SUBAGENT_LIMIT,
    TOOL_FAILED,
    /// A call that started, and whose end nobody saw.
    TOOL_OUTCOME_UNKNOWN,
    TOOL_TIMEOUT,
    UNKNOWN_TOOL,
}

impl ToolCode {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether the call was stopped for want of the user's approval.
    pub fn is_about_approval(&self) -> bool {
        self.0.starts_with("APPROVAL_")
    }
}

impl From<&'static str> for ToolCode {
    fn from(code: &'static str) -> Self {
        Self(Cow::Borrowed(code))
    }
}

impl From<String> for ToolCode {
    fn from(code: String) -> Self {
        Self(Cow::Owned(code))
    }
}

impl fmt::Display for ToolCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
