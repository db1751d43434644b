//! Events that make the history shorter. What they take out stays in the journal.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Block, Failure, Message, RequestConfig, Seq, Usage};

/// A compaction is owed from here until `compaction/end`, so one that a crash stops is taken up again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CompactionStart {
    pub trigger: Trigger,
    /// What the summary is asked to keep.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub focus: String,
    /// The estimated size of a request that the server found too long.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refused_tokens: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Trigger {
    Threshold,
    Overflow,
    User,
    Model,
}

/// Each tool result up to `through` loses its images, and all but its first and last bytes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Prune {
    pub through: Seq,
    pub keep_bytes: usize,
}

/// One message of the history gets another text. An import records the original's pruning this way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rewrite {
    /// The event that brought the message, which must not be an answer.
    pub event: Seq,
    pub content: Vec<Block>,
}

/// One attempt to get a summary. It says how to build the request from the history, and so holds none of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SummaryRequest {
    pub config: RequestConfig,
    /// The system prompt.
    pub instructions: String,
    /// The last message of the transcript.
    pub through: Seq,
    pub clip: Clip,
    /// The hash of the provider-neutral request.
    pub hash: String,
}

/// The most that a transcript shows of one block.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Clip {
    /// The limit for what the user or the model said, and for a summary.
    pub speech_bytes: usize,
    /// The limit for a call, a result or reasoning.
    pub work_bytes: usize,
}

/// The latest `compaction/request` gave no summary.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SummaryFailure {
    pub failure: Failure,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
}

/// The start of the history, up to and including `through`, becomes the `kept` messages and then `message`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub through: Seq,
    pub kept: Vec<Seq>,
    pub message: Arc<Message>,
    /// Whether it answers the latest `compaction/request`.
    pub by_model: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
}

/// The sizes are estimates of the whole request.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CompactionEnd {
    pub tokens_before: u64,
    pub tokens_after: u64,
}
