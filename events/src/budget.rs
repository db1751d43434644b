//! Events of a tree's one account. They are all in its root session.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::Usage;

/// The most that the tree may spend in all. A field left out stays as it was.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, TS)]
#[serde(deny_unknown_fields, rename_all = "camelCase", default)]
#[ts(optional_fields = nullable)]
pub struct Limits {
    /// Answers from a model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_steps: Option<u64>,
    /// Input, cached or not, and output.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<u64>,
    /// US dollars.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_cost: Option<f64>,
    /// Of running, from when it is first set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_time_ms: Option<u64>,
}

impl Limits {
    /// These limits, and `others` where these have none.
    pub fn or(self, others: Self) -> Self {
        Self {
            max_steps: self.max_steps.or(others.max_steps),
            max_tokens: self.max_tokens.or(others.max_tokens),
            max_cost: self.max_cost.or(others.max_cost),
            max_time_ms: self.max_time_ms.or(others.max_time_ms),
        }
    }
}

/// Spending that the root's own answers do not show: a subagent's, an estimate where a server
/// reported nothing, and time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Charge {
    pub steps: u64,
    pub time_ms: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
}
