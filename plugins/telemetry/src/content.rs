//! Messages in the JSON of the GenAI conventions, for a user who has asked for them.

use dsh_events::{Block, Message, Role};
use dsh_projections::start_and_end;
use serde_json::{Value, json};

/// Each text is cut to this length, as collectors refuse large spans.
const TEXT_BYTES: usize = 16 << 10;

pub fn clipped(text: &str) -> String {
    start_and_end(text, TEXT_BYTES, " […] ").into()
}

pub fn message(message: &Message) -> Value {
    let part = |block: &Block| match block {
        Block::Text { text } => json!({"type": "text", "content": clipped(text)}),
        Block::Reasoning { text } => json!({"type": "reasoning", "content": clipped(text)}),
        Block::Image { attachment } => json!({
            "type": "file",
            "modality": "image",
            "mime_type": attachment.media_type,
            "file_id": attachment.attachment_id,
        }),
        Block::ToolCall(call) => {
            let arguments = clipped(&call.arguments);
            let arguments = serde_json::from_str(&arguments).unwrap_or(Value::String(arguments));
            json!({"type": "tool_call", "id": call.id, "name": call.name, "arguments": arguments})
        }
    };
    let parts = match message.role {
        Role::Tool => vec![json!({
            "type": "tool_call_response",
            "id": message.tool_call_id,
            "response": clipped(&message.text()),
        })],
        _ => message.content.iter().map(part).collect(),
    };
    json!({"role": message.role, "parts": parts})
}
