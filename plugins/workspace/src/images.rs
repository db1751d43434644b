//! The row `images`. Every image is decoded and encoded afresh, so no provider can refuse it.

use std::{fmt::Display, io::Cursor};

use anyhow::{Result, anyhow, ensure};
use bytes::Bytes;
use dsh_actors::{
    Context, NoConfig, Plugin, Reply,
    seams::{Blobs, Images, ImagesProvider},
};
use dsh_events::Attachment;
use image::{
    DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult, Limits,
    codecs::{jpeg::JpegEncoder, png::PngEncoder},
};

use crate::tools::compute;

pub const INPUT_BYTES: u64 = Images::LARGEST;
const INPUT_SIDE: u32 = 8192;
/// The tightest limits among providers: 2000 pixels a side, and 5 MB once in base64.
const SENT_SIDE: u32 = 2000;
const SENT_BYTES: usize = 3_700_000;

pub fn plugin() -> Plugin {
    let start =
        |_: NoConfig, cx: &Context| cx.provide::<Images>(Box::new(Pasted(cx.inject()?))).map(drop);
    Plugin::new("images", start).provides::<Images>().injects::<Blobs>()
}

struct Pasted(Blobs);

impl ImagesProvider for Pasted {
    fn attach(&mut self, file: Bytes) -> Reply<Result<Attachment>> {
        let blobs = self.0.clone();
        Reply::later(async move {
            ensure!(file.len() as u64 <= INPUT_BYTES, refusal("that image", &"it is too large"));
            let picture = compute(move || prepare(&file)).await;
            picture.map_err(|error| anyhow!(refusal("that image", &error)))?.store(&blobs).await
        })
    }
}

pub fn refusal(name: &str, problem: &dyn Display) -> String {
    format!(
        "{name} cannot be shown: {problem}. It must be a whole PNG, JPEG, WebP or GIF of up to {} MiB and {INPUT_SIDE} pixels a side",
        INPUT_BYTES >> 20
    )
}

pub struct Picture {
    bytes: Vec<u8>,
    format: ImageFormat,
    size: (u32, u32),
    pub original_size: (u32, u32),
}

impl Picture {
    pub async fn store(self, blobs: &Blobs) -> Result<Attachment> {
        let Self { bytes, format, size: (width, height), .. } = self;
        Ok(Attachment {
            bytes: bytes.len() as u64,
            attachment_id: blobs.put(bytes.into()).await?,
            media_type: format.to_mime_type().into(),
            width,
            height,
            name: None,
        })
    }
}

pub fn prepare(file: &[u8]) -> ImageResult<Picture> {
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
        // Naming the encoder keeps those of the other formats out of the binary.
        image.to_rgba8().write_with_encoder(PngEncoder::new(&mut bytes))?;
    }
    for quality in [90, 70, 30] {
        if bytes.is_empty() || bytes.len() > SENT_BYTES {
            (bytes, format) = (Vec::new(), ImageFormat::Jpeg);
            JpegEncoder::new_with_quality(&mut bytes, quality).encode_image(&image.to_rgb8())?;
        }
    }
    Ok(Picture { bytes, format, size: (image.width(), image.height()), original_size })
}
