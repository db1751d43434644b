//! Reads the events of the Responses protocol.

use serde::Deserialize;
use serde_json::Value;

use super::{
    Decoded, Protocol, elements,
    output::{Kind, Output},
    parse, text_at,
};
use crate::failure;

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(rename = "type")]
    kind: Option<&'a str>,
    object: Option<&'a str>,
    /// The id is owned, as a server may escape the `/` and `+` of base64.
    item_id: Option<String>,
    delta: Option<Value>,
    summary_index: Option<u64>,
    item: Option<Box<Value>>,
    response: Option<Box<Value>>,
    error: Option<Box<Value>>,
}

struct Item {
    block: usize,
    id: Option<String>,
    done: bool,
}

#[derive(Default)]
pub struct Responses {
    items: Vec<Item>,
    refused: bool,
}

impl Protocol for Responses {
    fn event(&mut self, data: &str, out: &mut Output) -> Decoded {
        let event: Event = parse(data)?;
        if event.error.is_some() || event.kind == Some("error") {
            return Err(failure::in_stream(data));
        }
        let name = event.kind.and_then(|kind| kind.strip_prefix("response.")).unwrap_or_default();
        let (kind, text) = match (name, event.delta) {
            ("output_text.delta" | "refusal.delta", Some(Value::String(text))) => {
                (Kind::Text, text)
            }
            (
                "reasoning_summary_text.delta" | "reasoning_text.delta",
                Some(Value::String(text)),
            ) => (Kind::Reasoning, text),
            ("reasoning_summary_part.added", _) if event.summary_index > Some(0) => {
                (Kind::Reasoning, "\n\n".into())
            }
            ("output_item.added" | "output_item.done", _) => {
                self.item(&event.item.unwrap_or_default(), name == "output_item.done", out);
                return Ok(());
            }
            ("completed" | "incomplete" | "failed", _) => {
                return self.response(&event.response.unwrap_or_default(), name, out);
            }
            _ if event.object == Some("response") => {
                return self.response(&parse(data)?, name, out);
            }
            // A call's arguments are taken from its finished item alone, which is authoritative.
            _ => return Ok(()),
        };
        let place = self.place(kind, event.item_id.as_deref(), out);
        out.write(self.items[place].block, text);
        Ok(())
    }
}

impl Responses {
    /// Finds an item by its id, else as the unfinished one of its kind, else opens it.
    fn place(&mut self, kind: Kind, id: Option<&str>, out: &mut Output) -> usize {
        let of_kind = |item: &Item| out.kind(item.block) == kind;
        let named = |item: &Item| of_kind(item) && id.is_some() && item.id.as_deref() == id;
        let open = |item: &Item| of_kind(item) && kind != Kind::Call && !item.done;
        let found =
            self.items.iter().rposition(named).or_else(|| self.items.iter().rposition(open));
        found.unwrap_or_else(|| {
            self.items.push(Item { block: out.open(kind), id: id.map(Into::into), done: false });
            self.items.len() - 1
        })
    }

    fn item(&mut self, item: &Value, done: bool, out: &mut Output) {
        let (kind, id, kept): (_, _, &[&str]) = match item["type"].as_str() {
            Some("message") => (Kind::Text, "id", &["id", "phase"]),
            Some("function_call" | "custom_tool_call") => (Kind::Call, "call_id", &["id"]),
            Some("reasoning") => {
                (Kind::Reasoning, "id", &["id", "summary", "content", "encrypted_content"])
            }
            _ => return,
        };
        // A call must be found again when it is done, so one without an id opens only then.
        let id = text_at(item, id);
        if kind == Kind::Call && id.is_none() && !done {
            return;
        }
        let place = self.place(kind, id.as_deref(), out);
        let block = self.items[place].block;
        if kind == Kind::Call {
            out.name_call(block, id, text_at(item, "name"));
        }
        if !done {
            return;
        }
        self.items[place].done = true;
        out.keep(block, item, kept);
        let parts = elements(&item["summary"]).iter().chain(elements(&item["content"]));
        self.refused |= parts.clone().any(|part| part["type"] == "refusal");
        if !out.is_written(block) {
            let texts = parts.filter_map(|part| text_at(part, "text").or(text_at(part, "refusal")));
            out.write(
                block,
                match &item["arguments"] {
                    _ if item["type"] == "custom_tool_call" => {
                        serde_json::json!({"input": item["input"]}).to_string()
                    }
                    Value::Null => texts.collect::<Vec<_>>().join("\n\n"),
                    Value::String(arguments) => arguments.clone(),
                    object => object.to_string(),
                },
            );
        }
    }

    fn response(&mut self, response: &Value, event: &str, out: &mut Output) -> Decoded {
        out.report_inclusive(&response["usage"]);
        if event == "failed" || !response["error"].is_null() {
            return Err(failure::in_stream(
                &serde_json::json!({"error": response["error"]}).to_string(),
            ));
        }
        // Some servers finish their items only here.
        let finished = self.items.iter().filter(|item| item.done).count();
        if finished == 0 || finished < self.items.len() {
            elements(&response["output"]).iter().for_each(|item| self.item(item, true, out));
        }
        // Azure may seal the reasoning only here.
        for sealed in
            elements(&response["output"]).iter().filter(|it| it["encrypted_content"].is_string())
        {
            let is_it =
                |item: &&Item| item.id.is_some() && item.id.as_deref() == sealed["id"].as_str();
            if let Some(item) = self.items.iter().find(is_it) {
                let content = || sealed["encrypted_content"].clone();
                out.opaque(item.block).entry("encrypted_content").or_insert_with(content);
            }
        }
        out.ended = true;
        let unfinished =
            self.items.iter().any(|item| !item.done && out.kind(item.block) == Kind::Call);
        out.stop(match response["incomplete_details"]["reason"].as_str() {
            Some(reason @ "content_filter") => reason,
            Some(_) => "length",
            None if event == "incomplete" || unfinished => "length",
            None if self.refused => "refusal",
            None => "stop",
        })
    }
}
