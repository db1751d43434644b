//! The `read_image` tool. Every image is decoded and encoded afresh, so no provider can refuse it.

use std::{io::Cursor, time::Duration};

use dsh_actors::{
    seams::Blobs,
    tool::{Invocation, Outcome, Output, Tool, ToolError},
};
use dsh_events::{Attachment, Block, Effects};
use image::{
    DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult, Limits,
    codecs::jpeg::JpegEncoder,
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Files,
    access::{compute, shown},
};

const INPUT_BYTES: u64 = 20 << 20;
const INPUT_SIDE: u32 = 8192;
/// The tightest limits among providers: 2000 pixels a side, and 5 MB once in base64.
const SENT_SIDE: u32 = 2000;
const SENT_BYTES: usize = 3_700_000;

pub struct ReadImage {
    pub files: Files,
    pub blobs: Blobs,
}

/// Look at a PNG, JPEG, WebP or GIF file.
#[derive(Deserialize, JsonSchema)]
pub struct Args {
    file_path: String,
}

struct Picture {
    bytes: Vec<u8>,
    format: ImageFormat,
    size: (u32, u32),
    original_size: (u32, u32),
}

impl Tool for ReadImage {
    type Args = Args;
    const NAME: &str = "read_image";
    const EFFECTS: Effects = Effects::ReadOnly;

    async fn run(&self, args: Args, call: &Invocation) -> Outcome {
        let access = self.files.access(call, &args.file_path).await?;
        let file = access.fs.read(access.policy, access.path, INPUT_BYTES).await?;
        let name = shown(&file.path, &access.cwd).to_string();
        let refusal = |problem: &dyn std::fmt::Display| {
            let message = format!(
                "{name} cannot be shown: {problem}. It must be a whole PNG, JPEG, WebP or GIF of up to {} MiB and {INPUT_SIDE} pixels a side",
                INPUT_BYTES >> 20
            );
            ToolError::new("INVALID_IMAGE", message)
        };
        if file.truncated {
            return Err(refusal(&"it is too large"));
        }
        let picture = compute(move || prepare(&file.bytes)).await.map_err(|it| refusal(&it))?;
        let Picture { bytes, format, size: (width, height), original_size: full } = picture;
        let mut caption = format!("{name}, {}x{}", full.0, full.1);
        if full != (width, height) {
            caption += &format!(", shown at {width}x{height}");
        }
        let attachment = Attachment {
            bytes: bytes.len() as u64,
            attachment_id: self.blobs.put(bytes.into()).await?,
            media_type: format.to_mime_type().into(),
            width,
            height,
            name: Some(name),
        };
        let mut output = Output::text(caption);
        output.content.push(Block::Image { attachment });
        Ok(output)
    }

    fn timeout(&self) -> Option<Duration> {
        Some(Duration::from_secs(40))
    }
}

fn prepare(file: &[u8]) -> ImageResult<Picture> {
    let mut reader = ImageReader::new(Cursor::new(file)).with_guessed_format()?;
    let mut limits = Limits::default();
    (limits.max_image_width, limits.max_image_height) = (Some(INPUT_SIDE), Some(INPUT_SIDE));
    reader.limits(limits);
    let is_photo = reader.format() == Some(ImageFormat::Jpeg);
    let mut decoder = reader.into_decoder()?;
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);
    let original_size = (image.width(), image.height());
    if image.width().max(image.height()) > SENT_SIDE {
        image = image.thumbnail(SENT_SIDE, SENT_SIDE);
    }
    let (mut bytes, mut format) = (Vec::new(), ImageFormat::Png);
    if !is_photo {
        image.to_rgba8().write_to(&mut Cursor::new(&mut bytes), format)?;
    }
    for quality in [90, 70, 30] {
        if bytes.is_empty() || bytes.len() > SENT_BYTES {
            (bytes, format) = (Vec::new(), ImageFormat::Jpeg);
            JpegEncoder::new_with_quality(&mut bytes, quality).encode_image(&image.to_rgb8())?;
        }
    }
    Ok(Picture { bytes, format, size: (image.width(), image.height()), original_size })
}
