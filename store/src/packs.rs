//! Many blobs in one file: `blobs/packs/NAME.pack`, with `NAME.index` saying where each is.
//!
//! Both files only grow, and have one writer. Content is synced before it is indexed, so an entry
//! is never ahead of its blob. Until its writer decides to keep a pack, the index is `NAME.draft`:
//! anyone may read from such a pack, and no other writer relies on it.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
    fs::{self, File},
    io::{self, ErrorKind},
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::{Path, PathBuf},
    sync::Arc,
};

use blake3::Hash;
use parking_lot::Mutex;
use zstd::bulk::{Compressor, Decompressor};

use crate::{
    blobs::verified,
    error::{At, StoreError},
    files,
};

/// A hash, then the offset, the stored length and the content's length, all little-endian.
pub(crate) const ENTRY_BYTES: usize = 32 + 8 + 4 + 4;
const BUFFER_BYTES: usize = 1 << 20;

thread_local! {
    // Setting one up costs more than a small file does.
    static COMPRESSOR: RefCell<io::Result<Compressor<'static>>> = RefCell::new(Compressor::new(1));
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub offset: u64,
    pub stored: u32,
    pub size: u32,
}

impl Span {
    pub fn encode(self, hash: &Hash, entries: &mut Vec<u8>) {
        entries.extend(hash.as_bytes());
        entries.extend(self.offset.to_le_bytes());
        entries.extend([self.stored, self.size].into_iter().flat_map(u32::to_le_bytes));
    }

    pub fn decode(entry: &[u8]) -> Option<(Hash, Self)> {
        let (hash, rest) = entry.split_first_chunk()?;
        let (offset, rest) = rest.split_first_chunk()?;
        let (stored, size) = rest.split_first_chunk()?;
        let (stored, size) =
            (u32::from_le_bytes(*stored), u32::from_le_bytes(*size.first_chunk()?));
        Some((Hash::from_bytes(*hash), Self { offset: u64::from_le_bytes(*offset), stored, size }))
    }
}

#[derive(Clone)]
struct Place {
    pack: Arc<Path>,
    kept: bool,
    span: Span,
}

/// All the packs of a home. Their indexes are read when first needed.
pub(crate) struct Packs {
    folder: PathBuf,
    index: Mutex<Index>,
}

#[derive(Default)]
struct Index {
    generation: u64,
    places: Option<HashMap<Hash, Place>>,
}

impl Packs {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, index: Mutex::default() }
    }

    pub fn enter_generation(&self, generation: u64) {
        let mut index = self.index.lock();
        if index.generation != generation {
            *index = Index { generation, places: None };
        }
    }

    pub fn read(&self, hash: &Hash) -> Result<Vec<u8>, StoreError> {
        self.read_as_indexed(hash).or_else(|_| {
            self.index.lock().places = None;
            self.read_as_indexed(hash)
        })
    }

    fn read_as_indexed(&self, hash: &Hash) -> Result<Vec<u8>, StoreError> {
        let missing = || io::Error::other(format!("blob {hash} is not there"));
        let Place { pack, span, .. } = self.find(hash).ok_or_else(missing).at(&self.folder)?;
        let mut stored = vec![0; span.stored as usize];
        File::open(&pack)
            .and_then(|file| file.read_exact_at(&mut stored, span.offset))
            .at(&pack)?;
        DECOMPRESSOR
            .with_borrow_mut(|zstd| zstd.decompress(&stored, span.size as usize))
            .and_then(|content| verified(content, hash))
            .at(&pack)
    }

    fn find(&self, hash: &Hash) -> Option<Place> {
        self.index.lock().places.get_or_insert_with(|| self.load()).get(hash).cloned()
    }

    /// A pack that cannot be read holds nothing: its blobs are missed, or stored again.
    fn load(&self) -> HashMap<Hash, Place> {
        let mut places = HashMap::<Hash, Place>::new();
        let paths = fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|it| it.path());
        for pack in paths.filter(|path| path.extension().is_some_and(|kind| kind == "pack")) {
            // In this order, because a draft may be renamed at any moment.
            let read = |kind, kept| Some((fs::read(pack.with_extension(kind)).ok()?, kept));
            let Some((entries, kept)) = read("draft", false).or_else(|| read("index", true)) else {
                continue;
            };
            let length = fs::metadata(&pack).map_or(0, |file| file.len());
            let pack = Arc::<Path>::from(pack);
            places.reserve(entries.len() / ENTRY_BYTES);
            for (hash, span) in entries.chunks_exact(ENTRY_BYTES).filter_map(Span::decode) {
                let whole = span.offset.saturating_add(span.stored.into()) <= length;
                if whole && (kept || !places.contains_key(&hash)) {
                    places.insert(hash, Place { pack: pack.clone(), kept, span });
                }
            }
        }
        places
    }
}

/// A pack that is being filled. Dropped without [`Pack::keep`], it is removed.
pub struct Pack {
    packs: Arc<Packs>,
    filling: Mutex<Filling>,
}

#[derive(Default)]
struct Filling {
    files: Option<Files>,
    /// How much has been written to the pack, and what is to follow it.
    written: u64,
    buffer: Vec<u8>,
    pending: HashMap<Hash, Span>,
    committed: HashSet<Hash>,
    kept: bool,
}

struct Files {
    path: Arc<Path>,
    content: File,
    index: File,
}

impl Pack {
    pub(crate) fn new(packs: Arc<Packs>) -> Self {
        Self { packs, filling: Mutex::default() }
    }

