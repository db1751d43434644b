//! Content-addressed, compressed files: `blobs/AB/REST-OF-THE-HASH`.

use std::{
    fs,
    io::{Error, ErrorKind},
    path::{Path, PathBuf},
};

use dsh_events::BlobId;

use crate::{
    error::{At, StoreError},
    files::{self, Keep},
};

#[derive(Clone)]
pub struct BlobStore {
    folder: PathBuf,
}

impl BlobStore {
    pub fn new(home: &Path) -> Self {
        Self { folder: home.join("blobs") }
    }

    /// Once this returns, the content survives a power cut.
    pub fn put(&self, content: &[u8]) -> Result<BlobId, StoreError> {
        let hash = blake3::hash(content);
        let (folder, name) = self.place(&hash);
        if !folder.join(&name).exists() {
            files::create_private(&folder)?;
            files::replace(
                &folder,
                &name,
                &zstd::bulk::compress(content, 1).at(&folder)?,
                Keep::Durable,
            )?;
            files::sync_folder(&self.folder)?;
        }
        Ok(hash.to_hex().as_str().into())
    }

    pub fn get(&self, id: &BlobId) -> Result<Vec<u8>, StoreError> {
        let invalid = |problem: String| Error::new(ErrorKind::InvalidData, problem);
        let hash = blake3::Hash::from_hex(id.as_str())
            .map_err(|_| invalid(format!("{id:?} is not a blob's id")))
            .at(&self.folder)?;
        let (folder, name) = self.place(&hash);
        let path = folder.join(name);
        let content = fs::File::open(&path).and_then(zstd::decode_all).at(&path)?;
        if blake3::hash(&content) != hash {
            return Err(invalid("its content does not match its name".into())).at(&path);
        }
        Ok(content)
    }

    fn place(&self, hash: &blake3::Hash) -> (PathBuf, String) {
        let hex = hash.to_hex();
        (self.folder.join(&hex[..2]), hex[2..].into())
    }
}
