//! The side of decoding that all protocols share: blocks, usage, and how an answer ends.

use dsh_events::{Chunk, Failure, FailureCode, Finish, Usage};
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use super::{Decoded, elements};
use crate::wire::{Api, Replay};

/// An event holds the replay state some levels down, and JSON is read to a depth of 128.
const DEEPEST_STATE: usize = 100;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Text,
    Reasoning,
    Call,
}

struct Block {
    kind: Kind,
    written: bool,
    opaque: Map<String, Value>,
    /// A call's arguments so far, and those that stand if none come.
    arguments: String,
    default_arguments: Option<String>,
}

#[derive(Default)]
pub struct Output {
    pub chunks: Vec<Chunk>,
    pub finish: Option<Finish>,
    pub ended: bool,
    /// The size of all text, reasoning and arguments so far.
    pub bytes: usize,
    blocks: Vec<Block>,
}

impl Output {
    pub fn has_blocks(&self) -> bool {
        !self.blocks.is_empty()
    }

    /// Adds a block to the message, and returns its index.
    pub fn open(&mut self, kind: Kind) -> usize {
        let (opaque, arguments) = Default::default();
        self.blocks.push(Block {
            kind,
            written: false,
            opaque,
            arguments,
            default_arguments: None,
        });
        self.emit(self.blocks.len() - 1, String::new());
        self.blocks.len() - 1
    }

    pub fn kind(&self, block: usize) -> Kind {
        self.blocks[block].kind
    }

    pub fn is_written(&self, block: usize) -> bool {
        self.blocks[block].written
    }

    /// Adds to a block's text or, for a call, to its arguments.
    pub fn write(&mut self, index: usize, text: String) {
        if !text.is_empty() {
            let block = &mut self.blocks[index];
            block.written = true;
            self.bytes += text.len();
            if block.kind == Kind::Call {
                block.arguments.push_str(&text);
            }
            self.emit(index, text);
        }
    }

    fn emit(&mut self, block: usize, text: String) {
        let index = block as u32;
        self.chunks.push(match self.blocks[block].kind {
            Kind::Text => Chunk::TextDelta { index, text },
            Kind::Reasoning => Chunk::ReasoningDelta { index, text },
            Kind::Call => {
                Chunk::ToolCallDelta { index, id: None, name: None, arguments_delta: text }
            }
        });
    }

    pub fn name_call(&mut self, block: usize, id: Option<String>, name: Option<String>) {
        if id.is_none() && name.is_none() {
            return;
        }
        let (index, id, arguments_delta) = (block as u32, id.map(Into::into), String::new());
        let opening =
            Chunk::ToolCallDelta { index, id: None, name: None, arguments_delta: String::new() };
        self.chunks.pop_if(|last| *last == opening);
        self.chunks.push(Chunk::ToolCallDelta { index, id, name, arguments_delta });
    }

    pub fn default_arguments(&mut self, block: usize, arguments: String) {
        self.blocks[block].default_arguments = Some(arguments);
    }

    /// The fields that go back to the server with this block.
    pub fn opaque(&mut self, block: usize) -> &mut Map<String, Value> {
        &mut self.blocks[block].opaque
    }

    /// Keeps those of `fields` that `item` has.
    pub fn keep(&mut self, block: usize, item: &Value, fields: &[&str]) {
        for field in fields.iter().filter(|field| !item[field].is_null()) {
            self.opaque(block).insert((*field).into(), item[field].clone());
        }
    }

    /// A server that does not count sends zeros, which must not pass for a free answer.
    pub fn report(&mut self, usage: Usage) {
        if usage != Usage::default() {
            self.chunks.push(Chunk::Usage { usage: Box::new(usage) });
        }
    }

