//! The todo list, and a plan that awaits its review.

use dsh_events::{Event, Seq, SessionEvent, Todo};
use serde::{Deserialize, Serialize};

use crate::Projection;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Plans {
    pub todos: Vec<Todo>,
    /// The answer in which the model wrote the list.
    pub todos_written_in: Seq,
    /// What the latest turn proposed, if nobody was there to review it.
    pub deferred: Option<String>,
    latest_answer: Seq,
}

impl Projection for Plans {
    fn apply(&mut self, event: &SessionEvent) {
        match &event.event {
            Event::AssistantMessage(_) => self.latest_answer = event.seq,
            Event::TodoWrite(list) => {
                (self.todos, self.todos_written_in) = (list.todos.clone(), self.latest_answer)
            }
            Event::PlanDeferred(deferred) => self.deferred = Some(deferred.plan.clone()),
            Event::TurnStart(_) | Event::PlanMode(_) => self.deferred = None,
            _ => {}
        }
    }
}
