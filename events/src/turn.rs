//! Events that frame the loop's work: the inbox, turns and steps.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::{Failure, Message};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Queue {
    /// Joins the next step, and keeps an open turn going. It does not wake an idle agent.
    NextStep,
    /// Gets a turn of its own.
    NextTurn,
}

/// An array splice on one queue. A message also leaves its queue when it becomes a
/// `user/message`, so that at no event is it in both places, or in neither.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InboxSplice {
    pub target: Queue,
    pub start: usize,
    #[serde(default)]
    pub removed_count: usize,
    pub inserted: Vec<Arc<Message>>,
}

/// Turns count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TurnStart {
    pub turn: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TurnEnd {
    pub turn: u32,
    pub reason: TurnEndReason,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum TurnEndReason {
    Completed,
    /// Someone cancelled it.
    Aborted,
    /// A plugin would not let it go on.
    Blocked {
        reason: String,
    },
    Error {
        error: Failure,
    },
    MaxTokens,
}

/// One model answer and its tool calls. Steps count from 1 within their turn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    pub turn: u32,
    pub step: u32,
}

/// The user has sent a message to a turn that nothing was working on. Nothing more starts until the model has answered it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Overtaken {
    pub turn: u32,
}
