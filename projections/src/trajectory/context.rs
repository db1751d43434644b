//! The rows of context files, slash commands, plans and the todo list.

use dsh_events::{CommandEnd, Event, Todo};

use super::{Tone, Trajectory};

impl Trajectory {
    /// Adds the event's rows, and returns whether it is of a kind that this module knows.
    pub(super) fn context_rows(&mut self, event: &Event) -> bool {
        match event {
            Event::ContextFiles(change) => {
                for file in &change.files {
                    let tone = if file.reason.is_some() { Tone::Output } else { Tone::Quiet };
                    self.row(tone, change.kind.name(), file.to_string());
                }
            }
            Event::CommandRun(run) => {
                self.text(Tone::User, "command", &format!("/{} {}", run.name, run.args))
            }
            Event::CommandDone(done) => match done.kind {
                CommandEnd::Success => self.text(Tone::Output, "command done", &done.text),
                CommandEnd::Error => self.text(Tone::Output, "command failed", &done.text),
            },
            Event::PlanMode(plan) => {
                self.row(Tone::Output, "plan mode", if plan.active { "on" } else { "off" });
            }
            Event::PlanDeferred(deferred) => self.text(Tone::Answer, "plan", &deferred.plan),
            Event::TodoWrite(list) => {
                let lines: Vec<_> = list.todos.iter().map(Todo::to_string).collect();
                self.row(Tone::Remark, "todo list", "").body = lines.join("\n");
            }
            _ => return false,
        }
        true
    }
}
