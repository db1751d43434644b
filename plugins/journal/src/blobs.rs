//! The `blobs` seam on the store that the row `journal` has.

use anyhow::Result;
use bytes::Bytes;
use dsh_actors::{
    Context, NoConfig, Plugin, Reply,
    seams::{Blobs, BlobsProvider, Storage},
};
use dsh_events::BlobId;

pub fn plugin() -> Plugin {
    Plugin::new("blobs", start).provides::<Blobs>().injects::<Storage>()
}

fn start(_: NoConfig, cx: &Context) -> Result<()> {
    cx.provide::<Blobs>(Box::new(StoredBlobs(cx.inject()?))).map(drop)
}

struct StoredBlobs(Storage);

impl BlobsProvider for StoredBlobs {
    fn put(&mut self, content: Bytes) -> Reply<Result<BlobId>> {
        Reply::later(self.0.with(move |store| Ok(store.put_blob(&content)?)))
    }

    fn get(&mut self, id: BlobId) -> Reply<Result<Bytes>> {
        Reply::later(self.0.with(move |store| Ok(store.blob(&id)?.into())))
    }
}
