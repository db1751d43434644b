//! What servers refuse on Chat Completions.

use std::collections::HashSet;

use serde_json::Value;

use super::super::Dialect;
use super::super::request::list;
use super::{Verdict, image_url, is_plain, only_fields, seal, string};

const FIELDS: &str = "model messages stream tools tool_choice temperature stop";

/// The further fields that a server knows: of the body, and of an assistant message.
fn own_fields(dialect: Dialect) -> (&'static str, &'static str) {
    match dialect {
        Dialect::OpenAi | Dialect::Azure => {
            ("max_completion_tokens stream_options reasoning_effort store prompt_cache_key", "")
        }
        Dialect::DeepSeek => {
            ("max_tokens stream_options thinking reasoning_effort", "reasoning_content")
        }
        Dialect::Zai => {
            ("max_tokens stream_options thinking tool_stream reasoning_effort", "reasoning_content")
        }
        Dialect::OpenRouter => {
            ("max_tokens stream_options reasoning cache_control", "reasoning_details")
        }
        Dialect::Groq => ("max_completion_tokens stream_options reasoning_effort", "reasoning"),
        Dialect::Mistral => ("max_tokens reasoning_effort", ""),
        Dialect::Ollama => ("max_tokens stream_options reasoning_effort", "reasoning"),
        Dialect::LlamaCpp => {
            ("max_tokens stream_options chat_template_kwargs", "reasoning_content")
        }
        Dialect::Vllm => ("max_tokens stream_options chat_template_kwargs", "reasoning"),
        _ => ("max_tokens stream_options reasoning_effort", ""),
    }
}

pub fn check(body: &Value, dialect: Dialect) -> Verdict {
    only_fields(body, &format!("{FIELDS} {}", own_fields(dialect).0))?;
    for tool in list(&body["tools"]) {
        only_fields(tool, "type function")?;
        only_fields(&tool["function"], "name description parameters")?;
    }
    let reasons_with_tools = body.get("tools").is_some() && body["reasoning_effort"] != "none";
    require!(
        !(dialect.serves_gpt() && reasons_with_tools),
        "Function tools with reasoning_effort are not supported in /v1/chat/completions"
    );
    let (mut ids, mut owed, mut previous) = (HashSet::new(), Vec::new(), "");
    for (at, message) in list(&body["messages"]).iter().enumerate() {
        let role = string(&message["role"]);
        require!(
            role == "tool" || owed.is_empty(),
            "insufficient tool messages following tool_calls: {owed:?}"
        );
        match role {
            "system" | "developer" => {
                require!(role == "system" || dialect.serves_gpt(), "unknown role {role}");
                require!(at == 0, "System message must be at the beginning.");
                only_fields(message, "role content")?;
            }
            "user" => {
                let misplaced = dialect == Dialect::Mistral && previous == "tool";
                require!(!misplaced, "Unexpected role 'user' after role 'tool'");
                user(message)?;
            }
            "assistant" => {
                assistant(body, message, dialect)?;
                for call in list(&message["tool_calls"]) {
                    let id = string(&call["id"]);
                    require!(ids.insert(id), "messages[{at}]: duplicate tool call id {id}");
                    owed.push(id);
                }
            }
            "tool" => {
                let id = string(&message["tool_call_id"]);
                require!(owed.contains(&id), "messages[{at}]: no open tool call has the id {id}");
                require!(
                    message["content"].is_string(),
                    "messages[{at}]: content must be a string"
                );
                only_fields(message, "role tool_call_id content")?;
                owed.retain(|open| *open != id);
            }
            other => return Err(format!("messages[{at}]: unknown role {other:?}").into()),
        }
        previous = role;
    }
    require!(owed.is_empty(), "insufficient tool messages following tool_calls: {owed:?}");
    require!(previous != "assistant", "the last message must not be the assistant's");
    Ok(())
}

fn user(message: &Value) -> Verdict {
    let content = &message["content"];
    require!(!string(content).is_empty() || !list(content).is_empty(), "empty user message");
    for part in list(content).iter().filter(|part| part["type"] != "text") {
        image_url(&part["image_url"]["url"])?;
    }
    only_fields(message, "role content")
}

fn assistant(body: &Value, message: &Value, dialect: Dialect) -> Verdict {
    only_fields(message, &format!("role content tool_calls {}", own_fields(dialect).1))?;
    let calls = list(&message["tool_calls"]);
    require!(message.get("tool_calls").is_none() || !calls.is_empty(), "`tool_calls` is empty");
    let silent = message.get("content").is_none_or(|content| content == "");
    require!(!silent || !calls.is_empty(), "content or tool_calls must be set");
    let thinks = body.get("tools").is_some() && body["thinking"]["type"] != "disabled";
    require!(
        !(dialect == Dialect::DeepSeek && thinks) || message["reasoning_content"].is_string(),
        "The `reasoning_content` in the thinking mode must be passed back to the API."
    );
    for detail in list(&message["reasoning_details"]) {
        let signed = detail["signature"] == seal(string(&detail["text"]));
        require!(signed, "Invalid `signature` in `thinking` block");
    }
    calls.iter().enumerate().try_for_each(|(index, made)| call(made, index == 0, dialect))
}

fn call(call: &Value, first: bool, dialect: Dialect) -> Verdict {
    let (id, function) = (string(&call["id"]), &call["function"]);
    require!((1..=40).contains(&id.len()), "a tool call id must have 1 to 40 characters: {id:?}");
    require!(
        dialect != Dialect::Mistral || (id.len() == 9 && id.chars().all(char::is_alphanumeric)),
        "Tool call id was {id} but must be a-z, A-Z, 0-9, with a length of 9."
    );
    require!(is_plain(string(&function["name"]), 64), "invalid name {}", function["name"]);
    let arguments = serde_json::from_str::<Value>(string(&function["arguments"]));
    require!(arguments.is_ok_and(|parsed| parsed.is_object()), "invalid tool call arguments");
    if !matches!(dialect, Dialect::Gemini | Dialect::Vertex) {
        return only_fields(call, "id type function");
    }
    let given = string(&call["extra_content"]["google"]["thought_signature"]);
    let valid =
        given == seal(string(&function["name"])) || given == "skip_thought_signature_validator";
    require!(valid || !first, "Function call is missing a thought_signature");
    only_fields(call, "id type function extra_content")
}
