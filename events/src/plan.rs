//! Events about planning: plan mode and the todo list.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

/// While it is active the session is read-only, whatever its permission.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlanMode {
    pub active: bool,
}

/// A finished plan that nobody was there to review. It is the result of its turn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlanDeferred {
    pub plan: String,
}

/// The whole list, which replaces the one before.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TodoWrite {
    pub todos: Vec<Todo>,
}

// No doc comments on these two: they would reach the model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, TS)]
pub struct Todo {
    pub content: String,
    pub status: TodoStatus,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, TS)]
#[serde(rename_all = "snake_case")]
pub enum TodoStatus {
    Pending,
    InProgress,
    Completed,
}

impl fmt::Display for Todo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let status = match self.status {
            TodoStatus::Pending => "pending",
            TodoStatus::InProgress => "in_progress",
            TodoStatus::Completed => "completed",
        };
        write!(f, "[{status}] {}", self.content)
    }
}
