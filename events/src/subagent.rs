//! Events about subagents. The parent's session records each one's life, and the child's what it is.

use std::{fmt, path::PathBuf};

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::{BlobId, CallId, Json, Member, Usage};

/// In the parent, once the child's session holds its task. Until then the child does not exist.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SubagentStarted {
    pub member: Member,
    /// Starting a subagent with the same key again finds this one.
    pub key: String,
    pub label: String,
    /// Who runs it, if not this harness's own loop.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runner: Option<String>,
    pub handover: Handover,
}

/// How a subagent's result reaches its parent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Handover {
    /// The result comes as a message, which wakes the parent.
    Message,
    /// It is the result of this open call or, if the call is cut off, comes as a message.
    Call(CallId),
    /// It goes to the plugin that waits for it, and the model is told nothing.
    #[default]
    Plugin,
}

/// In the parent: a subagent that had settled has work again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SubagentResumed {
    pub member: Member,
    pub handover: Handover,
}

/// In the parent: the subagent, and all below it, have stopped working.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SubagentSettled {
    pub member: Member,
    pub status: SubagentStatus,
    /// Its answer, or why there is none.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub text: String,
    /// The answer of a completed subagent that was given a schema. It fits the schema.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<Json>,
    /// What it changed in its own copy of the workspace, in words for the parent's model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changes: Option<String>,
    /// What it changed in its parent's workspace.
    #[serde(default, skip_serializing_if = "crate::ChangedFiles::is_empty")]
    pub files: crate::ChangedFiles,
    /// All that it and its own subagents have used so far.
    pub usage: Usage,
    /// How many of those requests have no part in its cost, as their price is not known.
    #[serde(default, skip_serializing_if = "crate::number::is_zero")]
    pub unpriced: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "kebab-case")]
pub enum SubagentStatus {
    /// It has work, though it may be waiting for a slot or for a resume.
    Running,
    Completed,
    Failed,
    Stopped,
    /// Its parent was cancelled. It goes on if the parent is resumed, and not if it is given new work.
    Paused,
}

/// In the child: what it was made as. A root has one at depth 0 to say what its worktree is a copy of.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct SubagentDescriptor {
    pub label: String,
    /// A child of the root is at 1.
    pub depth: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runner: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub persona: Option<String>,
    /// Its own filter and those of its ancestors, in one.
    pub tools: ToolFilter,
    pub read_only: bool,
    /// The JSON Schema that its answers must fit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<Json>,
    /// The snapshot that its own copy of the workspace started as.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub copy_of: Option<BlobId>,
    /// The workspaces that its own is a copy of, at any remove. It may not change them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub originals: Vec<PathBuf>,
    /// The large ignored folders of those, such as `node_modules`, which its commands see in its copy.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lent: Vec<PathBuf>,
}

/// A name that ends in `*` stands for all that start with the rest, and `mcp__SERVER` for all of that server's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolFilter {
    /// Without this list, every tool that is not denied is allowed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allow: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub deny: Vec<String>,
}

impl ToolFilter {
    pub fn admits(&self, tool: &str) -> bool {
        let names = |list: &Vec<String>| list.iter().any(|name| stands_for(name, tool));
        self.allow.as_ref().is_none_or(names) && !names(&self.deny)
    }

    /// Admits what both admit.
    pub fn within(mut self, outer: &Self) -> Self {
        let is_narrower = |name: &&String| {
            self.admits(name) && self.allow.as_ref().is_some_and(|own| !own.contains(name))
        };
        let narrower: Vec<_> = outer.allow.iter().flatten().filter(is_narrower).cloned().collect();
        self.allow = self.allow.or_else(|| outer.allow.clone());
        if let Some(allow) = &mut self.allow {
            allow.retain(|tool| outer.admits(tool));
            allow.extend(narrower);
        }
        self.deny.extend(outer.deny.iter().cloned());
        self
    }
}

fn stands_for(name: &str, tool: &str) -> bool {
    let is_server = || name.strip_prefix("mcp__").is_some_and(|server| !server.contains("__"));
    match name.strip_suffix('*') {
        // A model is offered `apply_patch` in place of these two, once the filters have let them through.
        None if name == "apply_patch" => ["edit", "write"].contains(&tool),
        Some(start) => tool.starts_with(start),
        None => tool
            .strip_prefix(name)
            .is_some_and(|rest| rest.is_empty() || (rest.starts_with("__") && is_server())),
    }
}

impl fmt::Display for SubagentStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Running => "running",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Stopped => "stopped",
            Self::Paused => "paused",
        })
    }
}
