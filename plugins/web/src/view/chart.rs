//! The size of the context and the cost, step by step.

use dsh_events::{Event, Seq, SessionEvent};
use dsh_projections::{PrefixWatch, Projection, UsageTotals};
use serde::Serialize;
use ts_rs::TS;

/// One answer of the model, or a run of them under the last one's numbers.
#[derive(Clone, Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct ChartPoint {
    seq: Seq,
    /// The event that began the first of its steps.
    from: Seq,
    turn: u32,
    step: u32,
    /// How many steps it stands for.
    steps: usize,
    /// The largest prompt among them, and how much of it came from the cache.
    context_tokens: u64,
    cached_tokens: u64,
    /// The cost in US dollars, if it is known.
    cost: Option<f64>,
    /// How many of their requests have no known price.
    unpriced: u64,
    /// A fork copied it, so it is no part of what the fork has cost.
    inherited: bool,
    /// Why the request did not extend the one before.
    cache_break: Option<String>,
    /// Whether the history was compacted just before.
    compacted: bool,
}

#[derive(Default)]
pub struct Chart {
    points: Vec<ChartPoint>,
    usage: UsageTotals,
    step_start: Seq,
    prefix: PrefixWatch,
    cache_break: Option<String>,
    compacted: bool,
}

impl Projection for Chart {
    fn apply(&mut self, whole @ SessionEvent { seq, event, .. }: &SessionEvent) {
        self.prefix.apply(whole);
        self.usage.apply(whole);
        match event {
            Event::EndSeed(_) => self.points.iter_mut().for_each(|point| point.inherited = true),
            Event::StepStart(_) => self.step_start = *seq,
            Event::CompactionEnd(_) => self.compacted = true,
            Event::LlmRequest(_) if self.cache_break.is_none() => {
                self.cache_break = self.prefix.broken.as_ref().map(ToString::to_string);
            }
            Event::AssistantMessage(answer) => {
                let usage = answer.usage.unwrap_or_default();
                self.points.push(ChartPoint {
                    seq: *seq,
                    from: self.step_start,
                    turn: answer.turn,
                    step: answer.step,
                    steps: 1,
                    context_tokens: usage.prompt_tokens(),
                    cached_tokens: usage.cache_read_tokens,
                    cost: self.usage.step.usage.cost,
                    unpriced: self.usage.step.unpriced,
                    inherited: false,
                    cache_break: self.cache_break.take(),
                    compacted: std::mem::take(&mut self.compacted),
                });
            }
            _ => {}
        }
    }
}

impl Chart {
    pub fn points(&self, most: usize) -> Vec<ChartPoint> {
        let runs = self.points.chunks(self.points.len().div_ceil(most).max(1));
        runs.filter_map(|run| run.iter().cloned().reduce(merge)).collect()
    }
}

fn merge(earlier: ChartPoint, later: ChartPoint) -> ChartPoint {
    let (context_tokens, cached_tokens) = (earlier.context_tokens, earlier.cached_tokens)
        .max((later.context_tokens, later.cached_tokens));
    ChartPoint {
        from: earlier.from,
        steps: earlier.steps + later.steps,
        unpriced: earlier.unpriced + later.unpriced,
        context_tokens,
        cached_tokens,
        cost: earlier.cost.into_iter().chain(later.cost).reduce(|a, b| a + b),
        cache_break: earlier.cache_break.or(later.cache_break),
        compacted: earlier.compacted || later.compacted,
        ..later
    }
}
