//! Writes a conversation for Chat Completions.

use dsh_events::{Role, ToolSpec};
use serde_json::json;

use super::{
    Writer,
    buffer::Buffer,
    turn::{Part, Said, What, only_text},
};
use crate::wire::{Habits, ReasoningField};

/// What Gemini takes in place of the signature of a call that it did not make.
const FOREIGN_SIGNATURE: &str = "skip_thought_signature_validator";

pub struct Chat {
    habits: Habits,
    speaker: Role,
    /// What the user's side has said since the last other message. Many chat templates insist that
    /// roles alternate, and a result cannot hold an image, so all this becomes one user message.
    held: Vec<Held>,
}

enum Held {
    Text(String),
    Image(String, bytes::Bytes),
}

impl Chat {
    pub fn open(
        out: &mut Buffer,
        habits: &Habits,
        system: Option<&str>,
        tools: &[ToolSpec],
    ) -> Self {
        if !habits.no_stream_options {
            out.item(r#""stream_options":{"include_usage":true}"#);
        }
        out.tools(tools, |out, tool| {
            out.item(r#"{"type":"function","function":{"#).tool(tool, "parameters").raw("}}")
        });
        out.item(r#""messages":["#);
        if let Some(system) = system {
            out.item(r#"{"role":"system""#).field("content", system).raw("}");
        }
        Self { habits: habits.clone(), speaker: Role::System, held: Vec::new() }
    }

    fn hold(&mut self, part: &Part) {
        self.held.push(match part {
            Part::Text(text) => Held::Text(text.to_string()),
            Part::Image { media_type, content } => {
                Held::Image((*media_type).into(), (*content).clone())
            }
        });
    }

    fn write_held(&self, out: &mut Buffer) {
        if self.held.is_empty() {
            return;
        }
        if self.speaker == Role::Tool && self.habits.reply_after_results {
            out.item(r#"{"role":"assistant","content":"I have the results."}"#);
        }
        let parts = self.held.iter().map(|held| match held {
            Held::Text(text) => Part::text(text),
            Held::Image(media_type, content) => Part::Image { media_type, content },
        });
        let parts: Vec<_> = parts.collect();
        out.item(r#"{"role":"user","content":"#);
        if let Some(text) = only_text(&parts) {
            out.value(&text).raw("}");
            return;
        }
        out.raw("[");
        for part in &parts {
            match part {
                Part::Text(text) => out.item(r#"{"type":"text""#).field("text", text).raw("}"),
                Part::Image { media_type, content } => {
                    out.item(r#"{"type":"image_url","image_url":{"url":"#);
                    out.data_url(media_type, content).raw("}}")
                }
            };
        }
        out.raw("]}");
    }

    fn prose(&self, out: &mut Buffer, said: &[Said]) {
        let (mut text, mut reasoning, mut details) = (String::new(), String::new(), None);
        for block in said {
            match block.what {
                What::Text(more) => text.push_str(more),
                What::Reasoning(more) => reasoning.push_str(more),
                What::Call { .. } => {}
            }
            details = details.or(block.get("details"));
        }
        let reasoned = !reasoning.is_empty() || self.habits.reasoning_on_every_turn;
        match (self.habits.reasoning_field, details) {
            (Some(ReasoningField::ReasoningDetails), Some(all)) => {
                out.field("reasoning_details", all)
            }
            (Some(ReasoningField::Reasoning), _) if reasoned => out.field("reasoning", &reasoning),
            (Some(ReasoningField::ReasoningContent), _) if reasoned => {
                out.field("reasoning_content", &reasoning)
            }
            (Some(ReasoningField::Content), _) if reasoned => {
                let part = |text| json!({"type": "text", "text": text});
                let mut parts = vec![json!({"type": "thinking", "thinking": [part(&reasoning)]})];
                parts.extend((!text.is_empty()).then(|| part(&text)));
                out.field("content", &parts);
                return;
            }
            _ => out,
        }
        .field("content", &text);
    }

    fn calls(&self, out: &mut Buffer, said: &[Said]) {
        let mut first = true;
        for block in said {
            let What::Call { id, name, arguments } = &block.what else { continue };
            if first {
                out.item(r#""tool_calls":["#);
            }
            out.item("{").field("id", id).item(r#""type":"function","function":{"#);
            out.field("name", name).field("arguments", arguments).raw("}");
            if let Some(extra) = block.get("extra_content") {
                out.field("extra_content", extra);
            } else if first && self.habits.signed_calls {
                out.field(
                    "extra_content",
                    &json!({"google": {"thought_signature": FOREIGN_SIGNATURE}}),
                );
            }
            out.raw("}");
            first = false;
        }
        out.raw(if first { "" } else { "]" });
    }
}

impl Writer for Chat {
    fn user(&mut self, _: &mut Buffer, parts: &[Part]) {
        parts.iter().for_each(|part| self.hold(part));
    }

    fn assistant(&mut self, out: &mut Buffer, said: &[Said]) {
        self.write_held(out);
        self.held.clear();
        self.speaker = Role::Assistant;
        out.item(r#"{"role":"assistant""#);
        self.prose(out, said);
        self.calls(out, said);
        out.raw("}");
    }

    fn result(&mut self, out: &mut Buffer, id: &str, parts: &[Part], _: bool) {
        self.speaker = Role::Tool;
        let texts = parts.iter().map(|part| part.as_text().unwrap_or("[The image follows.]"));
        out.item(r#"{"role":"tool""#).field("tool_call_id", id);
        out.field("content", &texts.collect::<Vec<_>>().join("\n\n")).raw("}");
        for image in parts.iter().filter(|part| part.as_text().is_none()) {
            self.hold(&Part::text(format!("An image from the call {id}:")));
            self.hold(image);
        }
    }

    fn close(&self, out: &mut Buffer) -> &str {
        self.write_held(out);
        out.raw("]");
        self.habits.limit_field.as_deref().unwrap_or("max_tokens")
    }
}
