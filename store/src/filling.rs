//! Adds blobs to a pack, many to one sync. `packs.rs` has the layout.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
    fs::{self, File},
    io::{self, ErrorKind},
    os::unix::fs::FileExt,
    path::Path,
    sync::{Arc, LazyLock},
};

use parking_lot::{Mutex, RwLock};
use zstd::bulk::Compressor;

use crate::{
    At, Hash, Naming, StoreError,
    files::{self, open_private},
    git::Borrowed,
    packs::{ENTRY_BYTES, Level, Packs, Span},
    syncs::Syncing,
};

const BUFFER_BYTES: usize = 1 << 20;
/// A writer commits this much unasked, so that a kill wastes little and others get their turn.
const BATCH_BYTES: u64 = 16 << 20;

thread_local! {
    // Each thread keeps a compressor, as setting one up costs more than compressing a small file.
    static COMPRESSOR: RefCell<io::Result<Compressor<'static>>> = RefCell::new(Compressor::new(1));
}

fn compress(naming: Naming, content: &[u8]) -> io::Result<Vec<u8>> {
    COMPRESSOR.with_borrow_mut(|zstd| {
        let zstd = zstd.as_mut().map_err(|error| error.kind())?;
        // The rest are mainly listings, which are mostly hashes. Levels below zero spend no time on coding single bytes.
        zstd.set_compression_level(if naming == Naming::GitBlob { 1 } else { -1 })?;
        zstd.compress(content)
    })
}

/// A writer of blobs. It touches nothing on disk until it is given one that is not stored yet.
pub struct Pack {
    packs: Arc<Packs>,
    filling: Mutex<Filling>,
    borrowed: RwLock<Borrowed>,
}

/// A commit whose syncs may still be under way.
#[must_use]
#[derive(Clone)]
pub struct Committing(Option<Arc<Outcome>>);

/// Whoever asks first does the waiting.
type Outcome = LazyLock<Result<(), StoreError>, Box<dyn FnOnce() -> Result<(), StoreError> + Send>>;

