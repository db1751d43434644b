//! The steps of a stored run, as places to fork it.

use anyhow::Result;
use dsh_events::{Event, Seq, SessionEvent};
use dsh_projections::{Projection, Spend, UsageTotals};
use dsh_store::Reader;

/// A step that got its answer and ended.
#[derive(Clone, Copy)]
pub struct RunStep {
    /// A fork here asks the model for this step again.
    pub start: Seq,
    pub answer: Seq,
    pub end: Seq,
    /// This includes the subagents that settled in the step.
    pub spend: Spend,
    pub has_calls: bool,
}

pub fn steps_from(reader: &Reader, from: Seq) -> Result<Vec<RunStep>> {
    let (mut steps, mut usage, mut open) = (Vec::new(), UsageTotals::default(), None);
    let mut start = from;
    dsh_journal::scan(reader, from..Seq::MAX, |whole, _| {
        let SessionEvent { seq, event, .. } = &whole;
        usage.apply(&whole);
        match event {
            Event::StepStart(_) => (start, usage) = (*seq, UsageTotals::default()),
            Event::AssistantMessage(it) => open = Some((*seq, it.message.calls().next().is_some())),
            Event::StepEnd(_) => steps.extend(open.take().map(|(answer, has_calls)| RunStep {
                start,
                answer,
                end: *seq,
                spend: usage.tree(),
                has_calls,
            })),
            _ => {}
        }
        Ok(())
    })?;
    Ok(steps)
}
