//! The original's messages as ours, with their images.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result};
use dsh_events::{Attachment, Block, Message, Source};
use dsh_store::Store;
use ring::digest::{SHA256, digest};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::warn;

const LARGEST_IMAGE: u64 = 32 << 20;

/// What stands in the place of an image.
const MISSING: &str = "[An image is left out here: its file is missing or damaged.]";
const OFFLOADED: &str = "[An image is left out here, to fit the limits of a request.]";

/// Copies the images that messages show from the original's home into the store.
pub struct Messages<'a> {
    objects: PathBuf,
    store: &'a Store,
}

impl<'a> Messages<'a> {
    pub fn new(home: &Path, store: &'a Store) -> Self {
        Self { objects: home.join("attachments/v1/objects"), store }
    }

    pub fn read(&self, original: &Value) -> Result<Arc<Message>> {
        let blocks = original["content"].as_array().context("a message has no content")?;
        let content = blocks.iter().map(|block| self.block(block)).collect::<Result<Vec<_>>>()?;
        let source = source(&original["source"], &content);
        Ok(Arc::new(Message {
            id: original["id"].as_str().unwrap_or_default().into(),
            tool_call_id: original["toolCallId"].as_str().map(Into::into),
            is_error: original["isError"] == true,
            ..Message::new(Deserialize::deserialize(&original["role"])?, source, content)
        }))
    }

    fn block(&self, original: &Value) -> Result<Block> {
        let attachment = match Block::deserialize(original) {
            _ if original["offloaded"] == true => return Ok(Block::text(OFFLOADED)),
            Ok(Block::Image { attachment }) => attachment,
            Ok(block) => return Ok(block),
            // A block of another kind, such as an attached file, becomes text, so the model still
            // learns its name.
            Err(_) => return Ok(Block::text(original.to_string())),
        };
        let Some(image) = self.image(&attachment) else {
            warn(&format!(
                "the image {} is not beside its log, or is damaged",
                attachment.attachment_id
            ));
            return Ok(Block::text(MISSING));
        };
        let attachment_id = self.store.put_blob(&image)?;
        Ok(Block::Image { attachment: Attachment { attachment_id, ..attachment } })
    }

    fn image(&self, attachment: &Attachment) -> Option<Vec<u8>> {
        let hash = attachment.attachment_id.as_str().strip_prefix("sha256:")?;
        (hash.len() == 64 && hash.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(())?;
        let file = self.objects.join(&hash[..2]).join(hash);
        fs::metadata(&file).ok().filter(|it| it.is_file() && it.len() <= LARGEST_IMAGE)?;
        // A damaged image would fail every request, and a link could bring in any file of the user's.
        let image = fs::read(file).ok()?;
        let actual = digest(&SHA256, &image);
        let actual: String = actual.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
        (actual == hash).then_some(image)
    }
}

/// Takes out the images at these places, which count those that are out already too.
pub fn offload(content: &[Block], places: &[usize]) -> Vec<Block> {
    let was_image = |block: &&mut Block| match &**block {
        Block::Text { text } => text == MISSING || text == OFFLOADED,
        other => matches!(other, Block::Image { .. }),
    };
    let mut content = content.to_vec();
    for (place, block) in content.iter_mut().filter(was_image).enumerate() {
        if places.contains(&place) {
            *block = Block::text(OFFLOADED);
        }
    }
    content
}

fn source(original: &Value, content: &[Block]) -> Source {
    let field = |name: &str| original[name].as_str().unwrap_or_default().to_owned();
    match field("kind").as_str() {
        "user" => Source::User,
        "tool" => Source::Tool,
        "system-prompt" => Source::SystemPrompt,
        "model" => Source::Model {
            provider: field("provider"),
            model: field("model"),
            replay_state: replay_state(&original["replayState"], content).map(Box::new),
        },
        "plugin" => Source::Plugin { plugin: field("plugin") },
        // Nothing becomes standing context, even if it was that in the original, as nothing here
        // would ever supersede it.
        other => Source::Plugin { plugin: other.into() },
    }
}

/// DeepSeek wants its reasoning back, with the signatures that it gave.
fn replay_state(original: &Value, content: &[Block]) -> Option<Value> {
    let reasons = content.iter().any(|block| matches!(block, Block::Reasoning { .. }));
    let opaque = |place: usize| match original["blocks"][place].get("signature") {
        Some(signature) => json!({"signature": signature}),
        None => json!({}),
    };
    let blocks: Vec<_> = (0..content.len()).map(opaque).collect();
    (reasons && original["response"]["kind"] == "deepseek-messages")
        .then(|| json!({"api": "anthropic-messages", "blocks": blocks}))
}
