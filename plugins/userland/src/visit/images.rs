//! Images, which a script holds by name and reads only if it asks to.

use anyhow::{Context, Result};
use base64::{Engine, prelude::BASE64_STANDARD};
use dsh_actors::seams::{Blobs, Images};
use dsh_events::{Attachment, BlobId};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Visit;

#[derive(Deserialize)]
pub struct Image {
    #[serde(rename = "imageId")]
    pub id: BlobId,
}

pub fn show_image(
    Attachment { attachment_id, media_type, width, height, .. }: &Attachment,
) -> Value {
    json!({"imageId": attachment_id, "mediaType": media_type, "width": width, "height": height})
}

/// Bytes cross to a script and back in this form.
pub fn spell(bytes: &[u8]) -> Value {
    BASE64_STANDARD.encode(bytes).into()
}

pub fn bytes_of(spelled: &str) -> Result<Vec<u8>> {
    BASE64_STANDARD.decode(spelled).context("the bytes are not in base 64")
}

impl Visit {
    /// Lets this handler use the image, whatever the plugin's permissions.
    pub(super) fn lend(&self, image: Attachment) -> Value {
        let shown = show_image(&image);
        self.images.lock().insert(image.attachment_id.clone(), image);
        shown
    }

    pub(super) async fn attach(&self, spelled: &str) -> Result<Value> {
        Ok(self.lend(self.seam::<Images>()?.attach(bytes_of(spelled)?.into()).await?))
    }

    /// The store holds more than images, so one that is only named is checked to be one.
    pub async fn attachment(&self, Image { id }: &Image) -> Result<Attachment> {
        if let Some(lent) = self.images.lock().get(id) {
            return Ok(lent.clone());
        }
        self.instance.require_conversation("an image that this handler did not make")?;
        self.seam::<Images>()?.attach(self.seam::<Blobs>()?.get(id.clone()).await?).await
    }

    pub(super) async fn image_bytes(&self, image: &Image) -> Result<Value> {
        let id = self.attachment(image).await?.attachment_id;
        Ok(spell(&self.seam::<Blobs>()?.get(id).await?))
    }
}
