//! What a request's bytes depend on. It is journaled, so a request can be rebuilt without the
//! configuration that it was made under.

use std::ops::Not;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Api {
    #[serde(rename = "anthropic-messages")]
    Messages,
    #[default]
    #[serde(rename = "openai-completions")]
    Chat,
    #[serde(rename = "openai-responses")]
    Responses,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Wire {
    pub api: Api,
    /// Further fields of the body, the effort among them.
    pub body: Map<String, Value>,
    pub habits: Habits,
}

/// The ways in which a server departs from the plain protocol.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Habits {
    /// Chat: the name of the output limit, if it is not `max_tokens`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit_field: Option<String>,
    /// Chat: where reasoning is sent back. Without this it is not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning_field: Option<ReasoningField>,
    /// Every assistant message needs reasoning, if only an empty one.
    #[serde(skip_serializing_if = "Not::not")]
    pub reasoning_on_every_turn: bool,
    /// Reasoning is refused once anything before it has changed.
    #[serde(skip_serializing_if = "Not::not")]
    pub signed_prefix: bool,
    /// Chat: calls need a thought signature.
    #[serde(skip_serializing_if = "Not::not")]
    pub signed_calls: bool,
    /// Call ids are nine letters or digits.
    #[serde(skip_serializing_if = "Not::not")]
    pub short_call_ids: bool,
    /// Chat: a user message may not directly follow a result.
    #[serde(skip_serializing_if = "Not::not")]
    pub reply_after_results: bool,
    /// Chat: `stream_options` is refused.
    #[serde(skip_serializing_if = "Not::not")]
    pub no_stream_options: bool,
    /// Messages: nothing is cached without `cache_control`.
    #[serde(skip_serializing_if = "Not::not")]
    pub cache_markers: bool,
    /// Messages: a call's arguments stream only with `eager_input_streaming`.
    #[serde(skip_serializing_if = "Not::not")]
    pub eager_tool_input: bool,
    /// Responses: these tools take their one argument, `input`, as plain text and not as JSON.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub freeform_tools: Vec<String>,
    /// The server routes to its cache by `prompt_cache_key`.
    #[serde(skip_serializing_if = "Not::not")]
    pub cache_key: bool,
    /// The model is named in the URL, and refused in the body.
    #[serde(skip_serializing_if = "Not::not")]
    pub model_in_path: bool,
    /// An overflow may show only as a token count above the window.
    #[serde(skip_serializing_if = "Not::not")]
    pub silent_overflow: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReasoningField {
    ReasoningContent,
    Reasoning,
    ReasoningDetails,
    /// As `thinking` parts of the content.
    Content,
}

/// An answer's replay state: what its server wants back and nobody else may be sent.
#[derive(Debug, Serialize, Deserialize)]
pub struct Replay {
    pub api: Api,
    /// Identifies all that the request held, where signatures depend on it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prefix: Option<String>,
    /// The opaque fields of each block of the message.
    pub blocks: Vec<Map<String, Value>>,
}
