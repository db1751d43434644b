//! Finds words in a session's messages. It matches parts of words, so it needs no word boundaries.

use std::collections::VecDeque;

use dsh_events::{Block, CallId, Event, Message, Millis, Seq, SessionEvent, Source};
use serde::Serialize;
use ts_rs::TS;

use crate::{block_text, glimpse, speaker};

/// These tools are not searched, as their calls and results only repeat a query and what it found.
const RECALL_TOOLS: [&str; 2] = ["session_search", "session_event_read"];

const MOST_QUERY_CHARS: usize = 1000;
const CHARS_BEFORE_MATCH: usize = 50;
const EXCERPT_CHARS: usize = 200;

/// Words and "quoted phrases" that must all occur in one message, in upper or lower case.
#[derive(Clone, Debug)]
pub struct Query(Vec<String>);

impl Query {
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.chars().count() > MOST_QUERY_CHARS {
            return Err(format!(
                "the query is over {MOST_QUERY_CHARS} characters; use a few words"
            ));
        }
        let mut terms = Vec::new();
        for (place, part) in fold(text).split(['"', '“', '”']).enumerate() {
            match place % 2 {
                0 => terms.extend(part.split_whitespace().map(String::from)),
                _ => terms.push(part.trim().into()),
            }
        }
        terms.retain(|term| !term.is_empty());
        if terms.is_empty() {
            return Err("the query is empty; give the words to look for".into());
        }
        Ok(Self(terms))
    }

    /// The text around the longest term, if all occur.
    pub fn excerpt(&self, text: &str) -> Option<String> {
        let folded = fold(text);
        self.0.iter().all(|term| folded.contains(term)).then_some(())?;
        let found = folded.find(self.0.iter().max_by_key(|term| term.len())?)?;
        let skipped = folded[..found].chars().count().saturating_sub(CHARS_BEFORE_MATCH);
        let (start, _) = text.char_indices().nth(skipped)?;
        let lead = if start > 0 { "…" } else { "" };
        Some(format!("{lead}{}", glimpse(&text[start..], EXCERPT_CHARS)))
    }
}

/// Lower case with the same number of characters, so that a place in one is a place in the other.
fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    text.chars().map(|c| c.to_lowercase().next().unwrap_or(c)).collect()
}

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct Hit {
    pub seq: Seq,
    pub time: Millis,
    pub speaker: String,
    /// On one line.
    pub excerpt: String,
}

/// The latest matches in one session.
pub struct Matches<'a> {
    query: &'a Query,
    most: usize,
    /// The newest is first.
    pub hits: VecDeque<Hit>,
    /// How many older ones there are.
    pub more: usize,
    /// The latest answer's calls to the recall tools.
    recall_calls: Vec<CallId>,
}

impl<'a> Matches<'a> {
    pub fn new(query: &'a Query, most: usize) -> Self {
        Self { query, most, hits: VecDeque::new(), more: 0, recall_calls: Vec::new() }
    }

    /// Whether an event of this kind can match, so that the rest need not be parsed.
    pub fn reads(kind: &str) -> bool {
        matches!(kind, "user/message" | "assistant/message" | "tool/result" | "compaction/summary")
    }

    pub fn apply(&mut self, SessionEvent { seq, time, event }: &SessionEvent) {
        let Some(message) = event.shown_message() else { return };
        if let Event::AssistantMessage(_) = event {
            let calls = message.calls().filter(|call| RECALL_TOOLS.contains(&&*call.name));
            self.recall_calls = calls.map(|call| call.id.clone()).collect();
        }
        let Some(excerpt) = self.query.excerpt(&self.text(message)) else { return };
        let hit = Hit { seq: *seq, time: *time, speaker: speaker(message).into(), excerpt };
        // Standing context is told again after each compaction.
        if let Source::Context { .. } = message.source {
            self.hits.retain(|old| (&old.speaker, &old.excerpt) != (&hit.speaker, &hit.excerpt));
        }
        self.hits.push_front(hit);
        self.more += self.hits.drain(self.most.min(self.hits.len())..).count();
    }

    fn text(&self, message: &Message) -> String {
        let is_recall = |block: &Block| match (block, &message.tool_call_id) {
            (Block::ToolCall(call), _) => self.recall_calls.contains(&call.id),
            (_, answered) => answered.as_ref().is_some_and(|id| self.recall_calls.contains(id)),
        };
        let blocks = message.content.iter().filter(|block| !is_recall(block));
        blocks.map(block_text).collect::<Vec<_>>().join("\n")
    }
}
