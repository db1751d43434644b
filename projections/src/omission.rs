//! What stands in the history for a message that is left out of the context.

use dsh_events::{Block, Message, MessagePart, Source, ToolCall};

/// The message keeps its place, and its calls their ids, so that every result still has its call.
pub fn without(message: &Message, part: MessagePart) -> Message {
    let kept = |block: &Block| match (block, part) {
        (Block::Image { .. }, MessagePart::Images) => {
            Some(Block::text("[An image is left out here: the model's server refused it.]"))
        }
        (_, MessagePart::Images) => Some(block.clone()),
        (Block::Reasoning { .. }, _) => None,
        (_, MessagePart::Reasoning) => Some(block.clone()),
        (Block::ToolCall(call), MessagePart::Content) => {
            Some(Block::ToolCall(ToolCall { arguments: "{}".into(), ..call.clone() }))
        }
        (_, MessagePart::Content) => None,
    };
    let note = (part == MessagePart::Content).then(|| Block::text("[This content is left out.]"));
    let content = note.into_iter().chain(message.content.iter().filter_map(kept)).collect();
    let mut message = Message { content, ..message.clone() };
    if let Source::Model { replay_state, .. } = &mut message.source {
        replay_state.take_if(|_| part != MessagePart::Images);
    }
    message
}
