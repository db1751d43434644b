//! The size of the context and the cost, step by step.

use dsh_events::{Event, Seq, SessionEvent};
use dsh_projections::{PrefixWatch, Projection, UsageTotals};
use schemars::JsonSchema;
use serde::Serialize;

/// One answer of the model, or a run of them under the last one's numbers.
#[derive(Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ChartPoint {
    seq: Seq,
    turn: u32,
    step: u32,
    /// How many it stands for.
    steps: usize,
    /// The largest prompt among them, and how much of it came from the cache.
    context_tokens: u64,
    cached_tokens: u64,
    /// In US dollars, if it is known.
    cost: Option<f64>,
    /// So far, with summaries and failed attempts, and without subagents.
    total_cost: f64,
    /// Why the request did not extend the one before.
    cache_break: Option<String>,
    /// Whether the history was compacted just before.
    compacted: bool,
}

#[derive(Default)]
pub struct Chart {
    points: Vec<ChartPoint>,
    usage: UsageTotals,
    prefix: PrefixWatch,
    cache_break: Option<String>,
    compacted: bool,
}

impl Projection for Chart {
    fn apply(&mut self, whole @ SessionEvent { seq, event, .. }: &SessionEvent) {
        self.prefix.apply(whole);
        // The steps that a fork copied are on its chart, so their cost is too.
        if !matches!(event, Event::EndSeed(_)) {
            self.usage.apply(whole);
        }
        match event {
            Event::CompactionEnd(_) => self.compacted = true,
            Event::LlmRequest(_) if self.cache_break.is_none() => {
                self.cache_break = self.prefix.broken.as_ref().map(ToString::to_string);
            }
            Event::AssistantMessage(answer) => {
                let usage = answer.usage.unwrap_or_default();
                self.points.push(ChartPoint {
                    seq: *seq,
                    turn: answer.turn,
                    step: answer.step,
                    steps: 1,
                    context_tokens: usage.prompt_tokens(),
                    cached_tokens: usage.cache_read_tokens,
                    cost: self.usage.step.usage.cost,
                    total_cost: self.usage.session.usage.cost.unwrap_or_default(),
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
        steps: earlier.steps + later.steps,
        context_tokens,
        cached_tokens,
        cost: earlier.cost.into_iter().chain(later.cost).reduce(|a, b| a + b),
        cache_break: earlier.cache_break.or(later.cache_break),
        compacted: earlier.compacted || later.compacted,
        ..later
    }
}
