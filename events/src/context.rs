//! Events about the files that the model is shown unasked: which were used, which were not, and why.

use std::fmt;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::FileVersion;

/// The files of one kind whose fate has changed. What the model is told follows as `user/message`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ContextFiles {
    pub kind: ContextKind,
    pub files: Vec<ContextFile>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, TS)]
#[serde(rename_all = "kebab-case")]
pub enum ContextKind {
    Instructions,
    Skill,
    /// The definition of a kind of subagent.
    Agent,
    Memory,
    /// Named with `@` in what the user typed.
    Reference,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ContextFile {
    /// The path is relative to the workspace if it is inside it, and else absolute.
    pub path: String,
    pub status: ContextStatus,
    /// Why it was cut or skipped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The version of a referenced file that the model has seen, as if it had read it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seen: Option<FileVersion>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "kebab-case")]
pub enum ContextStatus {
    Loaded,
    /// Loaded in part.
    Cut,
    Skipped,
    /// It was there, and is no longer.
    Removed,
}

impl ContextKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Instructions => "instructions",
            Self::Skill => "skill",
            Self::Agent => "agent",
            Self::Memory => "memory",
            Self::Reference => "reference",
        }
    }
}

impl fmt::Display for ContextFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let status = match self.status {
            ContextStatus::Loaded => "loaded",
            ContextStatus::Cut => "cut",
            ContextStatus::Skipped => "skipped",
            ContextStatus::Removed => "removed",
        };
        write!(f, "{} {status}", self.path)?;
        self.reason.iter().try_for_each(|reason| write!(f, ": {reason}"))
    }
}
