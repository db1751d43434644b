//! Events about asking the user: for a wider permission, or for an answer.

use std::{fmt, path::PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::{ApprovalId, CallId, QuestionId};

// A permission that one call may be given beyond its session's. No doc comment: it would reach the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, TS)]
#[serde(rename_all = "kebab-case")]
pub enum Grant {
    Network,
    WorkspaceWrite,
    DangerFullAccess,
}

/// What the user is asked to allow.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(rename_all = "camelCase")]
pub enum Subject {
    Command(String),
    /// A tool gives it as the model did, so perhaps relative. In an event it is canonical.
    Path(PathBuf),
    /// `HOST:PORT`, or `ssh-agent`. The call waits to connect to it.
    Host(String),
}

/// The later calls that an answer may cover as well.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub enum Rule {
    /// Any simple command that starts with these words and runs inside the workspace.
    Prefix(Vec<String>),
    /// This very text, run in this very folder.
    Command { text: String, cwd: PathBuf },
    /// This file, or anything in this folder.
    Path(PathBuf),
    /// Any call to this tool of an MCP server.
    Tool(String),
    /// Connections to `HOST` or `HOST:PORT`. The host may start with `*.`.
    Host(String),
    /// Connections to the usual package registries.
    Registries,
}

/// A standing answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Allowance {
    pub workspace: PathBuf,
    pub grant: Grant,
    pub rule: Rule,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct ApprovalAsked {
    pub id: ApprovalId,
    pub tool_name: String,
    pub call_id: CallId,
    pub wanted: Grant,
    pub subject: Subject,
    /// Where a command would run.
    pub cwd: PathBuf,
    /// Why the call needs it, in the model's words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// What "for this session" and "always" would cover. Without it they are not offered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<Rule>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ApprovalDecided {
    pub id: ApprovalId,
    pub outcome: Decision,
    /// The allowance that the user gave now, or the earlier one that answered for them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allowance: Option<Allowance>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "kebab-case")]
pub enum Decision {
    AllowedOnce,
    AllowedForSession,
    AllowedAlways,
    /// An earlier allowance covers it, so nobody was asked.
    AllowedEarlier,
    Rejected,
    /// The call was stopped while the user was being asked.
    Cancelled,
    /// There was nobody to ask.
    Unavailable,
}

impl Decision {
    pub fn allows(self) -> bool {
        !matches!(self, Self::Rejected | Self::Cancelled | Self::Unavailable)
    }
}

/// A question stays open until its call has a result, which holds the answers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct QuestionAsked {
    pub call_id: CallId,
    pub questions: Vec<Question>,
}

// Also the arguments of `ask_user_question`, so a doc comment here would reach the model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, TS)]
pub struct Question {
    pub id: QuestionId,
    pub question: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub header: Option<String>,
    // Markdown to read before answering, such as a plan.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub detail: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<QuestionOption>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub multi_select: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, TS)]
pub struct QuestionOption {
    pub label: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
}

/// The user's answer to the [`Question`] with this id.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
pub struct QuestionAnswer {
    pub id: QuestionId,
    /// The labels of the options that the user chose.
    pub selected: Vec<String>,
    /// What the user typed instead.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub custom: Option<String>,
}

/// Completes "asks for …".
impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Network => "network access",
            Self::WorkspaceWrite => "write access to the workspace",
            Self::DangerFullAccess => "full access, outside the sandbox",
        })
    }
}

/// Completes "allow …".
impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Prefix(words) => write!(f, "commands that start with \"{}\"", words.join(" ")),
            Self::Command { .. } => f.write_str("this exact command"),
            Self::Path(path) => write!(f, "changes to {}", path.display()),
            Self::Tool(name) => write!(f, "any call to {name}"),
            Self::Host(host) => write!(f, "connections to {host}"),
            Self::Registries => f.write_str("connections to the usual package registries"),
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Command(text) | Self::Host(text) => f.write_str(text),
            Self::Path(path) => path.display().fmt(f),
        }
    }
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::AllowedOnce => "allowed once",
            Self::AllowedForSession => "allowed for this session",
            Self::AllowedAlways => "allowed always",
            Self::AllowedEarlier => "allowed earlier",
            Self::Rejected => "refused by the user",
            Self::Cancelled => "cancelled",
            Self::Unavailable => "refused, with nobody to ask",
        })
    }
}
