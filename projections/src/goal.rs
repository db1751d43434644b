//! A session's goal, and how many rounds it has had.

use dsh_events::{
    CallId, Event, GOAL_ROUND, Goal, GoalPhase, SCHEDULE_FIRING, SessionEvent, Source,
};
use serde::{Deserialize, Serialize};

use crate::Projection;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GoalState {
    pub goal: Option<Goal>,
    pub rounds_started: u32,
    /// Whether the work at hand is a person's request, rather than a round or a schedule's.
    pub on_request: bool,
    /// The call of the open step that last changed the goal.
    pub changed_by: Option<CallId>,
}

impl GoalState {
    pub fn active(&self) -> Option<&Goal> {
        self.goal.as_ref().filter(|goal| goal.phase == GoalPhase::Active)
    }
}

impl Projection for GoalState {
    fn apply(&mut self, event: &SessionEvent) {
        match &event.event {
            Event::GoalChange(change) => {
                if change.goal.as_ref().map(|goal| &goal.id)
                    != self.goal.as_ref().map(|goal| &goal.id)
                {
                    self.rounds_started = 0;
                }
                (self.goal, self.changed_by) = (change.goal.clone(), change.call_id.clone());
            }
            Event::UserMessage(message) => match &message.source {
                Source::User => self.on_request = true,
                Source::Plugin { plugin } if plugin == GOAL_ROUND => {
                    (self.on_request, self.rounds_started) = (false, self.rounds_started + 1)
                }
                Source::Plugin { plugin } if plugin == SCHEDULE_FIRING => self.on_request = false,
                _ => {}
            },
            Event::StepEnd(_) => self.changed_by = None,
            _ => {}
        }
    }
}
