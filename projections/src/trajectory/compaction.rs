//! The rows of a compaction.

use dsh_events::{CompactionEnd, Event, Prune, Trigger};

use super::{Tone, Trajectory, bytes, tokens_and_cost};

impl Trajectory {
    /// Returns whether the event is one of a compaction.
    pub(super) fn compaction(&mut self, event: &Event) -> bool {
        match event {
            Event::CompactionStart(start) => {
                let why = match start.trigger {
                    Trigger::Threshold => "as the window is nearly full",
                    Trigger::Overflow => "as the request was too long",
                    Trigger::User => "as the user asked",
                    Trigger::Model => "as the model asked",
                };
                self.row(Tone::Call, "compacting", why).body = start.focus.clone();
            }
            Event::Prune(Prune { through, keep_bytes }) => {
                let detail = format!("results up to event {through}, to {}", bytes(*keep_bytes));
                self.row(Tone::Output, "pruned", detail);
            }
            Event::Rewrite(rewrite) => {
                self.row(Tone::Output, "pruned", format!("event {}", rewrite.event));
            }
            Event::SummaryRequest(asked) => {
                let detail = format!("of events up to {}", asked.through);
                self.row(Tone::Quiet, "asking for a summary", detail).body =
                    asked.instructions.clone();
            }
            Event::SummaryFailure(failed) => {
                self.row(Tone::Warning, "no summary", &failed.failure.message);
            }
            Event::Summary(summary) => {
                let mut facts = vec![format!("of events up to {}", summary.through)];
                facts.push(format!("{} kept verbatim", summary.kept.len()));
                facts.extend(summary.usage.map(|usage| tokens_and_cost(&usage.into())));
                facts.extend((!summary.by_model).then(|| "made without the model".into()));
                self.row(Tone::Output, "summary", facts.join(" · ")).body = summary.message.text();
            }
            Event::CompactionEnd(CompactionEnd { tokens_before, tokens_after }) => {
                let detail = format!("from about {tokens_before} tokens to {tokens_after}");
                self.row(Tone::Output, "compacted", detail);
            }
            _ => return false,
        }
        true
    }
}
