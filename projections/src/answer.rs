//! Folds a stream of chunks into the answer that it spells.

use std::collections::{HashMap, HashSet};

use dsh_events::{
    Block, Chunk, Failure, FailureCode, Finish, Message, RequestConfig, Role, Source, ToolCall,
    Usage,
};
use serde_json::Value;

#[derive(Default)]
pub struct AnswerBuilder {
    blocks: Vec<Block>,
    /// Where the block of each stream index is.
    places: HashMap<u32, usize>,
    /// The index and place of the latest delta, which the next one nearly always shares.
    latest: Option<(u32, usize)>,
    usage: Option<Usage>,
    finish: Option<(Finish, Option<Box<Value>>)>,
}

pub struct Answer {
    pub message: Message,
    pub finish: Finish,
    pub usage: Option<Usage>,
}

impl AnswerBuilder {
    pub fn push(&mut self, chunk: &Chunk) {
        match chunk {
            Chunk::TextDelta { index, text: more } => {
                if let Block::Text { text } = self.block(*index, || Block::text("")) {
                    text.push_str(more);
                }
            }
            Chunk::ReasoningDelta { index, text: more } => {
                if let Block::Reasoning { text } =
                    self.block(*index, || Block::Reasoning { text: String::new() })
                {
                    text.push_str(more);
                }
            }
            Chunk::ToolCallDelta { index, id, name, arguments_delta } => {
                if let Block::ToolCall(call) =
                    self.block(*index, || Block::ToolCall(ToolCall::default()))
                {
                    if let Some(id) = id {
                        call.id = id.clone();
                    }
                    if let Some(name) = name {
                        call.name = name.clone();
                    }
                    call.arguments.push_str(arguments_delta);
                }
            }
            Chunk::Usage { usage } => self.usage = Some(**usage),
            Chunk::Finish { reason, replay_state } => {
                self.finish = Some((*reason, replay_state.clone()))
            }
        }
    }

    fn block(&mut self, index: u32, open: impl FnOnce() -> Block) -> &mut Block {
        let place = match self.latest {
            Some((latest, place)) if latest == index => place,
            _ => *self.places.entry(index).or_insert_with(|| {
                self.blocks.push(open());
                self.blocks.len() - 1
            }),
        };
        self.latest = Some((index, place));
        &mut self.blocks[place]
    }

    /// A call with a missing or repeated id gets one made from `salt`, which is unique in the session.
    pub fn finish(mut self, config: &RequestConfig, salt: u64) -> Result<Answer, Failure> {
        let Some((finish, replay_state)) = self.finish else {
            return Err(Failure::new(
                FailureCode::Transport,
                "the answer was cut off before its end",
            ));
        };
        let blank = |block: &Block| matches!(block, Block::Text { text } | Block::Reasoning { text } if text.trim().is_empty());
        let cut_short = matches!(finish, Finish::MaxTokens | Finish::Refusal);
        if !cut_short && self.blocks.iter().all(blank) {
            return Err(Failure::new(FailureCode::EmptyResponse, "the model's answer was empty"));
        }
        // A call from an unfinished answer may be half of what was meant, so it never runs.
        self.blocks.retain(|block| !(cut_short && matches!(block, Block::ToolCall(_))));
        let mut seen = HashSet::new();
        for (place, block) in self.blocks.iter_mut().enumerate() {
            if let Block::ToolCall(call) = block
                && (call.id.as_str().is_empty() || !seen.insert(call.id.clone()))
            {
                call.id = format!("call_{salt}_{place}").into();
            }
        }
        let source = Source::Model {
            provider: config.provider.clone(),
            model: config.model.clone(),
            replay_state,
        };
        Ok(Answer {
            message: Message::new(Role::Assistant, source, self.blocks),
            finish,
            usage: self.usage,
        })
    }
}
