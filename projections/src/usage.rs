//! Tokens and money spent so far: whose they are, and how much of the cost is unknown.

use std::{collections::BTreeMap, iter::Sum, ops::AddAssign};

use dsh_events::{Chunk, Event, Member, SessionEvent, StreamItem, SubagentSettled, Usage};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::Projection;

/// The session's own requests in the latest step, in the latest turn and in all, and those of others.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct UsageTotals {
    pub step: Spend,
    pub turn: Spend,
    /// A fork starts from nothing: what it copied was its parent's spend.
    pub session: Spend,
    /// What its subagents and its tries spent, as far as they have settled. A fork starts from
    /// nothing here too.
    pub subagents: Spend,
    /// What a fork copied, with the subagents that had settled by then.
    pub inherited: Spend,
    /// All that each child has used, as it last said.
    reported: BTreeMap<Member, Spend>,
    /// What the open attempt has reported. It is billed even if the attempt comes to nothing.
    attempt: Option<Usage>,
}

/// The usage of some requests, added up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Spend {
    /// Its cost is that of the requests whose cost is known, if there are any.
    pub usage: Usage,
    /// How many requests had no known price, or reported no usage.
    pub unpriced: u64,
}

impl UsageTotals {
    /// What this run has cost: the session's and its subagents', without what a fork copied.
    pub fn tree(&self) -> Spend {
        [self.session, self.subagents].into_iter().sum()
    }

    pub fn reported_by(&self, child: Member) -> Spend {
        self.reported.get(&child).copied().unwrap_or_default()
    }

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
            Event::Branch(_) => *self = Self::default(),
            Event::EndSeed(_) => {
                let inherited = [self.inherited, self.tree()].into_iter().sum();
                let reported = std::mem::take(&mut self.reported);
                *self = Self { inherited, reported, ..Self::default() };
            }
            // A child that has reported nothing is not one whose price is unknown.
            Event::SubagentSettled(end) if end.usage != Usage::default() || end.unpriced > 0 => {
                let now = Spend::from(end);
                let before = self.reported.insert(end.member, now).unwrap_or_default();
                self.subagents += now.beyond(before);
            }
            Event::TryEnded(end) => {
                let spend = Spend { usage: end.usage, unpriced: end.unpriced };
                self.subagents += spend;
                self.turn += spend;
            }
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
            Event::ScriptAnswer(answer) if answer.is_by_model() => self.count(answer.usage),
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

impl From<&SubagentSettled> for Spend {
    fn from(SubagentSettled { usage, unpriced, .. }: &SubagentSettled) -> Self {
        Self { usage: *usage, unpriced: Self::from(*usage).unpriced.max(*unpriced) }
    }
}

impl Spend {
    /// In US dollars, unless any part of it is unknown.
    pub fn cost(&self) -> Option<f64> {
        (self.unpriced == 0).then(|| self.usage.cost.unwrap_or_default())
    }

    /// What has been added since it was `earlier`.
    pub(crate) fn beyond(self, earlier: Self) -> Self {
        let more = |of: fn(&Usage) -> u64| of(&self.usage).saturating_sub(of(&earlier.usage));
        let paid = earlier.usage.cost.unwrap_or_default();
        let usage = Usage {
            input_tokens: more(|it| it.input_tokens),
            output_tokens: more(|it| it.output_tokens),
            cache_read_tokens: more(|it| it.cache_read_tokens),
            cache_write_tokens: more(|it| it.cache_write_tokens),
            reasoning_tokens: more(|it| it.reasoning_tokens),
            cost: self.usage.cost.map(|cost| (cost - paid).max(0.0)),
        };
        Self { usage, unpriced: self.unpriced.saturating_sub(earlier.unpriced) }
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
