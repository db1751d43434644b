//! What a session's scripts may call, and how far a person's workflow has come.

use std::sync::Arc;

use dsh_events::{Event, Seq, SessionEvent, WorkflowEnd};
use serde::{Deserialize, Serialize};

use crate::Projection;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Scripts {
    pub tools: Arc<[String]>,
    /// The `workflow/start` that has no end yet.
    pub owed: Option<Seq>,
    /// How the workflow ended, until a turn follows it.
    pub ended: Option<WorkflowEnd>,
}

impl Projection for Scripts {
    fn apply(&mut self, event: &SessionEvent) {
        match &event.event {
            Event::ScriptTools(tools) => self.tools = tools.names.as_slice().into(),
            Event::WorkflowStart(_) => (self.owed, self.ended) = (Some(event.seq), None),
            Event::WorkflowEnd(end) => (self.owed, self.ended) = (None, Some(end.clone())),
            Event::TurnStart(_) => self.ended = None,
            _ => {}
        }
    }
}
