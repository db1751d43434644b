//! Removes the blobs that no event names, by the rules at the top of `blobs.rs`.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use crate::{
    At, BlobStore, Hash, StoreError,
    files::{self, Keep},
    git::Borrowed,
    packs::Span,
    removal::{is_named, is_settled, paths_in, remove},
};

/// While it is held, no process stores a blob or names one anew.
pub struct Sweep {
    blobs: BlobStore,
    _lock: File,
}

impl BlobStore {
    /// Waits for every lease to end. `None` if the home has no blobs.
    pub fn begin_sweep(&self) -> Result<Option<Sweep>, StoreError> {
        if !self.folder.try_exists().at(&self.folder)? {
            return Ok(None);
        }
        Ok(Some(Sweep { blobs: self.clone(), _lock: files::lock(&self.folder)? }))
    }
}

impl Sweep {
    /// `objects` are the places of git's files that are to stay. Returns how many bytes it freed.
    pub fn run(self, alive: &HashSet<Hash>, objects: &HashSet<PathBuf>) -> Result<u64, StoreError> {
        let generation = self.blobs.folder.join("generation");
        // The file grows by a hole, which takes no room, since the disk may be full.
        (File::options().append(true).create(true).open(&generation))
            .and_then(|file| file.set_len(file.metadata()?.len() + 1))
            .at(&generation)?;
        let freed = self.lone_blobs(alive)? + self.packs(alive)? + self.git(alive, objects)?;
        Ok(freed + self.old_hints()?)
    }

    fn packs(&self, alive: &HashSet<Hash>) -> Result<u64, StoreError> {
        let (folder, mut unplaced) = (&self.blobs.packs.folder, alive.clone());
        let (mut freed, mut mixed, mut paths) = (0, Vec::new(), paths_in(folder));
        // Of two copies, the one that writers rely on stays.
        paths.sort_by_cached_key(|path| path.with_extension("draft").exists());
        for path in paths {
            if path.extension().is_some_and(|kind| kind == "pack") {
                match Survivors::of(&path, &mut unplaced).at(&path)? {
                    Some(survivors) if survivors.entries.is_empty() => freed += remove_pack(&path)?,
                    Some(survivors) if survivors.is_partial => mixed.push(survivors),
                    _ => {}
                }
            } else if is_named(&path, ".tmp") {
                freed += remove(&path)?;
            }
        }
        // These come last, because copying needs the room that the others made.
        for survivors in mixed {
            match survivors.copy(folder) {
                // It stays whole until there is room.
                Err(StoreError::Full { .. }) => {}
                copied => {
                    let added = copied?;
                    freed += remove_pack(&survivors.path)?.saturating_sub(added);
                }
            }
        }
        Ok(freed)
    }

    /// A snapshot may rely on a file that only an earlier one named. What it needs of such a file
    /// is stored before that goes.
    fn git(&self, alive: &HashSet<Hash>, objects: &HashSet<PathBuf>) -> Result<u64, StoreError> {
        let (staying, going): (Vec<_>, Vec<_>) =
            self.blobs.git.places().into_iter().partition(|place| objects.contains(place));
        if going.is_empty() {
            return Ok(0);
        }
        self.blobs.packs.forget();
        let (rescued, mut endangered) = (self.blobs.draft(), Borrowed::default());
        staying.iter().for_each(|place| rescued.borrow(place));
        going.iter().for_each(|place| endangered.add(place));
        let rescue = || {
            for hash in alive.iter().filter(|it| endangered.has(it) && !rescued.has(it)) {
                if let Some(content) = self.blobs.git.read(hash) {
                    rescued.add(hash.naming(), &content)?;
                }
            }
            rescued.commit()
        };
        match rescue() {
            Err(StoreError::Full { .. }) => return Ok(0),
            done => done.map(|()| rescued.keep())?,
        }
        going.iter().map(|place| remove(place)).sum()
    }

    /// Recent hints stay, as one may say who is at work in a folder.
    fn old_hints(&self) -> Result<u64, StoreError> {
        let hints = paths_in(&self.blobs.hint(""));
        hints.iter().filter(|hint| is_settled(hint)).map(|hint| remove(hint)).sum()
    }

    fn lone_blobs(&self, alive: &HashSet<Hash>) -> Result<u64, StoreError> {
        let name = |path: &Path| path.file_name().unwrap_or_default().display().to_string();
        let mut freed = 0;
        for folder in paths_in(&self.blobs.folder).iter().filter(|folder| name(folder).len() == 2) {
            for path in paths_in(folder) {
                let hash = Hash::from_hex(&(name(folder) + &name(&path)));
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
    path: PathBuf,
    entries: Vec<(Hash, Span)>,
    /// The pack holds other bytes too.
    is_partial: bool,
}

impl Survivors {
    /// Takes them out of `unplaced`, so that no other pack keeps a second copy.
    fn of(path: &Path, unplaced: &mut HashSet<Hash>) -> io::Result<Option<Self>> {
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
        let entries: Vec<_> =
            Span::all_in(&index, length).filter(|(hash, _)| unplaced.remove(hash)).collect();
        let used: u64 = entries.iter().map(|(_, span)| u64::from(span.stored)).sum();
        Ok(Some(Self { path: path.into(), entries, is_partial: used < length }))
    }

    /// Copies them into a new pack, which is durable when this returns, and returns that pack's size.
    fn copy(&self, folder: &Path) -> Result<u64, StoreError> {
        let mut named = tempfile::Builder::new();
        let new = named.prefix("").suffix(".pack").rand_bytes(16).tempfile_in(folder).at(folder)?;
        let pack = File::open(&self.path).at(&self.path)?;
        let (mut out, mut index, mut offset) = (io::BufWriter::new(new.as_file()), Vec::new(), 0);
        for (hash, span) in &self.entries {
            let mut stored = vec![0; span.stored as usize];
            pack.read_exact_at(&mut stored, span.offset).at(folder)?;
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
