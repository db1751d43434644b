//! The `blobs` seam on the home's blob store.

use anyhow::Result;
use bytes::Bytes;
use dsh_actors::{
    Context, NoConfig, Plugin, Reply,
    seams::{Blobs, BlobsProvider},
};
use dsh_events::BlobId;
use dsh_store::BlobStore;

pub fn plugin() -> Plugin {
    Plugin::new("blobs", start).provides::<Blobs>()
}

fn start(_: NoConfig, cx: &Context) -> Result<()> {
    cx.provide::<Blobs>(Box::new(StoredBlobs(BlobStore::new(&cx.launch.home)))).map(drop)
}

struct StoredBlobs(BlobStore);

impl BlobsProvider for StoredBlobs {
    fn put(&mut self, content: Bytes) -> Reply<Result<BlobId>> {
        let store = self.0.clone();
        Reply::blocking(move || Ok(store.put(&content)?))
    }

    fn get(&mut self, id: BlobId) -> Reply<Result<Bytes>> {
        let store = self.0.clone();
        Reply::blocking(move || Ok(store.get(&id)?.into()))
    }
}
