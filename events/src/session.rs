//! Events about a session as a whole: where it came from, and how it is set up.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::{Json, Member, SessionId};

/// Always event 0. It does not hold the session's id, so that a fork can copy it unchanged.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SessionStart {
    /// The workspace.
    pub cwd: PathBuf,
}

/// Every earlier event was copied from the parent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EndSeed {
    pub parent_session: SessionId,
    /// Only if a rewind made the fork: where a second rewind goes to take that one back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undo: Option<UndoPoint>,
}

/// The event that has the files as they were just before a rewind.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct UndoPoint {
    pub session: SessionId,
    pub seq: crate::Seq,
}

/// From here on this is a subagent's session. Any turn before it was the parent's, and of that
/// only the conversation and the settings carry over.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Branch {
    pub parent: Member,
}

/// A new workspace, or a new current directory.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DirectoryChange {
    pub cwd: PathBuf,
}

/// The name that the user has given the session.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SessionTitle {
    pub title: String,
}

/// Which machine the workspace is on. Without this event it is the one that dsh runs on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    /// The command that reaches it, such as `ssh host`.
    pub remote: Option<String>,
}

/// Something that the user should be told, and the model need not be.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    pub text: String,
}

/// From narrowest to widest.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    TS,
)]
#[serde(rename_all = "kebab-case")]
pub enum SandboxMode {
    ReadOnly,
    #[default]
    WorkspaceWrite,
    DangerFullAccess,
}

impl SandboxMode {
    pub const ALL: [Self; 3] = [Self::ReadOnly, Self::WorkspaceWrite, Self::DangerFullAccess];

    pub fn name(self) -> &'static str {
        match self {
            Self::ReadOnly => "read-only",
            Self::WorkspaceWrite => "workspace-write",
            Self::DangerFullAccess => "danger-full-access",
        }
    }
}

/// What the user allows this session. A field left out stays as it was.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Permission {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mode: Option<SandboxMode>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub network: Option<bool>,
}

/// An event of a plugin's own. No core projection reads it, so the journal opens without the plugin.
#[derive(Clone, Debug, PartialEq)]
pub struct PluginEvent {
    /// `PLUGIN/NAME`.
    pub kind: String,
    pub data: Json,
}