impl Committing {
    pub fn wait(self) -> Result<(), StoreError> {
        self.0.map_or(Ok(()), |outcome| LazyLock::force(&outcome).clone())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ownership {
    /// It writes to the home's shared pack.
    Shared,
    /// It has a pack of its own, which goes when it does.
    Draft,
    Kept,
}

struct Filling {
    ownership: Ownership,
    /// The files of a shared pack are open only while it is this writer's turn.
    files: Option<Files>,
    /// What is to follow the content that has been written.
    buffer: Vec<u8>,
    pending: HashMap<Hash, Span>,
    /// What a draft has committed.
    drafted: HashSet<Hash>,
    /// How many bytes of content it has taken in all.
    added: u64,
}

struct Files {
    path: Arc<Path>,
    content: File,
    index: File,
    committed: Level,
    written: u64,
    /// The lock that makes this the shared pack's only writer.
    _turn: Option<File>,
}

impl Pack {
    pub(crate) fn new(packs: Arc<Packs>, ownership: Ownership) -> Self {
        let (files, buffer, pending, drafted, added) = Default::default();
        let filling = Filling { ownership, files, buffer, pending, drafted, added }.into();
        Self { packs, filling, borrowed: RwLock::default() }
    }

    /// Whether the blob is in this pack, in a kept one, or in a file that it has borrowed.
    pub fn has(&self, hash: &Hash) -> bool {
        self.borrowed.read().has(hash) || self.filling.lock().has(&self.packs, hash)
    }

    /// Stores no more of the objects in this pack of [`crate::GitObjects`].
    pub fn borrow(&self, place: &Path) {
        self.borrowed.write().add(place);
    }

    pub fn added_bytes(&self) -> u64 {
        self.filling.lock().added
    }

    /// The blob can be read, and survives a power cut, after the next [`Self::commit`].
    pub fn add(&self, naming: Naming, content: &[u8]) -> Result<Hash, StoreError> {
        let (hash, folder) = (naming.hash(content), &self.packs.folder);
        if self.has(&hash) {
            return Ok(hash);
        }
        let compressed = compress(naming, content).at(folder)?;
        let length = |bytes: &[u8]| bytes.len().try_into().or(Err(ErrorKind::FileTooLarge.into()));
        let (stored, size) = (length(&compressed).at(folder)?, length(content).at(folder)?);
        let mut filling = self.filling.lock();
        let (start, written) = filling.open(&self.packs).map(|it| (it.committed, it.written))?;
        // Another thread, or the process whose turn it was, may have stored it meanwhile.
        if !filling.has(&self.packs, &hash) {
            let offset = written + filling.buffer.len() as u64;
            filling.buffer.extend(compressed);
            filling.pending.insert(hash, Span { offset, stored, size });
            filling.added += u64::from(size);
        }
        if written - start.content > BATCH_BYTES {
            filling.begin_commit(&self.packs)?.wait()?;
        } else if filling.buffer.len() > BUFFER_BYTES {
            filling.flush()?;
        }
        Ok(hash)
    }

    pub fn commit(&self) -> Result<(), StoreError> {
        self.begin_commit()?.wait()
    }

    /// The blobs can be read at once. No event that names them may be stored before [`Committing::wait`] has succeeded.
    pub fn begin_commit(&self) -> Result<Committing, StoreError> {
        self.filling.lock().begin_commit(&self.packs)
    }

    /// Forgets what was added since the last commit, and what was borrowed. Call it after a failed
    /// write or sync, and when a collector has been at work.
    pub fn reset(&self) {
        let mut filling = self.filling.lock();
        (filling.buffer, filling.pending) = Default::default();
        filling.end_turn();
        *self.borrowed.write() = Borrowed::default();
    }

    /// Makes a draft, with all that is later added to it, outlast this value.
    pub fn keep(&self) {
        let mut filling = self.filling.lock();
        if filling.ownership == Ownership::Draft {
            filling.ownership = Ownership::Kept;
            if let Some(Files { path, .. }) = &filling.files {
                // Left as a draft it is as readable, and only costs others a second copy.
                fs::rename(path.with_extension("draft"), path.with_extension("index")).ok();
                self.packs.forget();
            }
        }
    }

    pub fn is_kept(&self) -> bool {
        self.filling.lock().ownership != Ownership::Draft
    }
}

impl Filling {
    fn has(&self, packs: &Packs, hash: &Hash) -> bool {
        self.pending.contains_key(hash) || self.drafted.contains(hash) || packs.keeps(hash)
    }

    fn open(&mut self, packs: &Packs) -> Result<&Files, StoreError> {
        let files = match self.files.take() {
            Some(files) => files,
            None if self.ownership == Ownership::Shared => Files::shared(packs)?,
            None => Files::own(&packs.folder, self.ownership)?,
        };
        Ok(self.files.insert(files))
    }

    fn flush(&mut self) -> Result<(), StoreError> {
        if let Some(files) = &mut self.files {
            files.content.write_all_at(&self.buffer, files.written).at(&files.path)?;
            files.written += std::mem::take(&mut self.buffer).len() as u64;
        }
        Ok(())
    }

    fn begin_commit(&mut self, packs: &Arc<Packs>) -> Result<Committing, StoreError> {
        self.flush()?;
        let Some(mut files) = self.files.take_if(|_| !self.pending.is_empty()) else {
            self.end_turn();
            return Ok(Committing(None));
        };
        let (path, mut entries) =
            (files.path.clone(), Vec::with_capacity(self.pending.len() * ENTRY_BYTES));
        self.pending.iter().for_each(|(hash, span)| span.encode(hash, &mut entries));
        let indexed = files.index.write_all_at(&entries, files.committed.index);
        let indexed = indexed.and_then(|()| Syncing::of_data(&files.index));
        if self.ownership != Ownership::Shared {
            self.files.insert(files).sync(indexed, &entries).at(&path)?;
            self.drafted.extend(std::mem::take(&mut self.pending).into_keys());
            packs.learn(&path, self.ownership == Ownership::Kept, &entries);
            return Ok(Committing(None));
        }
        self.pending = HashMap::new();
        // Until they are synced they count as a draft's, on which no writer relies.
        packs.learn(&path, false, &entries);
        let packs = packs.clone();
        let end_turn = move || {
            files.sync(indexed, &entries).map(|()| packs.learn(&files.path, true, &entries))
        };
        let syncing = Syncing::start(end_turn).at(&path)?;
        Ok(Committing(Some(Arc::new(Outcome::new(Box::new(move || syncing.wait().at(&path)))))))
    }

    fn end_turn(&mut self) {
        self.files.take_if(|_| self.ownership == Ownership::Shared);
    }
}

impl Files {
    /// Syncs the content beside the index, which takes a disk hardly longer than one of them.
    fn sync(&mut self, indexed: io::Result<Syncing>, entries: &[u8]) -> io::Result<()> {
        indexed
            .and_then(|index| self.content.sync_data().and(index.wait()))
            .inspect_err(|_| drop(self.content.set_len(self.committed.content)))?;
        let index = self.committed.index + entries.len() as u64;
        self.committed = Level { content: self.written, index };
        Ok(())
    }

    /// Waits until no other writer has the shared pack, and opens it.
    fn shared(packs: &Packs) -> Result<Self, StoreError> {
        let folder = &packs.folder;
        let turn = files::open_or_create(folder)?;
        turn.lock().at(folder)?;
        let (path, committed) = packs.catch_up().at(folder)?;
        let (content, index) = (open_private(&path)?, open_private(&path.with_extension("index"))?);
        // What a killed writer left must not pass for blobs that a power cut has kept from the disk.
        if content.metadata().at(&path)?.len() > committed.content {
            content.set_len(committed.content).and_then(|()| content.sync_data()).at(&path)?;
        }
        if committed.index == 0 {
            folder.ancestors().take(3).try_for_each(files::sync_folder)?;
        }
        Ok(Self { path, content, index, committed, written: committed.content, _turn: Some(turn) })
    }

    fn own(folder: &Path, ownership: Ownership) -> Result<Self, StoreError> {
        files::create_private(folder)?;
        let mut named = tempfile::Builder::new();
        let draft =
            named.prefix("").suffix(".pack").rand_bytes(16).tempfile_in(folder).at(folder)?;
        let (content, path) = draft.keep().map_err(|error| error.error).at(folder)?;
        content.lock().at(&path)?;
        let kind = if ownership == Ownership::Kept { "index" } else { "draft" };
        let index = open_private(&path.with_extension(kind))?;
        folder.ancestors().take(3).try_for_each(files::sync_folder)?;
        let (path, committed) = (path.into(), Level::default());
        Ok(Self { path, content, index, committed, written: 0, _turn: None })
    }
}

impl Drop for Pack {
    fn drop(&mut self) {
        let filling = self.filling.get_mut();
        filling.end_turn();
        if let Some(Files { path, .. }) = &filling.files
            && (filling.ownership == Ownership::Draft || filling.drafted.is_empty())
        {
            for kind in ["draft", "index", "pack"] {
                fs::remove_file(path.with_extension(kind)).ok();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::{BlobStore, Naming::Blake3, paths_in};

    #[test]
    fn a_draft_is_readable_at_once_and_nobody_else_relies_on_it() {
        let home = tempfile::tempdir().unwrap();
        let store = || BlobStore::new(home.path());
        let (draft, other) = (store().draft(), store().draft());
        let [lost, shared] = [&b"lost"[..], b"shared"].map(|it| draft.add(Blake3, it).unwrap());
        draft.commit().unwrap();
        let reader = store();
        assert_eq!(reader.read(&shared).unwrap(), b"shared");
        other.add(Blake3, b"shared").and_then(|_| other.commit()).unwrap();
        other.keep();
        drop((draft, other));
        assert_eq!(reader.read(&shared).unwrap(), b"shared");
        assert!(reader.read(&lost).is_err());
        assert!(store().draft().has(&shared));
    }

    #[test]
    fn a_blob_can_be_read_while_its_commit_is_under_way() {
        let home = tempfile::tempdir().unwrap();
        let store = BlobStore::new(home.path());
        let pack = store.pack();
        let (hash, committing) = (pack.add(Blake3, b"new").unwrap(), pack.begin_commit().unwrap());
        assert_eq!(store.read(&hash).unwrap(), b"new");
        committing.wait().unwrap();
        assert!(pack.has(&hash) && BlobStore::new(home.path()).pack().has(&hash));
    }

    #[test]
    fn writers_that_start_at_once_store_each_content_once() {
        let home = tempfile::tempdir().unwrap();
        let contents: Vec<_> = (0..200).map(|n| format!("content {n}").into_bytes()).collect();
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    let pack = BlobStore::new(home.path()).pack();
                    for batch in contents.chunks(7) {
                        batch.iter().for_each(|it| _ = pack.add(Blake3, it).unwrap());
                        pack.commit().unwrap();
                    }
                });
            }
        });
        let (store, packs) = (BlobStore::new(home.path()), home.path().join("blobs/packs"));
        assert!(contents.iter().all(|it| store.read(&Blake3.hash(it)).unwrap() == *it));
        assert_eq!(paths_in(&packs).len(), 2);
        assert_eq!(packs.join("shared-0.index").metadata().unwrap().len(), 200 * 48);
    }

    #[test]
    fn what_a_shared_pack_has_lost_is_stored_again() {
        let home = tempfile::tempdir().unwrap();
        let add = |content: &[u8]| {
            let pack = BlobStore::new(home.path()).pack();
            pack.add(Blake3, content).and_then(|hash| pack.commit().map(|()| hash)).unwrap()
        };
        add(b"lost");
        std::fs::write(home.path().join("blobs/packs/shared-0.pack"), "").unwrap();
        add(b"something longer, which could take its place");
        assert_eq!(BlobStore::new(home.path()).read(&add(b"lost")).unwrap(), b"lost");
    }
}
