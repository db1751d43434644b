//! What a session's scripts may call, and how far a person's workflow has come.

use std::{collections::BTreeMap, sync::Arc};

use dsh_events::{Event, PLUGIN_CALL, Seq, SessionEvent, WorkflowEnd};
use serde::{Deserialize, Serialize};

use crate::Projection;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Scripts {
    pub tools: Arc<[String]>,
    /// The `workflow/start` that has no end yet.
    pub owed: Option<Seq>,
    /// How the workflow ended, until a turn follows it.
    pub ended: Option<WorkflowEnd>,
    /// The events of this step that answered a plugin, by key or by call id.
    pub answers: BTreeMap<String, Seq>,
}

impl Scripts {
    /// An answer whose key has this mark is kept until the turn ends, and not only for its step.
    pub const WHOLE_TURN: &str = "turn-";
}

impl Projection for Scripts {
    fn apply(&mut self, event: &SessionEvent) {
        match &event.event {
            Event::ScriptTools(tools) => self.tools = tools.names.as_slice().into(),
            Event::WorkflowStart(_) => (self.owed, self.ended) = (Some(event.seq), None),
            Event::WorkflowEnd(end) => (self.owed, self.ended) = (None, Some(end.clone())),
            Event::TurnStart(_) => self.ended = None,
            Event::StepStart(_) => self.answers.retain(|key, _| key.contains(Self::WHOLE_TURN)),
            Event::TurnEnd(_) => self.answers.retain(|key, _| !key.contains(Self::WHOLE_TURN)),
            Event::Branch(_) => self.answers.clear(),
            Event::ScriptAnswer(answer) if !answer.key.is_empty() => {
                self.answers.insert(answer.key.clone(), event.seq);
            }
            Event::ToolResult(result) if result.meta.within.is_some() => {
                let ids = result.message.tool_call_id.iter().map(|id| id.as_str());
                let own = ids.filter(|id| id.starts_with(PLUGIN_CALL));
                self.answers.extend(own.map(|id| (id.to_owned(), event.seq)));
            }
            _ => {}
        }
    }
}
