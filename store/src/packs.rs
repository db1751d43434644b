//! Many blobs in one file: `blobs/packs/NAME.pack`, with `NAME.index` saying where each is.
//!
//! Both files only grow, and have one writer at a time. They are synced together, so a power cut
//! can leave an entry whose blob lies past the end of the pack. Such an entry does not count.
//!
//! All runs append to the latest of the packs `shared-NUMBER`, in turn, so that none stores what
//! another has. Any other pack has one writer. Until that decides to keep it, its index is
//! `NAME.draft`: anyone may read from such a pack, and no other writer relies on it.

use std::{
    cell::RefCell,
    collections::HashMap,
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use zstd::bulk::Decompressor;

use crate::{At, Hash, StoreError, removal::paths_in};

/// A hash, then the offset, the stored length and the content's length, all little-endian.
pub(crate) const ENTRY_BYTES: usize = 32 + 8 + 4 + 4;
/// After this, the next shared pack is begun. A collector needs room for a copy of one.
const SHARED_BYTES: u64 = 256 << 20;
const SHARED: &str = "shared-";

thread_local! {
    // Each thread keeps a decompressor, as setting one up costs more than unpacking a small file.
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

    fn decode(entry: &[u8]) -> Option<(Hash, Self)> {
        let (hash, rest) = entry.split_first_chunk()?;
        let (offset, rest) = rest.split_first_chunk()?;
        let (stored, size) = rest.split_first_chunk()?;
        let (stored, size) =
            (u32::from_le_bytes(*stored), u32::from_le_bytes(*size.first_chunk()?));
        Some((Hash::from(*hash), Self { offset: u64::from_le_bytes(*offset), stored, size }))
    }

    /// Those of an index's entries whose blobs lie within a pack of this length.
    pub fn all_in(entries: &[u8], length: u64) -> impl Iterator<Item = (Hash, Self)> {
        let all = entries.chunks_exact(ENTRY_BYTES).filter_map(Self::decode);
        all.filter(move |(_, span)| span.end() <= length)
    }

    pub fn end(self) -> u64 {
        self.offset.saturating_add(self.stored.into())
    }
}

#[derive(Clone)]
struct Place {
    pack: Arc<Path>,
    kept: bool,
    span: Span,
}

/// How far a pack and its index are filled. What lies beyond, a killed writer left.
#[derive(Clone, Copy, Default)]
pub(crate) struct Level {
    pub content: u64,
    pub index: u64,
}

/// All the packs of a home. Their indexes are read when first needed.
pub(crate) struct Packs {
    pub folder: PathBuf,
    index: Mutex<(u64, Option<Index>)>,
}

#[derive(Default)]
struct Index {
    places: HashMap<Hash, Place>,
    /// The latest shared pack, and how much of it has been read.
    shared: (u32, Level),
}

impl Packs {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, index: Mutex::default() }
    }

    pub fn enter_generation(&self, generation: u64) {
        let mut index = self.index.lock();
        if index.0 != generation {
            *index = (generation, None);
        }
    }

    fn index(&self) -> MappedMutexGuard<'_, Index> {
        MutexGuard::map(self.index.lock(), |it| it.1.get_or_insert_with(|| self.load()))
    }

    /// Has the indexes read again.
    pub fn forget(&self) {
        self.index.lock().1 = None;
    }

    pub fn keeps(&self, hash: &Hash) -> bool {
        self.index().places.get(hash).is_some_and(|place| place.kept)
    }

    /// `None` if it is in no index that has been read.
    pub fn read(&self, hash: &Hash) -> Option<Result<Vec<u8>, StoreError>> {
        let Place { pack, span, .. } = self.index().places.get(hash)?.clone();
        let read = || {
            let mut stored = vec![0; span.stored as usize];
            File::open(&pack)?.read_exact_at(&mut stored, span.offset)?;
            let unpack = |zstd: &mut Decompressor| zstd.decompress(&stored, span.size as usize);
            hash.verified(DECOMPRESSOR.with_borrow_mut(unpack)?)
        };
        Some(read().at(&pack))
    }

    /// Takes in what this process has just indexed.
    pub fn learn(&self, pack: &Arc<Path>, kept: bool, entries: &[u8]) {
        self.index().insert(pack, kept, entries, u64::MAX);
    }

    /// Reads what has been added to the shared packs, and says where the next blob goes.
    pub fn catch_up(&self) -> io::Result<(Arc<Path>, Level)> {
        let mut index = self.index();
        loop {
            let (number, level) = index.shared;
            let pack = Arc::from(self.folder.join(format!("{SHARED}{number}.pack")));
            let level = index.read_on(&pack, "index", level)?;
            index.shared.1 = level;
            if level.content < SHARED_BYTES {
                return Ok((pack, level));
            }
            index.shared = (number + 1, Level::default());
        }
    }

    /// A pack that cannot be read holds nothing: its blobs are missed, or stored again.
    fn load(&self) -> Index {
        let mut index = Index::default();
        let packs = paths_in(&self.folder).into_iter();
        for pack in packs.filter(|path| path.extension().is_some_and(|kind| kind == "pack")) {
            let name = pack.file_stem().and_then(|name| name.to_str()).unwrap_or_default();
            let number = name.strip_prefix(SHARED).and_then(|number| number.parse().ok());
            // The draft is read before the index, because it may be renamed to that at any moment.
            let pack = Arc::from(pack);
            let [_, level] = ["draft", "index"]
                .map(|kind| index.read_on(&pack, kind, Level::default()).unwrap_or_default());
            if let Some(number) = number.filter(|number| *number >= index.shared.0) {
                index.shared = (number, level);
            }
        }
        index
    }
}

impl Index {
    /// Takes in the entries past `level`, and returns the new one.
    fn read_on(&mut self, pack: &Arc<Path>, kind: &str, level: Level) -> io::Result<Level> {
        let mut file = match File::open(pack.with_extension(kind)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Level::default()),
            file => file?,
        };
        let mut entries = Vec::new();
        file.seek(SeekFrom::Start(level.index))?;
        file.read_to_end(&mut entries)?;
        let length = fs::metadata(pack).map_or(0, |file| file.len());
        self.insert(pack, kind == "index", &entries, length);
        let ends = Span::all_in(&entries, u64::MAX).map(|(_, span)| span.end());
        let content = ends.fold(level.content, u64::max);
        Ok(Level {
            // A pack that has lost its end counts as full, or its lost blobs would seem to be back.
            content: if content > length { u64::MAX } else { content },
            index: level.index + (entries.len() - entries.len() % ENTRY_BYTES) as u64,
        })
    }

    fn insert(&mut self, pack: &Arc<Path>, kept: bool, entries: &[u8], length: u64) {
        self.places.reserve(entries.len() / ENTRY_BYTES);
        for (hash, span) in Span::all_in(entries, length) {
            if kept || !self.places.contains_key(&hash) {
                self.places.insert(hash, Place { pack: pack.clone(), kept, span });
            }
        }
    }
}
