//! The `read_image` tool.

use std::time::Duration;

use dsh_actors::{
    seams::Blobs,
    tool::{Invocation, Outcome, Output, Tool, ToolError},
};
use dsh_events::{Attachment, Block, Effects};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Files,
    access::{Access, compute, shown},
};
use crate::images::{INPUT_BYTES, prepare, refusal};

pub struct ReadImage {
    pub files: Files,
    pub blobs: Blobs,
}

/// Look at a PNG, JPEG, WebP or GIF file.
#[derive(Deserialize, JsonSchema)]
pub struct Args {
    file_path: String,
}

impl Tool for ReadImage {
    type Args = Args;
    const NAME: &str = "read_image";
    const EFFECTS: Effects = Effects::ReadOnly;

    async fn run(&self, args: Args, call: &Invocation) -> Outcome {
        self.files.access(call, &args.file_path).await?.image(&self.blobs).await
    }

    fn timeout(&self) -> Option<Duration> {
        Some(Duration::from_secs(40))
    }
}

impl Access<'_> {
    pub async fn image(&self, blobs: &Blobs) -> Outcome {
        let file = self.fs.read(self.policy.clone(), self.path.clone(), INPUT_BYTES).await?;
        let name = shown(&file.path, &self.cwd).to_string();
        let refusal = |problem: &dyn std::fmt::Display| {
            ToolError::new("INVALID_IMAGE", refusal(&name, problem))
        };
        if file.truncated {
            return Err(refusal(&"it is too large"));
        }
        let picture = compute(move || prepare(&file.bytes)).await.map_err(|it| refusal(&it))?;
        let (full, attachment) = (picture.original_size, picture.store(blobs).await?);
        let Attachment { width, height, .. } = attachment;
        let mut caption = format!("{name}, {}x{}", full.0, full.1);
        if full != (width, height) {
            caption += &format!(", shown at {width}x{height}");
        }
        let attachment = Attachment { name: Some(name), ..attachment };
        let mut output = Output::text(caption);
        output.content.push(Block::Image { attachment });
        Ok(output)
    }
}
