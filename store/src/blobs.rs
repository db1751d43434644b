//! Content-addressed, compressed files: alone as `blobs/AB/REST-OF-THE-HASH`, many to a pack, or
//! in git's own files.
//!
//! # Collecting garbage beside writers
//!
//! A blob is alive while an event names it, and there is a moment between storing and naming.
//!
//! - Whoever fills a [`Pack`] holds a [`Lease`], a shared `flock` on `blobs/`, from before it
//!   decides that a blob is already stored until the event is synced. A collector takes that lock
//!   exclusively, reads the events that came since it began marking, and only then removes anything.
//! - Before it removes anything it adds a byte to `blobs/generation`. A writer whose next lease
//!   has another generation forgets which blobs it believed to be there.
//! - A draft that is still being filled has a `flock` on its `.pack` file, and is left alone.
//! - [`BlobStore::put`] renews its file's modification time, so a lone blob is removed only once
//!   that is an hour old.
//! - Live blobs are copied to a new pack, and that is synced and kept, before the old one goes.
//!   A reader that misses a blob reads the indexes again.
//! - All in `blobs/hints/` may be removed at any time.

use std::{
    fs::{self, File},
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    time::SystemTime,
};

use dsh_events::BlobId;

use crate::{
    At, GitObjects, Hash, Naming, Pack, Store, StoreError,
    files::{self, Keep},
    filling::Ownership,
    packs::Packs,
};

/// Clones share what they have read of the packs' indexes.
#[derive(Clone)]
pub struct BlobStore {
    pub(crate) folder: PathBuf,
    pub(crate) packs: Arc<Packs>,
    pub git: Arc<GitObjects>,
    /// A store whose bucket has what is not here.
    backing: Arc<OnceLock<Store>>,
}

/// Keeps a collector from removing anything for as long as it is held.
pub struct Lease {
    _lock: File,
    /// Differs from an earlier lease's if blobs may have been removed in between.
    pub generation: u64,
}

impl BlobStore {
    pub fn new(home: &Path) -> Self {
        let folder = home.join("blobs");
        let (packs, git) = (Packs::new(folder.join("packs")), GitObjects::new(folder.join("git")));
        Self { packs: packs.into(), git: git.into(), folder, backing: Arc::default() }
    }

    /// From now on it, and each of its clones, asks this store's bucket for what the home lacks.
    pub fn back_with(&self, store: &Store) {
        if store.bucket().is_some() {
            self.backing.get_or_init(|| store.clone());
        }
    }

    /// Readies many blobs for reading at once.
    pub fn fetch(&self, blobs: impl Iterator<Item = Hash>) -> Result<(), StoreError> {
        let Some(bucket) = self.backing.get().and_then(Store::bucket) else { return Ok(()) };
        let lacking = blobs.filter(|it| !self.packs.keeps(it));
        bucket.fetch(&Vec::from_iter(lacking.map(|it| Self::id(&it))))
    }

    /// Whether it was kept out of the bucket for a secret in it, and is not here either.
    pub fn is_withheld(&self, hash: &Hash) -> bool {
        let bucket = self.backing.get().and_then(Store::bucket);
        bucket.is_some_and(|it| it.lacks(&Self::id(hash)))
            && !self.packs.keeps(hash)
            && self.git.read(hash).is_none()
    }

    /// Once this returns, the content survives a power cut.
    pub fn put(&self, content: &[u8]) -> Result<BlobId, StoreError> {
        let (hash, _lease) = (Naming::Blake3.hash(content), self.lease()?);
        let (folder, name) = self.place(&hash);
        let renew = |file: File| file.set_modified(SystemTime::now());
        if File::open(folder.join(&name)).and_then(renew).is_err() {
            files::create_private(&folder)?;
            let compressed = zstd::bulk::compress(content, 1).at(&folder)?;
            files::replace(&folder, &name, &compressed, Keep::Durable)?;
            files::sync_folder(&self.folder)?;
        }
        Ok(Self::id(&hash))
    }

    pub fn get(&self, id: &BlobId) -> Result<Vec<u8>, StoreError> {
        self.read(&Self::hash(id).at(&self.folder)?)
    }

    pub fn read(&self, hash: &Hash) -> Result<Vec<u8>, StoreError> {
        let (folder, name) = self.place(hash);
        let path = folder.join(name);
        match (hash.naming() == Naming::Blake3).then(|| File::open(&path)) {
            Some(Err(error)) if error.kind() != ErrorKind::NotFound => Err(error).at(&path),
            Some(Ok(file)) => zstd::decode_all(file).and_then(|it| hash.verified(it)).at(&path),
            _ => self.read_packed(hash),
        }
    }

    fn read_packed(&self, hash: &Hash) -> Result<Vec<u8>, StoreError> {
        if let Some(content) = self.packs.read(hash).and_then(Result::ok) {
            return Ok(content);
        }
        self.git.read(hash).map(Ok).unwrap_or_else(|| {
            let id = Self::id(hash);
            if let Some(store) = self.backing.get()
                && store.bucket().is_some_and(|it| it.has(&id))
            {
                return store.blob(&id);
            } else if self.is_withheld(hash) {
                let detail = "it holds a secret, so the store has no copy of it".into();
                return Err(StoreError::Io { path: "a file of the snapshot".into(), detail });
            }
            self.packs.forget();
            let missing = || Err(io::Error::other(format!("blob {hash} is not there")));
            self.packs.read(hash).unwrap_or_else(|| missing().at(&self.packs.folder))
        })
    }

    pub fn id(hash: &Hash) -> BlobId {
        hash.to_string().into()
    }

    pub fn hash(id: &BlobId) -> io::Result<Hash> {
        Hash::from_hex(id.as_str())
    }

    /// A writer that stores many blobs with one sync, and skips those that any process has stored.
    pub fn pack(&self) -> Pack {
        Pack::new(self.packs.clone(), Ownership::Shared)
    }

    /// As [`Self::pack`], but the blobs go again with the value, unless [`Pack::keep`] is called.
    pub fn draft(&self) -> Pack {
        Pack::new(self.packs.clone(), Ownership::Draft)
    }

    /// Waits for a collector that is at work.
    pub fn lease(&self) -> Result<Lease, StoreError> {
        let lock = files::open_or_create(&self.folder)?;
        lock.lock_shared().at(&self.folder)?;
        let generation = fs::metadata(self.folder.join("generation")).map_or(0, |file| file.len());
        self.packs.enter_generation(generation);
        Ok(Lease { _lock: lock, generation })
    }

    /// The place of a small file that saves work and may be lost.
    pub fn hint(&self, name: &str) -> PathBuf {
        self.folder.join("hints").join(name)
    }

    pub fn write_hint(&self, name: &str, content: &[u8]) -> Result<(), StoreError> {
        let folder = self.hint("");
        files::create_private(&folder)?;
        files::replace(&folder, name, content, Keep::Disposable)
    }

    fn place(&self, hash: &Hash) -> (PathBuf, String) {
        let hex = hash.to_string();
        (self.folder.join(&hex[..2]), hex[2..].into())
    }
}
