//! Content too large or too binary for an event.

use bytes::Bytes;
use dsh_events::{Attachment, BlobId};

use crate::seam;

seam! {
    /// Content-addressed storage, shared by all sessions of a home.
    pub Blobs: BlobsProvider = "blobs" {
        /// Once this returns the content is durable, so an event may name it.
        fn put(content: Bytes) -> Result<BlobId, anyhow::Error>;
        fn get(id: BlobId) -> Result<Bytes, anyhow::Error>;
    }
}

seam! {
    /// The images that people add to their messages.
    pub Images: ImagesProvider = "images" {
        /// Stores a PNG, JPEG, WebP or GIF in a size and an encoding that every provider takes.
        fn attach(file: Bytes) -> Result<Attachment, anyhow::Error>;
    }
}

impl Images {
    /// The size in bytes of the largest file that can be attached.
    pub const LARGEST: u64 = 20 << 20;

    /// Whether the path has the extension of an image that can be attached.
    pub fn is_named_as_one(path: &std::path::Path) -> bool {
        let is = |ending| path.extension().is_some_and(|it| it.eq_ignore_ascii_case(ending));
        ["png", "jpg", "jpeg", "webp", "gif"].into_iter().any(is)
    }
}
