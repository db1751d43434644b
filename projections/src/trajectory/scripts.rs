//! The rows of a script: its phases and logs, and a person's workflow.

use dsh_events::{Event, NoteKind};

use super::{Tone, Trajectory};

impl Trajectory {
    /// Adds the event's rows, and returns whether it is about a script.
    pub(super) fn script_rows(&mut self, event: &Event) -> bool {
        match event {
            Event::InnerCall(inner) => self.expect_inner_call(&inner.call),
            Event::ScriptNote(note) => match note.kind {
                NoteKind::Phase => self.text(Tone::Call, "phase", &note.text),
                NoteKind::Log => self.text(Tone::Remark, "log", &note.text),
            },
            Event::ScriptRequest(request) => {
                let label = format!("{} asks {}", request.plugin, request.model);
                self.text(Tone::Call, &label, &request.prompt)
            }
            Event::ScriptAnswer(answer) => {
                self.text(Tone::Quiet, format!("answer to {}", answer.plugin), &answer.text())
            }
            Event::WorkflowStart(start) => {
                let args = Some(&start.args).filter(|args| !args.is_null());
                let args = args.map(ToString::to_string).unwrap_or_default();
                self.row(Tone::Turn, format!("workflow {}", start.name), args);
                self.depth = 1;
                self.row(Tone::Quiet, "script", super::bytes(start.source.len())).body =
                    start.source.clone();
            }
            Event::WorkflowEnd(end) => {
                self.depth = 0;
                let (tone, label) = match end.failed {
                    true => (Tone::Failure, "workflow failed"),
                    false => (Tone::Answer, "workflow completed"),
                };
                self.row(tone, label, "").body = end.text.clone();
            }
            // The subagent's own row and the declarations in the context say as much.
            Event::ScriptReply(_) | Event::ScriptTools(_) => {}
            _ => return false,
        }
        true
    }
}
