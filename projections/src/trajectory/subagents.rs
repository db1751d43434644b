//! The rows of a subagent's life.

use dsh_events::{Event, SubagentStatus};

use super::{Tone, Trajectory, tokens_and_cost};

impl Trajectory {
    /// Adds the event's rows, and returns whether it is about a subagent.
    pub(super) fn subagent_rows(&mut self, event: &Event) -> bool {
        match event {
            Event::Branch(_) => {}
            Event::SubagentDescriptor(made) if made.depth == 0 => {
                let of = made.originals.first().map(|it| format!("a copy of {}", it.display()));
                self.row(Tone::Turn, "workspace", of.unwrap_or("no longer a copy".into()));
            }
            Event::SubagentDescriptor(made) => {
                self.depth = 0;
                let detail = format!("at depth {}: {}", made.depth, made.label);
                self.row(Tone::Turn, "subagent", detail);
            }
            Event::SubagentStarted(started) => {
                self.row(
                    Tone::Call,
                    format!("subagent {} started", started.member),
                    &started.label,
                );
            }
            Event::SubagentResumed(resumed) => {
                self.row(Tone::Call, format!("subagent {} goes on", resumed.member), "");
            }
            Event::SubagentSettled(settled) => {
                let failed = settled.status == SubagentStatus::Failed;
                let tone = if failed { Tone::Failure } else { Tone::Output };
                let label = format!("subagent {} {}", settled.member, settled.status);
                self.row(tone, label, tokens_and_cost(&settled.into()));
            }
            _ => return false,
        }
        true
    }
}
