//! What servers refuse on the Responses protocol, used without server-side state.

use std::collections::HashSet;

use serde_json::Value;

use super::super::request::list;
use super::{Verdict, image_url, only_fields, seal, string};

const FIELDS: &str = "model input stream instructions tools tool_choice reasoning store include \
                      max_output_tokens prompt_cache_key temperature";

pub fn check(body: &Value) -> Verdict {
    only_fields(body, FIELDS)?;
    require!(body["store"] == false, "the conversation would be stored on the server");
    require!(body["max_output_tokens"].as_u64().is_none_or(|n| n >= 16), "the limit is below 16");
    for tool in list(&body["tools"]) {
        if tool["type"] == "custom" {
            only_fields(tool, "type name description")?;
            continue;
        }
        only_fields(tool, "type name description parameters strict")?;
        require!(tool["strict"] == false, "the schema of {} would be made strict", tool["name"]);
    }
    let items = list(&body["input"]);
    let (mut ids, mut owed, mut reasoned) = (HashSet::new(), Vec::new(), false);
    for (at, item) in items.iter().enumerate() {
        let (id, call_id) = (string(&item["id"]), string(&item["call_id"]));
        require!(id.len() <= 64 && call_id.len() <= 64, "input[{at}]: an id is too long");
        match item["type"].as_str().unwrap_or("message") {
            "message" => {
                message(item)?;
                reasoned &= item["role"] == "assistant";
            }
            "reasoning" => {
                reasoning(item, items.get(at + 1))?;
                reasoned = true;
            }
            kind @ ("function_call" | "custom_tool_call") => {
                let (start, field) =
                    if kind == "function_call" { ("fc", "arguments") } else { ("ctc", "input") };
                only_fields(item, &format!("type id call_id name {field}"))?;
                require!(
                    id.is_empty() || id.starts_with(start),
                    "input[{at}]: id must begin '{start}'"
                );
                require!(id.is_empty() || reasoned, "{id} without its required 'reasoning' item");
                require!(item[field].is_string(), "input[{at}]: {field} must be a string");
                require!(!call_id.is_empty() && ids.insert(call_id), "input[{at}]: bad call_id");
                owed.push((format!("{kind}_output"), call_id));
            }
            kind @ ("function_call_output" | "custom_tool_call_output") => {
                only_fields(item, "type call_id output")?;
                require!(
                    owed.contains(&(kind.into(), call_id)),
                    "No tool call found for output {call_id}"
                );
                parts(&item["output"], "input_text")?;
                owed.retain(|open| open.1 != call_id);
                reasoned = false;
            }
            other => return Err(format!("input[{at}]: unknown item type {other:?}").into()),
        }
    }
    require!(owed.is_empty(), "No tool output found for function call {owed:?}");
    Ok(())
}

fn message(item: &Value) -> Verdict {
    if item["role"] == "assistant" {
        only_fields(item, "type id role content phase")?;
        return parts(&item["content"], "output_text");
    }
    only_fields(item, "type role content")?;
    parts(&item["content"], "input_text")
}

fn parts(content: &Value, text_type: &str) -> Verdict {
    for part in list(content).iter().filter(|part| part["type"] != text_type) {
        require!(part["type"] == "input_image", "unexpected content type {}", part["type"]);
        image_url(&part["image_url"])?;
    }
    Ok(())
}

fn reasoning(item: &Value, next: Option<&Value>) -> Verdict {
    let id = string(&item["id"]);
    require!(item["summary"].is_array(), "{id} is missing the required parameter 'summary'");
    require!(item["encrypted_content"] == seal(id), "{id} not found. Items are not persisted");
    let followed = next.is_some_and(|next| next.get("id").is_some());
    require!(followed, "{id} was provided without its required following item");
    only_fields(item, "type id summary content encrypted_content")
}
