//! The schedules that have yet to fire.

use dsh_events::{CallId, Event, Millis, Schedule, ScheduleChange, SessionEvent};
use serde::{Deserialize, Serialize};

use crate::Projection;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Schedules {
    /// The schedule that is due soonest comes first.
    pub pending: Vec<Schedule>,
    /// How many there have ever been.
    pub created: u32,
    /// The latest schedule that the open step created, with the call that made it.
    pub just_created: Option<(CallId, Schedule)>,
}

impl Projection for Schedules {
    fn apply(&mut self, SessionEvent { time, event, .. }: &SessionEvent) {
        match event {
            Event::ScheduleChange(ScheduleChange::Create { schedule, call_id }) => {
                self.created += 1;
                self.just_created = Some((call_id.clone(), schedule.clone()));
                self.pending.push(schedule.clone());
            }
            Event::ScheduleChange(ScheduleChange::Delete { id }) => {
                self.pending.retain(|schedule| schedule.id != *id)
            }
            Event::InboxSplice(splice) => self.pending.retain_mut(|schedule| {
                let fired = splice.inserted.iter().any(|message| message.id == schedule.firing());
                !fired || move_past(schedule, *time)
            }),
            Event::StepEnd(_) => return self.just_created = None,
            _ => return,
        }
        self.pending.sort_by_key(|schedule| schedule.scheduled_at);
    }
}

/// Moves a repeating schedule to its first tick after `time`, so that missed ticks fire as one.
fn move_past(schedule: &mut Schedule, time: Millis) -> bool {
    let Some(every) = schedule.every_seconds.map(|seconds| Millis::from(seconds.max(1)) * 1000)
    else {
        return false;
    };
    let late = time.saturating_sub(schedule.scheduled_at).max(0);
    schedule.scheduled_at =
        schedule.scheduled_at.saturating_add(late - late % every).saturating_add(every);
    true
}
