//! Events about scripts: what one asked for and was given, so that it can be run again to the same point.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{CallId, Seq, ToolCall};

/// A script makes a call of its own. From here on it is like any other, but the model never sees its result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InnerCall {
    /// The open call, of the model's, that runs the script.
    pub within: CallId,
    pub call: ToolCall,
}

/// The tools that scripts may call from now on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScriptTools {
    pub names: Vec<String>,
}

/// A workflow is given the answer of one of its agents.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScriptReply {
    /// The event at which the script began.
    pub run: Seq,
    /// Which of the script's calls it answers, from 1.
    pub number: u32,
    pub value: Value,
    /// Why the agent has no answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
}

/// A script tells people how far it has come.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScriptNote {
    pub run: Seq,
    pub kind: NoteKind,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NoteKind {
    Phase,
    Log,
}

/// A person's workflow, which the session is owed until its `workflow/end`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WorkflowStart {
    /// Its file's name.
    pub name: String,
    pub source: String,
    pub args: Value,
    /// Of its random numbers.
    pub seed: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WorkflowEnd {
    pub failed: bool,
    /// What it returned, or why it failed.
    pub text: String,
}
