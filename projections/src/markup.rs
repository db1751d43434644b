//! Recognises a tool call that a model wrote into its text, where no server turned it into a call.

use dsh_events::{Failure, FailureCode, ToolSpec};
use serde_json::Value;

use crate::own_tool_name;

/// How a call starts in the chat templates of the common model families.
const OPENINGS: [&str; 16] = [
    "<｜DSML｜",
    "<|DSML|",
    "<｜tool▁call",
    "<tool_call",
    "<tool_use>",
    "<function_call",
    "<function=",
    "<invoke name=",
    "<minimax:tool_call>",
    "<seed:tool_call>",
    "<start_function_call>",
    "<|tool_call",
    "<|python_tag|>",
    "<|channel|>commentary to=",
    "<|start|>assistant",
    "[TOOL_CALLS]",
];

/// The failure of an attempt whose answer was such a text.
pub fn call_written_as_text() -> Failure {
    let why = "the model wrote a tool call as text, which its server did not take for a call";
    Failure::new(FailureCode::EmptyResponse, why)
}

/// Markup that is quoted as code, or named in a sentence, is ordinary text.
pub fn is_call_written_as_text(text: &str, tools: &[ToolSpec]) -> bool {
    let ends_as_markup = text.trim_end().ends_with(['>', '}', ']']);
    let mut is_fenced = false;
    let has_markup = text.lines().map(str::trim_start).any(|line| {
        is_fenced ^= line.starts_with("```") || line.starts_with("~~~");
        let opens = |opening: &&str| {
            let unquoted = || line.split('`').step_by(2).any(|prose| prose.contains(opening));
            line.starts_with(opening) || (ends_as_markup && unquoted())
        };
        !is_fenced && OPENINGS.iter().any(opens)
    });
    has_markup || is_bare_call(text, tools)
}

/// Whether the whole text is the JSON of calls to these tools.
fn is_bare_call(text: &str, tools: &[ToolSpec]) -> bool {
    let json = text.trim().trim_matches('`').trim_start_matches("json");
    let is_call = |call: &Value| {
        let call = call.get("function").unwrap_or(call);
        let name = call["name"].as_str().unwrap_or_default();
        ["arguments", "parameters", "input"].iter().any(|field| call.get(field).is_some())
            && tools.iter().any(|tool| tool.name == name || tool.name == own_tool_name(name))
    };
    match serde_json::Deserializer::from_str(json).into_iter().collect::<Result<Vec<Value>, _>>() {
        Ok(values) => values.first().is_some_and(|first| is_call(first.get(0).unwrap_or(first))),
        Err(_) => false,
    }
}
