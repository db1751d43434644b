//! How often a durable run has crashed without getting any further.

use dsh_events::{Event, PickUp, SessionEvent};
use serde::{Deserialize, Serialize};

use crate::Projection;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Crashes {
    steps: u64,
    /// How many crashes there have been since `steps` steps were finished.
    pub count: u32,
}

impl Crashes {
    pub fn with(self, PickUp { steps, crashed }: PickUp) -> Self {
        let earlier = if steps == self.steps { self.count } else { 0 };
        Self { steps, count: earlier.saturating_add(crashed.into()) }
    }
}

impl Projection for Crashes {
    fn apply(&mut self, event: &SessionEvent) {
        match event.event {
            Event::PickUp(pick_up) => *self = self.with(pick_up),
            Event::EndSeed(_) => *self = Self::default(),
            _ => {}
        }
    }
}
