//! The store: the trees of a home, together with those of a bucket.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use dsh_events::{BlobId, SessionId};
use dsh_records::{
    Store,
    provider::{StoreProvider, TreeProvider},
    replica::Bucket,
};

use crate::{
    Address, Packer, Result,
    catalogue::Catalogue,
    copy::Copy,
    layout::RUNS,
    objects::Objects,
    removal,
    site::{Memory, Site},
    tree::{BucketTree, Listed},
};

/// Opens a store without touching the disk or the bucket. `packer` is called for each tree that is taken over.
pub fn in_bucket(
    home: &Path,
    address: Address,
    packer: impl Fn() -> Box<dyn Packer> + Send + Sync + 'static,
) -> Store {
    Store::new(Provider(Arc::new(Site {
        address: address.to_string(),
        home: home.into(),
        disk: dsh_store::on_disk(home),
        objects: Objects::new(address),
        catalogue: Catalogue::new(home),
        packer: Box::new(packer),
        memory: Memory::default(),
    })))
}

struct Provider(Arc<Site>);

impl StoreProvider for Provider {
    fn trees(&self) -> Result<Vec<(SessionId, Arc<dyn TreeProvider>)>> {
        let (site, all) = (&self.0, self.0.objects.list(RUNS, None)?);
        let ids = all.iter().filter_map(|it| it.key.strip_prefix(RUNS)?.strip_prefix('/'));
        let mut copies: HashMap<_, _> = ids.map(|id| (SessionId::from(id), None)).collect();
        for (id, tree) in site.disk.provider().trees()? {
            copies.insert(id.clone(), Some(Copy::of(site, &id, tree)));
        }
        let listed = Arc::new(Listed { all, runs: OnceLock::new() });
        let tree =
            |id: &SessionId, copy| Arc::new(BucketTree::new(site, id, copy, Some(listed.clone())));
        Ok(copies.into_iter().map(|(id, copy)| (id.clone(), tree(&id, copy) as _)).collect())
    }

    fn tree(&self, id: &SessionId) -> Option<Arc<dyn TreeProvider>> {
        let copy = Copy::find(&self.0, id);
        let (is_here, tree) = (copy.is_some(), BucketTree::new(&self.0, id, copy, None));
        // If the bucket cannot say, using the tree tells the user why.
        (is_here || !matches!(tree.look_up(), Ok(None))).then(|| Arc::new(tree) as _)
    }

    fn create(&self, id: &SessionId, staged: bool) -> Result<Arc<dyn TreeProvider>> {
        let copy = Copy::of(&self.0, id, self.0.disk.provider().create(id, staged)?);
        Ok(Arc::new(BucketTree::new(&self.0, id, Some(copy), None)))
    }

    fn is_staging(&self) -> bool {
        self.0.disk.is_staging()
    }

    fn put_blob(&self, content: &[u8]) -> Result<BlobId> {
        self.0.disk.put_blob(content)
    }

    fn blob(&self, id: &BlobId) -> Result<Vec<u8>> {
        match self.has(id) {
            true => self.0.catalogue.read(&self.0.objects, id),
            false => self.0.disk.blob(id),
        }
    }

    fn leftovers(&self) -> Result<Vec<PathBuf>> {
        self.0.disk.leftovers()
    }

    fn bucket(&self) -> Option<&dyn Bucket> {
        Some(self)
    }
}

impl Bucket for Provider {
    fn address(&self) -> &str {
        &self.0.address
    }

    fn home(&self) -> Store {
        self.0.disk.clone()
    }

    fn has(&self, blob: &BlobId) -> bool {
        self.0.catalogue.has(blob)
    }

    fn lacks(&self, blob: &BlobId) -> bool {
        self.0.catalogue.lacks(blob)
    }

    fn fetch(&self, blobs: &[BlobId]) -> Result<()> {
        self.0.catalogue.fetch(&self.0.objects, blobs)
    }

    fn collect_garbage(&self) -> Result<u64> {
        removal::collect_garbage(&self.0)
    }
}