    /// Takes the usage of Chat or Responses, whose input count includes what was cached.
    pub fn report_inclusive(&mut self, usage: &Value) {
        let count =
            |places: &[&str]| places.iter().find_map(|place| usage.pointer(place)?.as_u64());
        let Some(prompt) = count(&["/prompt_tokens", "/input_tokens"]) else { return };
        let details = usage.get("prompt_tokens_details").unwrap_or(&usage["input_tokens_details"]);
        let read = details["cached_tokens"].as_u64();
        let read = read.or(count(&["/prompt_cache_hit_tokens", "/cached_tokens"])).unwrap_or(0);
        let written = details["cache_write_tokens"].as_u64().unwrap_or(0);
        let output = count(&["/completion_tokens", "/output_tokens"]).unwrap_or(0);
        // Gemini bills thinking as output, yet counts it only in the total.
        let unlisted = count(&["/total_tokens"]).unwrap_or(0).saturating_sub(prompt);
        let reasoning = count(&[
            "/completion_tokens_details/reasoning_tokens",
            "/output_tokens_details/reasoning_tokens",
        ]);
        self.report(Usage {
            input_tokens: prompt.saturating_sub(read).saturating_sub(written),
            output_tokens: output.max(unlisted),
            cache_read_tokens: read,
            cache_write_tokens: written,
            reasoning_tokens: reasoning.unwrap_or(0),
            cost: usage["cost"].as_f64().filter(|cost| *cost >= 0.0),
        });
    }

    /// Takes a finish reason of any protocol. One that nobody has heard of is a plain stop.
    pub fn stop(&mut self, reason: &str) -> Decoded {
        let failed = |code| Err(Failure::new(code, format!("the answer ended with {reason:?}")));
        self.finish = Some(match reason.to_ascii_lowercase().as_str() {
            "" => return Ok(()),
            "length" | "max_tokens" | "max_output_tokens" | "model_length" => Finish::MaxTokens,
            "refusal" | "sensitive" | "safety" | "recitation" | "prohibited_content" => {
                Finish::Refusal
            }
            // Gemini adds which filter it was.
            filter if filter.starts_with("content_filter") => Finish::Refusal,
            "model_context_window_exceeded" => return failed(FailureCode::ContextWindowExceeded),
            "error" | "network_error" | "aborted" | "insufficient_system_resource" => {
                return failed(FailureCode::Server);
            }
            other if other == "schema_enforcement_failed" || other.contains("malformed") => {
                return failed(FailureCode::Server);
            }
            _ => Finish::Stop,
        });
        Ok(())
    }

    /// Ends the answer with its finish chunk, unless it was cut off.
    pub fn close(&mut self, api: Api, prefix: Option<String>) -> Decoded {
        let calls: Vec<_> =
            (0..self.blocks.len()).filter(|n| self.kind(*n) == Kind::Call).collect();
        for &call in &calls {
            if self.blocks[call].arguments.trim().is_empty() {
                let arguments = self.blocks[call].default_arguments.take();
                self.write(call, arguments.unwrap_or_else(|| "{}".into()));
            }
        }
        let parses =
            |n: &usize| serde_json::from_str::<IgnoredAny>(&self.blocks[*n].arguments).is_ok();
        let implied = (self.ended && calls.iter().all(parses)).then_some(Finish::Stop);
        let reason = match self.finish.or(implied) {
            None => return Err(Failure::new(FailureCode::Transport, "the answer was cut off")),
            Some(Finish::Stop) if !calls.is_empty() => Finish::ToolCalls,
            Some(reason) => reason,
        };
        let has_state = |block: &Block| block.kind == Kind::Reasoning || !block.opaque.is_empty();
        let replay_state = self.blocks.iter().any(has_state).then(|| {
            let blocks = self.blocks.drain(..).map(|block| block.opaque).collect();
            Box::new(serde_json::json!(Replay { api, prefix, blocks }))
        });
        if replay_state.as_deref().is_some_and(|state| depth(state) > DEEPEST_STATE) {
            let why = format!("it sent a field that is nested over {DEEPEST_STATE} deep");
            return Err(Failure::new(FailureCode::Server, why));
        }
        self.chunks.push(Chunk::Finish { reason, replay_state });
        Ok(())
    }
}

fn depth(value: &Value) -> usize {
    let fields = value.as_object().into_iter().flat_map(Map::values);
    fields.chain(elements(value)).map(|inner| 1 + depth(inner)).max().unwrap_or(0)
}
