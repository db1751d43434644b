//! What servers refuse on the Messages protocol.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::super::request::list;
use super::super::{Dialect, Request};
use super::{Verdict, image, is_plain, only_fields, seal, string};

const FIELDS: &str = "model messages max_tokens stream system tools tool_choice thinking \
                      output_config temperature stop_sequences cache_control anthropic_version";

pub fn check(request: &Request, dialect: Dialect) -> Verdict {
    let body = &request.json;
    only_fields(body, FIELDS)?;
    require!(body["max_tokens"].is_u64(), "max_tokens: field required");
    match dialect {
        Dialect::Vertex => require!(body["anthropic_version"].is_string(), "no anthropic_version"),
        Dialect::Anthropic | Dialect::Bedrock => {
            require!(request.headers.contains_key("anthropic-version"), "no anthropic-version");
        }
        _ => {}
    }
    thinking_settings(request, dialect)?;
    let messages = list(&body["messages"]);
    require!(messages[0]["role"] == "user", "the first message must be the user's");
    require!(messages[messages.len() - 1]["role"] == "user", "the last message must be the user's");
    let (mut ids, mut owed) = (HashSet::new(), Vec::new());
    for (at, message) in messages.iter().enumerate() {
        only_fields(message, "role content")?;
        let role = string(&message["role"]);
        require!(matches!(role, "user" | "assistant"), "messages.{at}: unexpected role {role:?}");
        let blocks = blocks(&message["content"]);
        require!(!blocks.is_empty(), "messages.{at}: all messages must have non-empty content");
        blocks.iter().try_for_each(block)?;
        let results = blocks.iter().take_while(|block| block["type"] == "tool_result").count();
        for (index, result) in of_type(&blocks, "tool_result").enumerate() {
            let id = string(&result["tool_use_id"]);
            require!(index < results, "messages.{at}: `tool_result` blocks must come first");
            require!(owed.contains(&id.to_owned()), "messages.{at}: unexpected `tool_use_id` {id}");
            owed.retain(|open| open != id);
        }
        require!(
            owed.is_empty(),
            "`tool_use` ids were found without `tool_result` blocks: {owed:?}"
        );
        for call in of_type(&blocks, "tool_use") {
            let id = string(&call["id"]).to_owned();
            require!(ids.insert(id.clone()), "messages.{at}: `tool_use` ids must be unique: {id}");
            owed.push(id);
        }
        if role == "assistant" {
            thinking_blocks(body, &messages[..at], &blocks, dialect)?;
        }
    }
    let marked = [&body["system"], &body["tools"]]
        .into_iter()
        .chain(messages.iter().map(|message| &message["content"]))
        .flat_map(list)
        .chain([body])
        .filter(|block| block.get("cache_control").is_some());
    require!(marked.count() <= 4, "a maximum of 4 blocks with cache_control may be provided");
    blocks(&body["system"]).iter().try_for_each(block)
}

/// A thinking block's signature. Claude's also covers all that came before the block.
pub fn signature(dialect: Dialect, body: &Value, before: &[Value], thinking: &str) -> String {
    if !dialect.serves_claude() {
        return seal(thinking);
    }
    let unmarked = |content: &Value| {
        let mut blocks = blocks(content);
        for block in blocks.iter_mut().filter_map(Value::as_object_mut) {
            block.retain(|name, _| name != "cache_control");
        }
        Value::from(blocks).to_string()
    };
    let contents = before.iter().map(|message| &message["content"]);
    let prefix = [&body["tools"], &body["system"]].into_iter().chain(contents).map(unmarked);
    format!("{}.{}", seal(thinking), seal(prefix.collect::<Vec<_>>()))
}

fn blocks(content: &Value) -> Vec<Value> {
    match content.as_str() {
        Some(text) => vec![json!({"type": "text", "text": text})],
        None => list(content).to_vec(),
    }
}

