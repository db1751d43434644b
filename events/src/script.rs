//! Events about scripts: what one asked for and was given, so that it can be run again to the same point.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Attachment, CallId, Seq, ToolCall, Usage};

/// A script makes a call of its own. From here on it is like any other, but the model never sees its result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InnerCall {
    /// The open call, of the model's, that runs the script. It is empty for a plugin's command,
    /// hook or listener, whose call may come at any point of a session.
    pub within: CallId,
    pub call: ToolCall,
}

/// How the id of a call that a plugin makes starts.
pub const PLUGIN_CALL: &str = "plugin-call-";

/// A plugin is about to ask a model something, outside the conversation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScriptRequest {
    pub plugin: String,
    /// `PROVIDER/MODEL`.
    pub model: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub system: String,
    pub prompt: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Attachment>,
}

/// What a model or the user answered a plugin. A handler that runs again in this step is given it again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ScriptAnswer {
    pub plugin: String,
    /// Names the handler's run and what it asked. It is empty if the answer is not to be given again.
    pub key: String,
    /// Null if no answer came.
    pub value: Value,
    /// The `question/asked` that it closes. Without one, it is a model's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub question: Option<CallId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
}

impl ScriptAnswer {
    pub fn is_by_model(&self) -> bool {
        self.question.is_none()
    }

    /// The answer as it is shown to people.
    pub fn text(&self) -> String {
        let show = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        match &self.value {
            Value::Null => "(no answer)".into(),
            Value::Array(answers) => answers.iter().map(show).collect::<Vec<_>>().join("; "),
            other => show(other),
        }
    }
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
