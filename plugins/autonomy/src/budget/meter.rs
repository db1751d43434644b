//! Watches one request, and charges the tree for whatever of it the root's own events will not show.

use std::sync::Arc;

use dsh_actors::{
    now,
    seams::{ChunkStream, LlmCall},
};
use dsh_events::{Charge, Chunk, Limits, Price, Usage};
use dsh_projections::{Amount, estimate_tokens};
use futures_util::StreamExt;

use super::ledger::Ledger;

/// The output limit, in tokens, that is assumed of a model whose own is not known.
const LONGEST_ANSWER: u64 = 32_000;

pub struct Meter {
    ledger: Arc<Ledger>,
    by_root: bool,
    price: Option<Price>,
    /// An estimate of the prompt's size.
    input_tokens: u64,
    most_output_tokens: u64,
    output_bytes: usize,
    reported: Option<Usage>,
    finished: bool,
}

impl Meter {
    pub fn new(call: &LlmCall, ledger: &Arc<Ledger>) -> Self {
        let config = &call.request.preamble.header().config;
        Self {
            ledger: ledger.clone(),
            by_root: call.session == *ledger.root.id(),
            price: config.price.clone(),
            input_tokens: if ledger.limits() == Limits::default() {
                0
            } else {
                call.request.tokens()
            },
            most_output_tokens: config.max_tokens.unwrap_or(LONGEST_ANSWER),
            output_bytes: 0,
            reported: None,
            finished: false,
        }
    }

    /// Nothing is sent until there is room in the budget.
    pub fn around(self, mut chunks: ChunkStream) -> ChunkStream {
        async_stream::try_stream! {
            let worst = Amount { steps: 1, ..self.estimate(self.most_output_tokens).into() };
            let _room = self.ledger.clone().reserve(worst).await?;
            // The meter is declared later, so it is dropped and charged before the room is given up.
            let mut meter = self;
            while let Some(batch) = chunks.next().await {
                let batch = batch?;
                batch.iter().for_each(|chunk| meter.count(chunk));
                yield batch;
            }
        }
        .boxed()
    }

    fn count(&mut self, chunk: &Chunk) {
        match chunk {
            Chunk::TextDelta { text, .. }
            | Chunk::ReasoningDelta { text, .. }
            | Chunk::ToolCallDelta { arguments_delta: text, .. } => self.output_bytes += text.len(),
            Chunk::Usage { usage } => self.reported = Some(**usage),
            Chunk::Finish { .. } => self.finished = true,
        }
    }

    fn estimate(&self, output_tokens: u64) -> Usage {
        let usage = Usage { input_tokens: self.input_tokens, output_tokens, ..Usage::default() };
        Usage { cost: self.price.as_ref().map(|price| price.cost(&usage, now())), ..usage }
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        let Limits { max_tokens, max_cost, .. } = self.ledger.limits();
        let usage = match self.reported {
            Some(reported) => (!self.by_root).then_some(reported),
            // A server that reports nothing must not slip past a limit.
            None if self.output_bytes > 0 && (max_tokens.is_some() || max_cost.is_some()) => {
                Some(self.estimate(estimate_tokens(self.output_bytes, 0)))
            }
            None => None,
        };
        let charge = Charge { steps: (self.finished && !self.by_root).into(), usage, time_ms: 0 };
        // If the journal has failed, the run is stopping anyway.
        if charge != Charge::default() {
            self.ledger.charge(charge).ok();
        }
        self.ledger.charge_time().ok();
    }
}
