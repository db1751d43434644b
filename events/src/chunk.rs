//! The one stream vocabulary of all providers, and its packed form in the journal.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{CallId, Finish, Millis, Usage};

/// A piece of a streamed answer. The first delta with a new `index` opens the next block of the
/// message; an empty delta opens an empty block.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub enum Chunk {
    TextDelta {
        index: u32,
        text: String,
    },
    ReasoningDelta {
        index: u32,
        text: String,
    },
    ToolCallDelta {
        index: u32,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        id: Option<CallId>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        name: Option<String>,
        arguments_delta: String,
    },
    /// The totals so far. Only the last such chunk of an answer counts.
    Usage {
        usage: Box<Usage>,
    },
    /// An answer that lacks this chunk was cut off.
    Finish {
        reason: Finish,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        replay_state: Option<Box<Value>>,
    },
}

/// Chunks with their arrival times. Consecutive deltas of one block share an item.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case", try_from = "StoredItem")]
pub enum StreamItem {
    Chunk {
        time: Millis,
        chunk: Chunk,
    },
    TextChunks(Run),
    ReasoningChunks(Run),
    /// Argument fragments of a call that an earlier chunk named.
    ToolCallChunks(Run),
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Run {
    pub time0: Millis,
    pub index: u32,
    /// The gap before each text but the first.
    pub dt: Vec<Millis>,
    pub texts: Vec<String>,
}

/// The fields of every kind of item. To read a tagged enum, serde would first copy each of a run's texts.
#[derive(Deserialize)]
struct StoredItem {
    r#type: String,
    time: Option<Millis>,
    chunk: Option<Chunk>,
    time0: Option<Millis>,
    index: Option<u32>,
    dt: Option<Vec<Millis>>,
    texts: Option<Vec<String>>,
}

impl TryFrom<StoredItem> for StreamItem {
    type Error = String;

    fn try_from(it: StoredItem) -> Result<Self, String> {
        let run = || Some(Run { time0: it.time0?, index: it.index?, dt: it.dt?, texts: it.texts? });
        let item = match it.r#type.as_str() {
            "chunk" => it.time.zip(it.chunk).map(|(time, chunk)| Self::Chunk { time, chunk }),
            "text-chunks" => run().map(Self::TextChunks),
            "reasoning-chunks" => run().map(Self::ReasoningChunks),
            "tool-call-chunks" => run().map(Self::ToolCallChunks),
            unknown => return Err(format!("unknown variant `{unknown}`")),
        };
        item.ok_or_else(|| format!("a field of a stream's {} is missing", it.r#type))
    }
}

/// Packs chunks into [`StreamItem`]s as they arrive.
#[derive(Default)]
pub struct Packer {
    items: Vec<StreamItem>,
    last: Millis,
}

impl Packer {
    pub fn push(&mut self, time: Millis, chunk: Chunk) {
        use {Chunk::*, StreamItem as Item};
        let gap = time - std::mem::replace(&mut self.last, time);
        let run = |index, text| Run { time0: time, index, dt: Vec::new(), texts: vec![text] };
        let item = match (self.items.last_mut(), chunk) {
            (Some(Item::TextChunks(run)), TextDelta { index, text })
            | (Some(Item::ReasoningChunks(run)), ReasoningDelta { index, text })
            | (
                Some(Item::ToolCallChunks(run)),
                ToolCallDelta { index, id: None, name: None, arguments_delta: text },
            ) if run.index == index => {
                run.dt.push(gap);
                return run.texts.push(text);
            }
            (_, TextDelta { index, text }) => Item::TextChunks(run(index, text)),
            (_, ReasoningDelta { index, text }) => Item::ReasoningChunks(run(index, text)),
            (_, ToolCallDelta { index, id: None, name: None, arguments_delta }) => {
                Item::ToolCallChunks(run(index, arguments_delta))
            }
            (_, chunk) => Item::Chunk { time, chunk },
        };
        self.items.push(item);
    }

    pub fn take(&mut self) -> Vec<StreamItem> {
        std::mem::take(&mut self.items)
    }
}

impl StreamItem {
    /// The text, reasoning or arguments that it holds.
    pub fn texts(&self) -> &[String] {
        match self {
            Self::Chunk { .. } => &[],
            Self::TextChunks(run) | Self::ReasoningChunks(run) | Self::ToolCallChunks(run) => {
                &run.texts
            }
        }
    }

    /// When the item's first chunk arrived.
    pub fn time(&self) -> Millis {
        match self {
            Self::Chunk { time, .. } => *time,
            Self::TextChunks(run) | Self::ReasoningChunks(run) | Self::ToolCallChunks(run) => {
                run.time0
            }
        }
    }
}
