//! Writes a conversation in the Responses protocol, with no state left on the server.

use dsh_events::ToolSpec;
use serde_json::{Value, json};

use super::{
    Writer,
    buffer::Buffer,
    turn::{Part, Said, What, only_text},
};
use crate::wire::Habits;

pub struct Responses {
    freeform_tools: Vec<String>,
    /// The ids of the calls to those that have no result yet.
    freeform_calls: Vec<String>,
}

impl Responses {
    pub fn open(
        out: &mut Buffer,
        habits: &Habits,
        system: Option<&str>,
        tools: &[ToolSpec],
    ) -> Self {
        out.field("store", &false);
        out.tools(tools, |out, tool| {
            if habits.freeform_tools.contains(&tool.name) {
                out.item(r#"{"type":"custom""#).field("name", &tool.name);
                return out.field("description", &tool.description).raw("}");
            }
            out.item(r#"{"type":"function","strict":false"#).tool(tool, "parameters").raw("}")
        });
        if let Some(system) = system {
            out.field("instructions", system);
        }
        out.item(r#""input":["#);
        Self { freeform_tools: habits.freeform_tools.clone(), freeform_calls: Vec::new() }
    }

    /// The text of a call that goes back as a freeform one. An item's id says which kind it was.
    fn freeform_input(&self, block: &Said) -> Option<Value> {
        let What::Call { name, arguments, .. } = &block.what else { return None };
        let id = block.get("id").and_then(Value::as_str);
        if !self.freeform_tools.contains(name) || id.is_some_and(|id| id.starts_with("fc")) {
            return None;
        }
        serde_json::from_str::<Value>(arguments)
            .ok()?
            .get("input")
            .filter(|it| it.is_string())
            .cloned()
    }
}

fn inputs(out: &mut Buffer, parts: &[Part]) {
    out.raw("[");
    for part in parts {
        match part {
            Part::Text(text) => out.item(r#"{"type":"input_text""#).field("text", text),
            Part::Image { media_type, content } => {
                out.item(r#"{"type":"input_image","image_url":"#).data_url(media_type, content)
            }
        }
        .raw("}");
    }
    out.raw("]");
}

impl Writer for Responses {
    fn user(&mut self, out: &mut Buffer, parts: &[Part]) {
        inputs(out.item(r#"{"type":"message","role":"user","content":"#), parts);
        out.raw("}");
    }

    fn assistant(&mut self, out: &mut Buffer, said: &[Said]) {
        // Item ids tie a turn to its reasoning, so they go back with it or not at all.
        let reasoning = said.iter().filter(|block| matches!(block.what, What::Reasoning(_)));
        let mut sealed = reasoning.map(|block| block.get("encrypted_content").is_some()).peekable();
        let whole = sealed.peek().is_some() && sealed.all(|sealed| sealed);
        for block in said {
            let kept: &[&str] = match &block.what {
                What::Text(text) => {
                    out.item(r#"{"type":"message","role":"assistant""#);
                    out.field("content", &json!([{"type": "output_text", "text": text}]));
                    &["id", "phase"]
                }
                // A local server sends reasoning in the clear, and takes it back that way.
                What::Reasoning(_) if whole || block.get("content").is_some() => {
                    out.item(r#"{"type":"reasoning""#);
                    out.field("summary", block.get("summary").unwrap_or(&json!([])));
                    if whole { &["id", "content", "encrypted_content"] } else { &["content"] }
                }
                What::Reasoning(_) => continue,
                What::Call { id, name, .. } if let Some(input) = self.freeform_input(block) => {
                    self.freeform_calls.push((*id).into());
                    out.item(r#"{"type":"custom_tool_call""#).field("call_id", id);
                    out.field("name", name).field("input", &input);
                    &["id"]
                }
                What::Call { id, name, arguments } => {
                    out.item(r#"{"type":"function_call""#).field("call_id", id);
                    out.field("name", name).field("arguments", arguments);
                    &["id"]
                }
            };
            for field in kept.iter().filter(|field| whole || **field != "id") {
                if let Some(value) = block.get(field) {
                    out.field(field, value);
                }
            }
            out.raw("}");
        }
    }

    fn result(&mut self, out: &mut Buffer, id: &str, parts: &[Part], _: bool) {
        let opening = match self.freeform_calls.extract_if(.., |call| call == id).next() {
            Some(_) => r#"{"type":"custom_tool_call_output""#,
            None => r#"{"type":"function_call_output""#,
        };
        out.item(opening).field("call_id", id).item(r#""output":"#);
        match only_text(parts) {
            Some(text) => drop(out.value(&text)),
            None => inputs(out, parts),
        }
        out.raw("}");
    }

    fn close(&self, out: &mut Buffer) -> &str {
        out.raw("]");
        "max_output_tokens"
    }
}
