//! Removes the blobs that no event names, by the rules at the top of `blobs.rs`.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use blake3::Hash;

use crate::{
    BlobStore, StoreError,
    error::At,
    files::{self, Keep},
    packs::{ENTRY_BYTES, Span},
    removal::{is_named, is_settled, paths_in, remove},
};

/// While it is held, no process stores a blob or names one anew.
pub struct Sweep {
    folder: PathBuf,
    _lock: File,
}

impl BlobStore {
    /// Waits for every lease to end. `None` if the home has no blobs.
    pub fn begin_sweep(&self) -> Result<Option<Sweep>, StoreError> {
        let lock = match File::open(&self.folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            lock => lock.at(&self.folder)?,
        };
        lock.lock().at(&self.folder)?;
        Ok(Some(Sweep { folder: self.folder.clone(), _lock: lock }))
    }
}

impl Sweep {
    /// Returns how many bytes it freed.
    pub fn run(self, alive: &HashSet<Hash>) -> Result<u64, StoreError> {
        let generation = self.folder.join("generation");
        // A hole takes no room, and the disk may be full.
        (File::options().append(true).create(true).open(&generation))
            .and_then(|file| file.set_len(file.metadata()?.len() + 1))
            .at(&generation)?;
        let (mut freed, mut mixed) = (self.lone_blobs(alive)?, Vec::new());
        for path in paths_in(&self.folder.join("packs")) {
            if path.extension().is_some_and(|kind| kind == "pack") {
                match Survivors::of(&path, alive).at(&path)? {
                    Some(survivors) if survivors.entries.is_empty() => freed += remove_pack(&path)?,
                    Some(survivors) if survivors.is_partial => mixed.push(path),
                    _ => {}
                }
            } else if is_named(&path, ".tmp") {
                freed += remove(&path)?;
            }
        }
        // These come last, because copying needs the room that the others made.
        for path in mixed {
            if let Some(survivors) = Survivors::of(&path, alive).at(&path)? {
                match survivors.copy(&self.folder.join("packs")) {
                    // It stays whole until there is room.
                    Err(StoreError::Full { .. }) => {}
                    copied => {
                        freed += copied.and_then(|it| Ok(remove_pack(&path)?.saturating_sub(it)))?
                    }
                }
            }
        }
        Ok(if freed > 0 { freed + remove(&self.folder.join("hints"))? } else { 0 })
    }

    fn lone_blobs(&self, alive: &HashSet<Hash>) -> Result<u64, StoreError> {
        let name = |path: &Path| path.file_name().unwrap_or_default().display().to_string();
        let mut freed = 0;
        for folder in paths_in(&self.folder).iter().filter(|folder| name(folder).len() == 2) {
            for path in paths_in(folder) {
                let hash = Hash::from_hex(name(folder) + &name(&path));
                if hash.map_or(is_named(&path, ".tmp"), |hash| !alive.contains(&hash))
                    && is_settled(&path)
                {
                    freed += remove(&path)?;
                }
            }
        }
        Ok(freed)
    }
}

fn remove_pack(path: &Path) -> Result<u64, StoreError> {
    ["draft", "index", "pack"].iter().map(|kind| remove(&path.with_extension(kind))).sum()
}

/// The live blobs of a pack that nobody is filling.
struct Survivors {
    pack: File,
    entries: Vec<(Hash, Span)>,
    /// The pack holds other bytes too.
    is_partial: bool,
}

impl Survivors {
    fn of(path: &Path, alive: &HashSet<Hash>) -> io::Result<Option<Self>> {
        let present = |error: io::Error| match error.kind() {
            io::ErrorKind::NotFound => Ok(()),
            _ => Err(error),
        };
        let pack = match File::open(path) {
            Ok(pack) if pack.try_lock().is_ok() => pack,
            Ok(_) => return Ok(None),
            Err(error) => return present(error).map(|()| None),
        };
        let read = |kind| {
            fs::read(path.with_extension(kind)).or_else(|it| present(it).map(|()| Vec::new()))
        };
        let (index, length) = ([read("draft")?, read("index")?].concat(), pack.metadata()?.len());
        let mut entries: Vec<_> =
            index.chunks_exact(ENTRY_BYTES).filter_map(Span::decode).collect();
        entries.retain(|(hash, span)| {
            alive.contains(hash) && span.offset.saturating_add(span.stored.into()) <= length
        });
        let used: u64 = entries.iter().map(|(_, span)| u64::from(span.stored)).sum();
        Ok(Some(Self { pack, entries, is_partial: used < length }))
    }

    /// Into a new pack, which is durable when this returns. Returns its size.
    fn copy(&self, folder: &Path) -> Result<u64, StoreError> {
        let mut named = tempfile::Builder::new();
        let new = named.prefix("").suffix(".pack").rand_bytes(16).tempfile_in(folder).at(folder)?;
        let (mut out, mut index, mut offset) = (io::BufWriter::new(new.as_file()), Vec::new(), 0);
        for (hash, span) in &self.entries {
            let mut stored = vec![0; span.stored as usize];
            self.pack.read_exact_at(&mut stored, span.offset).at(folder)?;
            out.write_all(&stored).at(new.path())?;
            Span { offset, ..*span }.encode(hash, &mut index);
            offset += u64::from(span.stored);
        }
        out.flush().and_then(|()| new.as_file().sync_all()).at(new.path())?;
        drop(out);
        let name = format!("{}.index", new.path().file_stem().unwrap_or_default().display());
        files::replace(folder, &name, &index, Keep::Durable)?;
        new.keep().map_err(|error| error.error).at(folder)?;
        Ok(offset + index.len() as u64)
    }
}
