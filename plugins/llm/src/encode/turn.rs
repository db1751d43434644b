//! Reduces a stored message to what any server accepts. The journal keeps the original.

use std::borrow::Cow;

use bytes::Bytes;
use dsh_events::{Block, Message, RequestConfig, Role, Source};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::Images;
use crate::wire::{Api, Replay};

/// A piece of a user's message or of a result. Text is never blank.
pub enum Part<'a> {
    Text(Cow<'a, str>),
    Image { media_type: &'a str, content: &'a Bytes },
}

impl<'a> Part<'a> {
    pub fn text(text: impl Into<Cow<'a, str>>) -> Self {
        Self::Text(text.into())
    }

    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Image { .. } => None,
        }
    }
}

/// The text of all parts as one string, or none if there is an image among them.
pub fn only_text(parts: &[Part]) -> Option<String> {
    Some(parts.iter().map(Part::as_text).collect::<Option<Vec<_>>>()?.join("\n\n"))
}

/// An image that is not among `images` becomes a note. Few servers heed `is_error`, so a failed
/// result says so in its text, and a result is never empty.
pub fn parts<'a>(message: &'a Message, images: &'a Images) -> Vec<Part<'a>> {
    let part = |block: &'a Block| match block {
        Block::Text { text } if !text.trim().is_empty() => Some(Part::text(text)),
        Block::Image { attachment } => Some(match images.get(&attachment.attachment_id) {
            Some(content) => Part::Image { media_type: &attachment.media_type, content },
            None => Part::text("[An image is left out here: this model cannot see images.]"),
        }),
        _ => None,
    };
    let mut parts: Vec<_> = message.content.iter().filter_map(part).collect();
    if message.role == Role::Tool && parts.is_empty() {
        parts.push(Part::text("(no output)"));
    }
    if message.is_error {
        match parts.first_mut() {
            Some(Part::Text(text)) if text.starts_with("Error") => {}
            Some(Part::Text(text)) => *text = format!("Error: {text}").into(),
            _ => parts.insert(0, Part::text("Error:")),
        }
    }
    parts
}

/// A block of an answer, with the fields that its own server wants back.
pub struct Said<'a> {
    pub what: What<'a>,
    pub opaque: Option<&'a Map<String, Value>>,
}

pub enum What<'a> {
    Text(&'a str),
    Reasoning(&'a str),
    /// `arguments` is the text of a JSON object.
    Call {
        id: &'a str,
        name: String,
        arguments: &'a str,
    },
}

impl<'a> Said<'a> {
    pub fn get(&self, field: &str) -> Option<&'a Value> {
        self.opaque?.get(field)
    }
}

/// The answer's replay state, if this very model gave it and it still holds.
pub fn own_replay(
    message: &Message,
    config: &RequestConfig,
    api: Api,
    prefix: Option<String>,
) -> Option<Replay> {
    let Source::Model { provider, model, replay_state } = &message.source else { return None };
    let replay = Replay::deserialize(replay_state.as_deref()?).ok()?;
    let same_model = *provider == config.provider && *model == config.model && replay.api == api;
    let intact = replay.blocks.len() == message.content.len() && replay.prefix == prefix;
    (same_model && intact).then_some(replay)
}

/// Reasoning without a replay state is dropped: another model would take it for the reply.
pub fn said<'a>(
    message: &'a Message,
    replay: Option<&'a Replay>,
    mut ids: impl Iterator<Item = &'a str>,
) -> Vec<Said<'a>> {
    let blocks = message.content.iter().enumerate().filter_map(|(place, block)| {
        let what = match block {
            Block::Text { text } if !text.trim().is_empty() => What::Text(text),
            Block::Reasoning { text } if replay.is_some() => What::Reasoning(text),
            Block::ToolCall(call) => {
                let parses = serde_json::from_str::<Map<String, Value>>(&call.arguments).is_ok();
                let arguments = if parses { call.arguments.trim() } else { "{}" };
                What::Call { id: ids.next()?, name: legal_name(&call.name), arguments }
            }
            _ => return None,
        };
        Some(Said { what, opaque: replay.map(|replay| &replay.blocks[place]) })
    });
    let mut said: Vec<_> = blocks.collect();
    // Servers refuse reasoning that leads to nothing.
    while said.pop_if(|last| matches!(last.what, What::Reasoning(_))).is_some() {}
    said
}

pub fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

/// A model can invent a name that its own server then refuses to be sent.
fn legal_name(name: &str) -> String {
    let name: String = name.chars().map(|c| if is_plain(c) { c } else { '_' }).take(64).collect();
    if name.is_empty() { "unnamed".into() } else { name }
}
