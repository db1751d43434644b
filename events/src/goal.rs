//! Events about what a session does unprompted: its goal, and its schedules.

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::{CallId, GoalId, MessageId, Millis, ScheduleId};

/// The source of the message that opens each round of a goal.
pub const GOAL_ROUND: &str = "goal";

/// The source of the message that a schedule fires.
pub const SCHEDULE_FIRING: &str = "schedule";

/// The goal as it now is; without one, it was cleared.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GoalChange {
    pub goal: Option<Goal>,
    /// The call that made the change, which must not make it twice.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call_id: Option<CallId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Goal {
    pub id: GoalId,
    /// The revision goes up with each change.
    pub revision: u32,
    pub objective: String,
    pub phase: GoalPhase,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blocked_reason: Option<String>,
    pub max_goal_rounds: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "lowercase")]
pub enum GoalPhase {
    Active,
    Paused,
    Blocked,
    Complete,
}

impl GoalPhase {
    pub fn name(self) -> &'static str {
        match self {
            Self::Active => "active",
            Self::Paused => "paused",
            Self::Blocked => "blocked",
            Self::Complete => "complete",
        }
    }
}

/// A firing has no event of its own: queueing its message is the firing, so the two cannot come apart.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "operation", rename_all = "lowercase", rename_all_fields = "camelCase")]
pub enum ScheduleChange {
    Create { schedule: Schedule, call_id: CallId },
    Delete { id: ScheduleId },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Schedule {
    pub id: ScheduleId,
    pub prompt: String,
    /// When it is next due.
    pub scheduled_at: Millis,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub every_seconds: Option<u32>,
}

impl Schedule {
    /// The id of the message that its next firing queues.
    pub fn firing(&self) -> MessageId {
        format!("{}@{}", self.id, self.scheduled_at).into()
    }
}
