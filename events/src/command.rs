//! Events about a slash command: what was typed, and how it ended.

use serde::{Deserialize, Serialize};

use crate::MessageId;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CommandRun {
    /// The id of the message in which it was typed.
    pub command_id: MessageId,
    /// The command's name, without the slash.
    pub name: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub args: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CommandDone {
    pub command_id: MessageId,
    pub kind: CommandEnd,
    /// The user is shown this text, and the model is not.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CommandEnd {
    Success,
    Error,
}
