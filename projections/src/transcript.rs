//! Messages as plain text with their event numbers: for a summary, a search, or reading back.
//!
//! Recorded hashes cover this wording, so a change to it fails `dsh replay --verify` on older journals.

use std::{borrow::Cow, sync::Arc};

use dsh_events::*;
use serde_json::{Map, Value};

use crate::{Entry, History, Preamble, Request, SessionState};

/// Who a message is from, in a word or two.
pub fn speaker(message: &Message) -> Cow<'_, str> {
    match &message.source {
        Source::User => "user".into(),
        Source::Model { .. } => "assistant".into(),
        Source::Tool if message.is_error => "failed result".into(),
        Source::Tool => "result".into(),
        Source::SystemPrompt => "system".into(),
        Source::Context { topic } => format!("context {topic}").into(),
        Source::Plugin { plugin } => format!("from {plugin}").into(),
    }
}

/// A call's arguments lose their JSON escapes, so that they read, and match, as they were meant.
pub fn block_text(block: &Block) -> Cow<'_, str> {
    match block {
        Block::Text { text } => text.into(),
        Block::Reasoning { text } if text.trim().is_empty() => "".into(),
        Block::Reasoning { text } => format!("(thinking) {text}").into(),
        Block::Image { attachment } => {
            format!("[image, {}×{}]", attachment.width, attachment.height).into()
        }
        Block::ToolCall(ToolCall { name, arguments, .. }) => {
            let field = |(name, value): (String, Value)| match value {
                Value::String(text) => format!("{name}: {text}"),
                other => format!("{name}: {other}"),
            };
            let fields = serde_json::from_str::<Map<String, Value>>(arguments)
                .map(|fields| fields.into_iter().map(field).collect::<Vec<_>>().join(", "));
            format!("{name}({})", fields.as_ref().unwrap_or(arguments)).into()
        }
    }
}

/// All of a message, a block to a line.
pub fn message_text(message: &Message) -> String {
    let blocks = message.content.iter().map(block_text).filter(|text| !text.is_empty());
    blocks.collect::<Vec<_>>().join("\n")
}

/// The first words of `text` on one line, in at most `most` characters and an ellipsis.
pub fn glimpse(text: &str, most: usize) -> String {
    let words = text.split_whitespace().flat_map(|word| [" ", word]).skip(1);
    let mut chars = words.flat_map(str::chars);
    let mut line: String = chars.by_ref().take(most).collect();
    line.extend(chars.next().map(|_| '…'));
    line
}

/// About `bytes` of the text of event `seq`: its start and its end, around a note on where the rest is.
pub fn abridged(text: &str, bytes: usize, seq: Seq) -> Cow<'_, str> {
    let note = format!("\n[… cut to save room; session_event_read shows all of event {seq} …]\n");
    start_and_end(text, bytes, &note)
}

/// `text` whole, unless cutting it to `bytes` around `note` makes it shorter.
pub fn start_and_end<'a>(text: &'a str, bytes: usize, note: &str) -> Cow<'a, str> {
    if text.len() <= bytes.saturating_add(note.len()) {
        return text.into();
    }
    let head = &text[..text.floor_char_boundary(bytes - bytes / 3)];
    let tail = &text[text.ceil_char_boundary(text.len() - bytes / 3)..];
    [head, note, tail].concat().into()
}

impl Entry {
    /// Its part of a transcript. Standing context is only named, as it is told again or is spent.
    pub fn transcript(&self, clip: Clip) -> String {
        let Self { seq, message, .. } = self;
        let mut text = format!("[event {seq}, {}]\n", speaker(message));
        if matches!(message.source, Source::Context { .. }) {
            return text;
        }
        for block in &message.content {
            let is_speech = matches!(block, Block::Text { .. }) && message.role != Role::Tool;
            let bytes = if is_speech { clip.speech_bytes } else { clip.work_bytes };
            text += &abridged(&block_text(block), bytes, *seq)
                .replace("</transcript", "<\\/transcript");
            text.push('\n');
        }
        text
    }
}

impl History {
    pub fn summary_request(&self, asked: &SummaryRequest) -> Request {
        let entries = &self[..self.place_of(asked.through).map_or(0, |last| last + 1)];
        let parts: String = entries.iter().map(|entry| entry.transcript(asked.clip)).collect();
        let text = format!("<transcript>\n{parts}</transcript>\nWrite the summary now.");
        let mut history = Self::default();
        history.push(asked.through, Arc::new(Message::user(text)));
        let header = RequestHeader { config: asked.config.clone(), tools: Arc::default() };
        Request {
            preamble: Preamble::new(header.into(), asked.instructions.as_str().into()),
            history,
        }
    }
}

impl SessionState {
    /// If `event`, the latest that this state took in, sent a request: that request, and its recorded hash.
    pub fn sent<'a>(&self, event: &'a Event) -> Option<(Request, &'a str)> {
        match event {
            Event::LlmRequest(sent) => Some((self.request(), &sent.hash)),
            Event::SummaryRequest(sent) => Some((self.history.summary_request(sent), &sent.hash)),
            _ => None,
        }
    }
}