    /// Whether the blob is in this pack or in a kept one.
    pub fn has(&self, hash: &Hash) -> bool {
        let own = |it: &Filling| it.committed.contains(hash) || it.pending.contains_key(hash);
        let is_own = own(&self.filling.lock());
        is_own || self.packs.find(hash).is_some_and(|place| place.kept)
    }

    /// The blob can be read, and survives a power cut, after the next [`Self::commit`].
    pub fn add(&self, content: &[u8]) -> Result<Hash, StoreError> {
        let (hash, folder) = (blake3::hash(content), &self.packs.folder);
        if self.has(&hash) {
            return Ok(hash);
        }
        let compressed = COMPRESSOR
            .with_borrow_mut(|zstd| zstd.as_mut().map_err(|error| error.kind())?.compress(content))
            .at(folder)?;
        let length = |bytes: &[u8]| bytes.len().try_into().or(Err(ErrorKind::FileTooLarge.into()));
        let (stored, size) = (length(&compressed).at(folder)?, length(content).at(folder)?);
        let mut filling = self.filling.lock();
        let offset = filling.written + filling.buffer.len() as u64;
        filling.buffer.extend(compressed);
        filling.pending.insert(hash, Span { offset, stored, size });
        if filling.buffer.len() > BUFFER_BYTES {
            filling.flush(folder)?;
        }
        Ok(hash)
    }

    pub fn commit(&self) -> Result<(), StoreError> {
        let filling = &mut *self.filling.lock();
        filling.flush(&self.packs.folder)?;
        let Some(files) = filling.files.as_ref().filter(|_| !filling.pending.is_empty()) else {
            return Ok(());
        };
        let mut entries = Vec::with_capacity(filling.pending.len() * ENTRY_BYTES);
        filling.pending.iter().for_each(|(hash, span)| span.encode(hash, &mut entries));
        let indexed = (filling.committed.len() * ENTRY_BYTES) as u64;
        (files.content.sync_data())
            .and_then(|()| files.index.write_all_at(&entries, indexed))
            .and_then(|()| files.index.sync_data())
            .at(&files.path)?;
        let mut index = self.packs.index.lock();
        for (hash, span) in std::mem::take(&mut filling.pending) {
            filling.committed.insert(hash);
            if let Some(places) = &mut index.places {
                places.insert(hash, Place { pack: files.path.clone(), kept: filling.kept, span });
            }
        }
        Ok(())
    }

    /// Forgets what was added since the last commit. After a failed write or sync, it cannot be trusted.
    pub fn abandon(&self) {
        let mut filling = self.filling.lock();
        (filling.buffer, filling.pending) = Default::default();
    }

    /// Makes the pack, with all that is later added to it, outlast this value.
    pub fn keep(&self) {
        let mut filling = self.filling.lock();
        if !std::mem::replace(&mut filling.kept, true)
            && let Some(Files { path, .. }) = &filling.files
        {
            // Left as a draft it is as readable, and only costs others a second copy.
            fs::rename(path.with_extension("draft"), path.with_extension("index")).ok();
            self.packs.index.lock().places = None;
        }
    }

    pub fn is_kept(&self) -> bool {
        self.filling.lock().kept
    }
}

impl Filling {
    fn flush(&mut self, folder: &Path) -> Result<(), StoreError> {
        if self.buffer.is_empty() {
            return Ok(());
        }
        let files = match &self.files {
            Some(files) => files,
            None => self.files.insert(Files::create(folder, self.kept)?),
        };
        files.content.write_all_at(&self.buffer, self.written).at(&files.path)?;
        self.written += std::mem::take(&mut self.buffer).len() as u64;
        Ok(())
    }
}

impl Files {
    fn create(folder: &Path, kept: bool) -> Result<Self, StoreError> {
        files::create_private(folder)?;
        let mut named = tempfile::Builder::new();
        let draft =
            named.prefix("").suffix(".pack").rand_bytes(16).tempfile_in(folder).at(folder)?;
        let (content, path) = draft.keep().map_err(|error| error.error).at(folder)?;
        content.lock().at(&path)?;
        let index = path.with_extension(if kept { "index" } else { "draft" });
        let index =
            File::options().write(true).create_new(true).mode(0o600).open(&index).at(&index)?;
        folder.ancestors().take(3).try_for_each(files::sync_folder)?;
        Ok(Self { path: path.into(), content, index })
    }
}

impl Drop for Pack {
    fn drop(&mut self) {
        let filling = self.filling.get_mut();
        if let Some(Files { path, .. }) = &filling.files
            && (!filling.kept || filling.committed.is_empty())
        {
            for kind in ["draft", "index", "pack"] {
                fs::remove_file(path.with_extension(kind)).ok();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::BlobStore;

    #[test]
    fn a_draft_is_readable_at_once_and_nobody_else_relies_on_it() {
        let home = tempfile::tempdir().unwrap();
        let store = || BlobStore::new(home.path());
        let (draft, other) = (store().pack(), store().pack());
        let [lost, shared] = [&b"lost"[..], b"shared"].map(|content| draft.add(content).unwrap());
        draft.commit().unwrap();
        let reader = store();
        assert_eq!(reader.read(&shared).unwrap(), b"shared");
        other.add(b"shared").and_then(|_| other.commit()).unwrap();
        other.keep();
        drop((draft, other));
        assert_eq!(reader.read(&shared).unwrap(), b"shared");
        assert!(reader.read(&lost).is_err());
        assert!(store().pack().has(&shared));
    }
}