fn of_type<'a>(blocks: &'a [Value], kind: &'a str) -> impl Iterator<Item = &'a Value> {
    blocks.iter().filter(move |block| block["type"] == kind)
}

fn block(block: &Value) -> Verdict {
    match string(&block["type"]) {
        "text" => {
            let text = string(&block["text"]);
            require!(!text.trim().is_empty(), "text content blocks must be non-empty");
            only_fields(block, "type text cache_control")
        }
        "image" => {
            image(string(&block["source"]["media_type"]), string(&block["source"]["data"]))?;
            only_fields(block, "type source cache_control")
        }
        "tool_use" => {
            require!(is_plain(string(&block["id"]), 128), "invalid `tool_use` id {}", block["id"]);
            require!(is_plain(string(&block["name"]), 128), "invalid name {}", block["name"]);
            require!(block["input"].is_object(), "tool_use.input must be an object");
            only_fields(block, "type id name input cache_control")
        }
        "tool_result" => tool_result(block),
        "thinking" => only_fields(block, "type thinking signature"),
        "redacted_thinking" => only_fields(block, "type data"),
        other => Err(format!("unknown block type {other:?}").into()),
    }
}

fn tool_result(result: &Value) -> Verdict {
    let content = if result["content"] == "" { Vec::new() } else { blocks(&result["content"]) };
    if result["is_error"] == true {
        let text = of_type(&content, "text").count();
        require!(text > 0 && text == content.len(), "an `is_error` result must be non-empty text");
    }
    for part in &content {
        require!(part.get("cache_control").is_none(), "cache_control inside a result's content");
        block(part)?;
    }
    only_fields(result, "type tool_use_id content is_error cache_control")
}

fn thinking_settings(request: &Request, dialect: Dialect) -> Verdict {
    let body = &request.json;
    let (kind, budget) = (string(&body["thinking"]["type"]), &body["thinking"]["budget_tokens"]);
    if !dialect.serves_claude() {
        require!(matches!(kind, "" | "enabled" | "disabled"), "unknown thinking type {kind:?}");
        return Ok(());
    }
    let model = body["model"].as_str().unwrap_or(&request.path);
    if model.contains("-4-5") {
        require!(matches!(kind, "" | "enabled" | "disabled"), "{model} has no {kind} thinking");
        let range = 1024..body["max_tokens"].as_u64().unwrap_or(0);
        let fits = budget.as_u64().is_some_and(|budget| range.contains(&budget));
        require!(kind != "enabled" || fits, "budget_tokens must be within {range:?}");
    } else {
        require!(matches!(kind, "" | "adaptive"), "{model} has no {kind} thinking");
        require!(body.get("temperature").is_none(), "{model} takes no sampling parameters");
    }
    Ok(())
}

fn thinking_blocks(body: &Value, before: &[Value], blocks: &[Value], dialect: Dialect) -> Verdict {
    let at = before.len();
    let last = &blocks[blocks.len() - 1];
    require!(last["type"] != "thinking", "messages.{at}: the final block cannot be `thinking`");
    if dialect == Dialect::DeepSeek {
        let demanded = body.get("tools").is_some() && body["thinking"]["type"] != "disabled";
        require!(
            !demanded || blocks[0]["type"] == "thinking",
            "The `content[].thinking` in the thinking mode must be passed back to the API."
        );
        require!(of_type(blocks, "redacted_thinking").count() == 0, "no redacted_thinking here");
    }
    for block in of_type(blocks, "thinking") {
        let (thinking, given) = (string(&block["thinking"]), string(&block["signature"]));
        if !dialect.serves_claude() && thinking.is_empty() {
            continue;
        }
        require!(
            given.starts_with(&seal(thinking)),
            "messages.{at}: Invalid `signature` in `thinking` block"
        );
        require!(
            given == signature(dialect, body, before, thinking),
            "messages.{at}: the `thinking` block is bound to a different conversation"
        );
    }
    Ok(())
}
