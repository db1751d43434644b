//! Tokens and money spent so far.

use std::{iter::Sum, ops::AddAssign};

use dsh_events::{Chunk, Event, SessionEvent, StreamItem, Usage};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Projection;

/// The latest step, the latest turn and the whole session. A tree's spend is the sum of its sessions'.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct UsageTotals {
    pub step: Spend,
    pub turn: Spend,
    /// A fork starts from nothing: what it copied was its parent's spend.
    pub session: Spend,
    /// What the open attempt has reported. It is billed even if the attempt comes to nothing.
    attempt: Option<Usage>,
}

/// The usage of some requests, added up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spend {
    /// Its cost is that of the requests whose cost is known, if there are any.
    pub usage: Usage,
    /// How many requests had no known price, or reported no usage.
    pub unpriced: u64,
}

impl UsageTotals {
    /// Counts one request. `None` is a request that reported nothing.
    pub fn count(&mut self, usage: Option<Usage>) {
        for total in [&mut self.step, &mut self.turn, &mut self.session] {
            *total += Spend::from(usage.unwrap_or_default());
        }
    }
}

impl Projection for UsageTotals {
    fn apply(&mut self, event: &SessionEvent) {
        match &event.event {
            Event::EndSeed(_) => *self = Self::default(),
            Event::TurnStart(_) => self.turn = Spend::default(),
            Event::StepStart(_) => self.step = Spend::default(),
            Event::AssistantChunks(chunks) => {
                let reported = chunks.stream.iter().rev().find_map(|item| match item {
                    StreamItem::Chunk { chunk: Chunk::Usage { usage }, .. } => Some(**usage),
                    _ => None,
                });
                self.attempt = reported.or(self.attempt);
            }
            Event::AssistantMessage(answer) => {
                self.attempt = None;
                self.count(answer.usage);
            }
            Event::Summary(summary) if summary.by_model => self.count(summary.usage),
            Event::SummaryFailure(failed) if failed.usage.is_some() => self.count(failed.usage),
            Event::LlmRequest(_) | Event::LlmRetry(_) | Event::StepEnd(_) => {
                if let abandoned @ Some(_) = self.attempt.take() {
                    self.count(abandoned);
                }
            }
            _ => {}
        }
    }
}

impl From<Usage> for Spend {
    fn from(usage: Usage) -> Self {
        Self { usage, unpriced: usage.cost.is_none().into() }
    }
}

impl AddAssign for Spend {
    fn add_assign(&mut self, Self { usage: more, unpriced }: Self) {
        let total = &mut self.usage;
        for (total, more) in [
            (&mut total.input_tokens, more.input_tokens),
            (&mut total.output_tokens, more.output_tokens),
            (&mut total.cache_read_tokens, more.cache_read_tokens),
            (&mut total.cache_write_tokens, more.cache_write_tokens),
            (&mut total.reasoning_tokens, more.reasoning_tokens),
            (&mut self.unpriced, unpriced),
        ] {
            *total = total.saturating_add(more);
        }
        // JSON has no infinity, so a checkpoint would lose it.
        let add = |a: f64, b: f64| (a + b).clamp(f64::MIN, f64::MAX);
        total.cost = total.cost.into_iter().chain(more.cost).reduce(add);
    }
}

impl Sum for Spend {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut total = Self::default();
        parts.for_each(|part| total += part);
        total
    }
}
