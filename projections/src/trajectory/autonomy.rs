//! The rows of goals, schedules and budgets.

use dsh_events::{Event, GoalChange, ScheduleChange};

use super::{Tone, Trajectory};

impl Trajectory {
    /// Adds the event's rows, and returns whether it is about a goal, a schedule or a charge.
    pub(super) fn autonomy(&mut self, event: &Event) -> bool {
        match event {
            Event::GoalChange(GoalChange { goal: Some(goal), .. }) => {
                let text = goal.blocked_reason.as_ref().unwrap_or(&goal.objective);
                self.text(Tone::Call, format!("goal {}", goal.phase.name()), text);
            }
            Event::GoalChange(_) => self.text(Tone::Call, "goal", "cleared"),
            Event::ScheduleChange(ScheduleChange::Create { schedule, .. }) => {
                self.text(Tone::Call, schedule.id.as_str(), &schedule.prompt)
            }
            Event::ScheduleChange(ScheduleChange::Delete { id }) => {
                self.text(Tone::Call, id.as_str(), "deleted")
            }
            Event::BudgetCharge(_) => {}
            _ => return false,
        }
        true
    }
}
