//! Tokens spent so far.

use dsh_events::{AssistantMessage, Event, SessionEvent, Usage};
use serde::{Deserialize, Serialize};

use crate::Projection;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct UsageTotals {
    pub turn: Usage,
    pub session: Usage,
}

impl Projection for UsageTotals {
    fn apply(&mut self, event: &SessionEvent) {
        match &event.event {
            Event::TurnStart(_) => self.turn = Usage::default(),
            Event::AssistantMessage(AssistantMessage { usage: Some(usage), .. }) => {
                add(&mut self.turn, usage);
                add(&mut self.session, usage);
            }
            _ => {}
        }
    }
}

fn add(total: &mut Usage, more: &Usage) {
    for (total, more) in [
        (&mut total.input_tokens, more.input_tokens),
        (&mut total.output_tokens, more.output_tokens),
        (&mut total.cache_read_tokens, more.cache_read_tokens),
        (&mut total.cache_write_tokens, more.cache_write_tokens),
        (&mut total.reasoning_tokens, more.reasoning_tokens),
    ] {
        *total = total.saturating_add(more);
    }
}
