//! The rows of a tool call and its result.

use dsh_events::{Millis, ToolCall, ToolResult, ToolStart};
use serde_json::Value;

use super::{Tone, Trajectory, describe, duration};

/// Arguments that say what a call is about, best first.
const SUBJECTS: &[&str] = &[
    "command",
    "code",
    "script",
    "pattern",
    "file_path",
    "path",
    "url",
    "query",
    "name",
    "description",
];

/// What a call with these arguments is about.
pub fn call_subject(arguments: &Value) -> Option<&str> {
    SUBJECTS.iter().find_map(|key| arguments[key].as_str()).filter(|text| !text.trim().is_empty())
}

pub(super) struct SeenCall {
    name: String,
    arguments: String,
    started: Option<Millis>,
}

impl Trajectory {
    pub(super) fn expect_call(&mut self, call: &ToolCall) {
        self.calls.insert(
            call.id.clone(),
            SeenCall { name: call.name.clone(), arguments: call.arguments.clone(), started: None },
        );
    }

    /// Its rows are marked as a script's.
    pub(super) fn expect_inner_call(&mut self, call: &ToolCall) {
        self.expect_call(&ToolCall { name: format!("↳ {}", call.name), ..call.clone() });
    }

    pub(super) fn start_call(&mut self, start: &ToolStart, time: Millis) {
        let call = SeenCall {
            name: self.calls.get(&start.call_id).map_or(&start.name, |seen| &seen.name).clone(),
            arguments: start.arguments.clone(),
            started: Some(time),
        };
        self.call_row(&call);
        self.calls.insert(start.call_id.clone(), call);
    }

    fn call_row(&mut self, call: &SeenCall) {
        let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
        let subject = call_subject(&arguments);
        self.text(
            Tone::Call,
            &call.name,
            subject.unwrap_or(if call.arguments.trim().is_empty() {
                "{}"
            } else {
                &call.arguments
            }),
        );
    }

    pub(super) fn finish_call(&mut self, result: &ToolResult, time: Millis) {
        let call = result.message.tool_call_id.as_ref().and_then(|id| self.calls.remove(id));
        if let Some(refused) = call.as_ref().filter(|call| call.started.is_none()) {
            self.call_row(refused);
        }
        let mut facts: Vec<String> =
            result.error.iter().map(|error| error.code.to_string()).collect();
        facts.extend(
            result.meta.exit_code.filter(|code| *code != 0).map(|code| format!("exit {code}")),
        );
        facts.extend(
            call.as_ref().and_then(|call| call.started).map(|started| duration(time - started)),
        );
        let name = call.as_ref().map_or("tool", |call| &call.name);
        let (tone, how, body) = match &result.meta.diff {
            _ if result.message.is_error => {
                (Tone::Failure, "failed", describe(&result.message.content))
            }
            Some(diff) => (Tone::Diff, "done", diff.clone()),
            None => (Tone::Output, "done", describe(&result.message.content)),
        };
        self.row(tone, format!("{name} {how}"), facts.join(" · ")).body = body;
    }
}
