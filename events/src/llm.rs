//! Events about talking to a model: what is asked of whom, and what comes back.

use std::{fmt, str::FromStr, sync::Arc};

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::{Json, Message, Price, Seq, StreamItem, number::is_zero};

/// The model that a session uses from here on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ModelSelection {
    pub provider: String,
    pub model: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reasoning_effort: Option<String>,
}

impl FromStr for ModelSelection {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once('/') {
            Some((provider, model)) if !provider.is_empty() && !model.is_empty() => {
                Ok(Self { provider: provider.into(), model: model.into(), reasoning_effort: None })
            }
            _ => Err(format!("{text:?} is not PROVIDER/MODEL, such as deepseek/deepseek-flash")),
        }
    }
}

impl fmt::Display for ModelSelection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.provider, self.model)
    }
}

/// All that a request's bytes depend on besides the tools, the system prompt and the history.
/// It holds no secret.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RequestConfig {
    pub provider: String,
    pub model: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reasoning_effort: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context_window: Option<u64>,
    /// Whether the model can see images.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub images: bool,
    /// The tools that this model gets in place of the usual ones for the same job.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<String>,
    /// The model's price, if it is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub price: Option<Price>,
    /// The adapter's own settings: its protocol and the server's habits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wire: Option<Json>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON Schema whose root is an object.
    pub parameters: Json,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RequestHeader {
    pub config: RequestConfig,
    pub tools: Arc<[ToolSpec]>,
}

/// Written when the header changes; the latest applies.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HeaderChange {
    pub header: Arc<RequestHeader>,
}

/// Written when the system prompt changes; the latest applies.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SystemMessage {
    pub turn: u32,
    pub step: u32,
    pub message: Arc<Message>,
}

/// One attempt to get the step's answer. The request is the fold of all earlier events.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LlmRequest {
    pub turn: u32,
    pub step: u32,
    /// The hash of the provider-neutral request.
    pub hash: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AssistantChunks {
    pub turn: u32,
    pub step: u32,
    pub stream: Vec<StreamItem>,
}

/// A finished answer. Chunks that none follows were an attempt that came to nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AssistantMessage {
    pub turn: u32,
    pub step: u32,
    pub message: Arc<Message>,
    pub finish: Finish,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
}

/// The step's request failed, and will be made again after the delay.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LlmRetry {
    pub turn: u32,
    pub step: u32,
    /// Retries count from 1 within their step.
    pub retry: u32,
    pub delay_ms: u64,
    pub failure: Failure,
}

/// Keeps something that a server refuses out of all later requests. The journal keeps it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Omission {
    /// The events that brought the messages.
    pub events: Vec<Seq>,
    pub part: MessagePart,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum MessagePart {
    /// All but the ids and names of calls, which results depend on.
    Content,
    /// Reasoning, signatures and all else that was kept for the provider.
    Reasoning,
    Images,
}

/// Why a model stopped writing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Finish {
    Stop,
    ToolCalls,
    MaxTokens,
    Refusal,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
#[serde(rename_all = "camelCase", default)]
pub struct Usage {
    /// The input tokens that were not cached.
    pub input_tokens: u64,
    pub output_tokens: u64,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub cache_read_tokens: u64,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub cache_write_tokens: u64,
    /// These are counted among the output tokens too.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub reasoning_tokens: u64,
    /// In US dollars, at the price of the moment. None if it is not known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
}

impl Usage {
    /// The size of the whole prompt, cached or not.
    pub fn prompt_tokens(&self) -> u64 {
        self.input_tokens
            .saturating_add(self.cache_read_tokens)
            .saturating_add(self.cache_write_tokens)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error, TS)]
#[serde(rename_all = "camelCase")]
#[error("{message}")]
pub struct Failure {
    /// Tells a person the cause, and what to do.
    pub message: String,
    pub code: FailureCode,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provider_retry_after_ms: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum FailureCode {
    Auth,
    Quota,
    RateLimit,
    ContextWindowExceeded,
    InvalidRequest,
    Server,
    Timeout,
    Transport,
    /// No connection could be made.
    Unreachable,
    EmptyResponse,
    /// The user's budget does not allow the request.
    Budget,
    /// The harness is set up wrongly: an unknown provider, say.
    Config,
    /// A plugin stopped under the request, which may be made again once it is back.
    PluginStopped,
    /// Any other fault of the harness.
    Internal,
}

impl Failure {
    pub fn new(code: FailureCode, message: impl Into<String>) -> Self {
        Self { message: message.into(), code, status: None, provider_retry_after_ms: None }
    }
}
