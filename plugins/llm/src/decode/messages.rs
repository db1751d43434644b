//! Reads the events of the Messages protocol.

use dsh_events::Usage;
use serde::Deserialize;
use serde_json::Value;

use super::{
    Decoded, Protocol, elements,
    output::{Kind, Output},
    parse, text_at,
};
use crate::failure;

/// Only what comes once a block or once an answer is a `Value`.
#[derive(Deserialize)]
struct Event<'a> {
    #[serde(rename = "type")]
    kind: Option<&'a str>,
    index: Option<u64>,
    delta: Option<Delta>,
    content_block: Option<Box<Value>>,
    message: Option<Box<Value>>,
    usage: Option<Box<Value>>,
    error: Option<Box<Value>>,
}

#[derive(Deserialize)]
struct Delta {
    text: Option<String>,
    thinking: Option<String>,
    partial_json: Option<String>,
    signature: Option<String>,
    stop_reason: Option<String>,
}

#[derive(Default)]
pub struct Messages {
    /// Our block for each of the server's indexes; none for a kind that we do not know.
    blocks: Vec<(Option<u64>, Option<usize>)>,
    usage: Usage,
}

impl Protocol for Messages {
    fn event(&mut self, data: &str, out: &mut Output) -> Decoded {
        let event: Event = parse(data)?;
        if event.error.is_some() {
            return Err(failure::in_stream(data));
        }
        match (event.kind.unwrap_or_default(), event.delta) {
            ("content_block_delta", Some(delta)) => self.delta(event.index, delta, out),
            ("content_block_start", _) => {
                let block = event.content_block.and_then(|block| start(&block, out));
                self.blocks.push((event.index, block));
            }
            ("message_start", _) => self.count(&event.message.unwrap_or_default()["usage"], out),
            ("message_delta", delta) => {
                self.count(&event.usage.unwrap_or_default(), out);
                out.stop(&delta.and_then(|delta| delta.stop_reason).unwrap_or_default())?;
            }
            ("message_stop", _) => out.ended = true,
            ("message", _) => {
                let whole: Value = parse(data)?;
                for block in elements(&whole["content"]) {
                    start(block, out);
                }
                self.count(&whole["usage"], out);
                out.stop(whole["stop_reason"].as_str().unwrap_or_default())?;
            }
            ("error", _) => return Err(failure::in_stream(data)),
            _ => {}
        }
        Ok(())
    }
}

impl Messages {
    fn delta(&mut self, index: Option<u64>, delta: Delta, out: &mut Output) {
        let known = self.blocks.iter().rfind(|(at, _)| index.is_none() || *at == index);
        let block = known.map(|(_, block)| *block).unwrap_or_else(|| {
            let thinking = delta.thinking.is_some().then_some(Kind::Reasoning);
            let kind = thinking.or(delta.text.is_some().then_some(Kind::Text));
            let block = kind.map(|kind| out.open(kind));
            self.blocks.push((index, block));
            block
        });
        let Some(block) = block else { return };
        if let Some(more) = delta.signature {
            let earlier = out.opaque(block).get("signature").and_then(Value::as_str);
            let signature = earlier.unwrap_or_default().to_owned() + &more;
            out.opaque(block).insert("signature".into(), signature.into());
        }
        let text = match out.kind(block) {
            Kind::Text => delta.text,
            Kind::Reasoning => delta.thinking,
            Kind::Call => delta.partial_json,
        };
        out.write(block, text.unwrap_or_default());
    }

    /// The counts are cumulative, so each replaces the one before.
    fn count(&mut self, reported: &Value, out: &mut Output) {
        if !reported.is_object() {
            return;
        }
        let usage = &mut self.usage;
        for (count, field) in [
            (&mut usage.input_tokens, "input_tokens"),
            (&mut usage.output_tokens, "output_tokens"),
            (&mut usage.cache_read_tokens, "cache_read_input_tokens"),
            (&mut usage.cache_write_tokens, "cache_creation_input_tokens"),
        ] {
            *count = reported[field].as_u64().unwrap_or(*count);
        }
        out.report(*usage);
    }
}

fn start(content: &Value, out: &mut Output) -> Option<usize> {
    let (kind, field) = match content["type"].as_str()? {
        "text" => (Kind::Text, "text"),
        "thinking" | "redacted_thinking" => (Kind::Reasoning, "thinking"),
        "tool_use" => (Kind::Call, "partial_json"),
        _ => return None,
    };
    let block = out.open(kind);
    if kind == Kind::Call {
        out.name_call(block, text_at(content, "id"), text_at(content, "name"));
        if content["input"].is_object() {
            out.default_arguments(block, content["input"].to_string());
        }
    }
    out.keep(block, content, &["signature", "data"]);
    out.write(block, text_at(content, field).unwrap_or_default());
    Some(block)
}
