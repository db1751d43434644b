//! Messages: the provider-neutral units of what a model sees.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use ts_rs::TS;

use crate::{BlobId, CallId, MessageId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Message {
    pub id: MessageId,
    pub role: Role,
    pub content: Vec<Block>,
    pub source: Source,
    /// The call that a `tool` message answers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_call_id: Option<CallId>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_error: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    System,
    User,
    Assistant,
    Tool,
}

/// Who produced a message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub enum Source {
    User,
    Model {
        provider: String,
        model: String,
        /// What this provider wants back with the message, such as signatures.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        replay_state: Option<Box<Value>>,
    },
    Tool,
    SystemPrompt,
    /// Standing context on one topic. A later message on the topic supersedes this one.
    Context {
        topic: String,
    },
    /// A one-time message from a plugin.
    Plugin {
        plugin: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
pub enum Block {
    Text { text: String },
    Reasoning { text: String },
    Image { attachment: Attachment },
    ToolCall(ToolCall),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: CallId,
    pub name: String,
    /// Exactly what the model wrote, which need not be valid JSON.
    pub arguments: String,
}

/// An image whose bytes are in the blob store.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Attachment {
    pub attachment_id: BlobId,
    pub media_type: String,
    pub bytes: u64,
    pub width: u32,
    pub height: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

impl Block {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text { text: text.into() }
    }
}

impl Message {
    pub fn new(role: Role, source: Source, content: Vec<Block>) -> Self {
        Self {
            id: MessageId::default(),
            role,
            content,
            source,
            tool_call_id: None,
            is_error: false,
        }
    }

    /// What a person typed.
    pub fn user(text: impl Into<String>) -> Self {
        Self::new(Role::User, Source::User, vec![Block::text(text)])
    }

    /// What a plugin tells the model, once.
    pub fn plugin(plugin: &str, text: impl Into<String>) -> Self {
        Self::new(Role::User, Source::Plugin { plugin: plugin.into() }, vec![Block::text(text)])
    }

    pub fn tool_result(call: CallId, content: Vec<Block>, is_error: bool) -> Self {
        Self { tool_call_id: Some(call), is_error, ..Self::new(Role::Tool, Source::Tool, content) }
    }

    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.content.iter().filter_map(|block| match block {
            Block::Text { text } => Some(text.as_str()),
            _ => None,
        })
    }

    /// The text blocks, joined.
    pub fn text(&self) -> String {
        self.texts().collect()
    }

    /// The reasoning blocks, joined.
    pub fn reasoning(&self) -> String {
        let thoughts = self.content.iter().filter_map(|block| match block {
            Block::Reasoning { text } => Some(text.as_str()),
            _ => None,
        });
        thoughts.collect()
    }

    pub fn images(&self) -> impl Iterator<Item = &Attachment> {
        self.content.iter().filter_map(|block| match block {
            Block::Image { attachment } => Some(attachment),
            _ => None,
        })
    }

    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.content.iter().filter_map(|block| match block {
            Block::ToolCall(call) => Some(call),
            _ => None,
        })
    }
}
