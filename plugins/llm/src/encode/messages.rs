//! Writes a conversation in the Messages protocol.

use dsh_events::{Role, ToolSpec};
use serde_json::Value;

use super::{
    Writer,
    buffer::Buffer,
    turn::{Part, Said, What, only_text},
};
use crate::wire::Habits;

const CACHE_MARKER: &str = r#""cache_control":{"type":"ephemeral"}"#;

pub struct Messages {
    habits: Habits,
    /// Whose message is open: neighbours with one role share a message.
    speaker: Option<Role>,
}

impl Messages {
    pub fn open(
        out: &mut Buffer,
        habits: &Habits,
        system: Option<&str>,
        tools: &[ToolSpec],
    ) -> Self {
        let end = if habits.eager_tool_input { r#","eager_input_streaming":true}"# } else { "}" };
        out.tools(tools, |out, tool| out.item("{").tool(tool, "input_schema").raw(end));
        match system {
            // This marker lets a new session, or a compacted one, reuse the tools and the prompt.
            Some(system) if habits.cache_markers => {
                out.item(r#""system":[{"type":"text""#).field("text", system);
                out.item(CACHE_MARKER).raw("}]");
            }
            Some(system) => drop(out.field("system", system)),
            None => {}
        }
        out.item(r#""messages":["#);
        Self { habits: habits.clone(), speaker: None }
    }

    /// Returns whether that began a new message.
    fn speak(&mut self, out: &mut Buffer, role: Role) -> bool {
        let earlier = self.speaker.replace(role);
        if earlier != Some(role) {
            out.raw(if earlier.is_some() { "]}" } else { "" });
            out.item("{").field("role", &role).item(r#""content":["#);
        }
        earlier != Some(role)
    }
}

fn text(out: &mut Buffer, text: &str) {
    out.item(r#"{"type":"text""#).field("text", text).raw("}");
}

fn blocks(out: &mut Buffer, parts: &[Part]) {
    for part in parts {
        match part {
            Part::Text(words) => text(out, words),
            Part::Image { media_type, content } => {
                out.item(r#"{"type":"image","source":{"type":"base64""#);
                out.field("media_type", media_type).item(r#""data":"#).image("", content).raw("}}");
            }
        }
    }
}

fn thinking(out: &mut Buffer, text: &str, signature: Option<&Value>) {
    out.item(r#"{"type":"thinking""#).field("thinking", text);
    out.field("signature", signature.and_then(Value::as_str).unwrap_or_default()).raw("}");
}

impl Writer for Messages {
    fn user(&mut self, out: &mut Buffer, parts: &[Part]) {
        self.speak(out, Role::User);
        blocks(out, parts);
    }

    fn assistant(&mut self, out: &mut Buffer, said: &[Said]) {
        let reasoned = matches!(said.first(), Some(Said { what: What::Reasoning(_), .. }));
        if self.speak(out, Role::Assistant) && self.habits.reasoning_on_every_turn && !reasoned {
            thinking(out, "", None);
        }
        for block in said {
            match (&block.what, block.get("data")) {
                (What::Text(words), _) => text(out, words),
                (What::Reasoning(_), Some(data)) => {
                    out.item(r#"{"type":"redacted_thinking""#).field("data", data).raw("}");
                }
                (What::Reasoning(words), None) => thinking(out, words, block.get("signature")),
                (What::Call { id, name, arguments }, _) => {
                    out.item(r#"{"type":"tool_use""#).field("id", id).field("name", name);
                    out.item(r#""input":"#).raw(arguments).raw("}");
                }
            }
        }
    }

    fn result(&mut self, out: &mut Buffer, id: &str, parts: &[Part], is_error: bool) {
        self.speak(out, Role::User);
        out.item(r#"{"type":"tool_result""#).field("tool_use_id", id);
        match only_text(parts) {
            Some(text) if is_error => out.field("content", &text).field("is_error", &true),
            Some(text) => out.field("content", &text),
            // The flag is refused beside an image; the text tells of the failure.
            None => {
                blocks(out.item(r#""content":["#), parts);
                out.raw("]")
            }
        }
        .raw("}");
    }

    fn close(&self, out: &mut Buffer) -> &str {
        if self.habits.cache_markers {
            out.reopen().item(CACHE_MARKER).raw("}");
        }
        out.raw("]}]");
        "max_tokens"
    }
}
