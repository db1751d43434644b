//! The time that a session has spent inside turns, without the stretches in which nothing ran it.

use dsh_events::{Event, Millis, SessionEvent, ToolCode};
use serde::{Deserialize, Serialize};

use crate::Projection;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct WorkingTime {
    /// The time of the latest turn, if its start was seen.
    pub turn: Option<Millis>,
    /// The time of all turns, with those that a fork copied.
    pub total: Millis,
    /// The part of the total that a fork copied.
    pub inherited: Millis,
    /// The time of the latest event, while a turn is open.
    latest: Option<Millis>,
    /// A fork of an open turn lies still until someone goes on with it.
    is_still: bool,
    awaits_answer: bool,
}

impl Projection for WorkingTime {
    fn apply(&mut self, SessionEvent { time, event, .. }: &SessionEvent) {
        let follows_pause = match event {
            // Some readers leave chunks out, and all readers must come to the same figure.
            Event::AssistantChunks(_) => return,
            Event::Branch(_) => return *self = Self::default(),
            Event::EndSeed(_) => {
                (self.inherited, self.is_still) = (self.total, true);
                true
            }
            Event::PickUp(_) | Event::Overtaken(_) | Event::AttemptsStart(_) => true,
            // Only after a crash is a request made again with no word on the one before.
            Event::LlmRequest(_) => self.awaits_answer,
            Event::ToolResult(result) => result.failed_with(ToolCode::TOOL_OUTCOME_UNKNOWN),
            _ => false,
        };
        if let Some(latest) = self.latest.as_mut().map(|latest| std::mem::replace(latest, *time))
            && !follows_pause
            && !self.is_still
        {
            let passed = time.saturating_sub(latest).max(0);
            self.total = self.total.saturating_add(passed);
            self.turn = self.turn.map(|turn| turn.saturating_add(passed));
        }
        match event {
            Event::TurnStart(_) => {
                (self.turn, self.latest, self.is_still) = (Some(0), Some(*time), false)
            }
            Event::TurnEnd(_) => self.latest = None,
            Event::LlmRequest(_) => (self.awaits_answer, self.is_still) = (true, false),
            Event::ToolStart(_) => self.is_still = false,
            Event::AssistantMessage(_) | Event::LlmRetry(_) | Event::StepEnd(_) => {
                self.awaits_answer = false
            }
            _ => {}
        }
    }
}
