//! The folder of one session tree: `journals/ID/`, as `docs/storage.md` describes it.
//!
//! Only `db/` holds facts. The summaries, which together are the session index, and the checkpoints can be rebuilt.

use std::{
    fs::{self, File},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use dsh_events::{ROOT, SessionId};
use dsh_records::{
    At, FORMAT, Holder, Loss, StoreError,
    provider::{ClaimProvider, Journal, Note, Records, TreeProvider},
};

use super::{
    lock::{self, Lock},
    mark::Mark,
    options::{for_a_new_journal, options, up_to_the_fault},
    salvage,
    writer::Writable,
};
use crate::{
    files::{self, Keep},
    paths_in, remove,
    syncs::Syncing,
};

pub const DB_FOLDER: &str = "db";
pub const LOCK: &str = "lock";
pub const REMOVED: &str = ".removed-";
/// Holds the address of the bucket that the tree is kept in too.
pub const KEPT_IN: &str = "store";
const FORMAT_FILE: &str = "format";

fn file_of(note: Note) -> String {
    match note {
        Note::Summary => "summary.json".into(),
        Note::Checkpoint(ROOT) => "checkpoint".into(),
        Note::Checkpoint(member) => format!("checkpoint.{member}"),
    }
}

#[derive(Clone)]
pub struct Folder {
    pub id: SessionId,
    pub path: PathBuf,
}

impl Folder {
    /// Without the file, which is not synced, the format is the first.
    pub fn check_format(&self) -> Result<(), StoreError> {
        let stated = fs::read_to_string(self.path.join(FORMAT_FILE)).unwrap_or_default();
        match stated.trim().parse() {
            Ok(format) if format > FORMAT => Err(StoreError::Newer { id: self.id.clone(), format }),
            _ => Ok(()),
        }
    }

    fn database_files(&self) -> impl Iterator<Item = fs::DirEntry> {
        fs::read_dir(self.path.join(DB_FOLDER)).into_iter().flatten().flatten()
    }
}

impl TreeProvider for Folder {
    fn holder(&self) -> Holder {
        lock::holder(&self.path.join(LOCK))
    }

    fn has_records(&self) -> bool {
        self.was_synced()
            || self.database_files().any(|file| {
                file.path().extension().is_some_and(|it| it == "log" || it == "sst")
                    && file.metadata().is_ok_and(|file| file.len() > 0)
            })
    }

    fn was_synced(&self) -> bool {
        Mark::read(&self.path).is_some() || self.path.join(file_of(Note::Summary)).exists()
    }

    /// Differs once a file of the database has been written, added or removed, or its format is newer.
    fn stamp(&self) -> u64 {
        let stamp_of = |file: fs::DirEntry| {
            let name = file.file_name().into_string().ok()?;
            let is_inert = name == "LOCK" || name == "IDENTITY" || name.starts_with("OPTIONS");
            let facts = if is_inert { None } else { file.metadata().ok() }?;
            let facts = format!("{name} {} {} {}", facts.len(), facts.mtime(), facts.mtime_nsec());
            blake3::hash(facts.as_bytes()).as_bytes().first_chunk().copied().map(u64::from_le_bytes)
        };
        (self.database_files().filter_map(stamp_of).fold(0, u64::wrapping_add) >> 11)
            ^ u64::from(self.check_format().is_err())
    }

    fn read(
        &self,
        has_writer: &dyn Fn() -> bool,
    ) -> Result<(Arc<dyn Records>, Option<Loss>), StoreError> {
        self.check_format()?;
        let missing = || StoreError::NoSession(self.id.clone());
        if !self.has_records() {
            return Err(missing());
        }
        match salvage::open(self, has_writer) {
            // It was removed just now.
            Err(_) if !self.path.exists() => Err(missing()),
            opened => opened.map(|(database, loss)| (Arc::new(database) as _, loss)),
        }
    }

    fn note(&self, note: Note) -> Option<Vec<u8>> {
        fs::read(self.path.join(file_of(note))).ok()
    }

    fn claim(&self) -> Result<Box<dyn ClaimProvider>, StoreError> {
        self.check_format()?;
        Ok(Box::new(Locked {
            lock: Lock::take(&self.path.join(LOCK), &self.id)?,
            tree: self.clone(),
        }))
    }

    /// It needs no free space, and a crash leaves no part of a session.
    fn remove(&self) -> Result<u64, StoreError> {
        self.check_format()?;
        let _lock = Lock::take_unsigned(&self.path.join(LOCK), &self.id)?;
        let hidden = self.path.with_file_name(format!("{REMOVED}{}", self.id));
        remove(if fs::rename(&self.path, &hidden).is_ok() { &hidden } else { &self.path })
    }

    fn kept_in(&self) -> Option<String> {
        fs::read_to_string(self.path.join(KEPT_IN)).ok()
    }

    fn folder(&self) -> Option<&Path> {
        Some(&self.path)
    }
}

struct Locked {
    tree: Folder,
    lock: Lock,
}

impl ClaimProvider for Locked {
    /// Going on without the bucket could run a command that another machine runs too.
    fn take_over(&self) -> Result<(), StoreError> {
        let refuse = |address| Err(StoreError::KeptIn { id: self.tree.id.clone(), address });
        self.tree.kept_in().map_or(Ok(()), refuse)
    }

    fn create_journal(&self) -> Result<Arc<dyn Journal>, StoreError> {
        let (path, own) = (&self.tree.path, self.tree.path.clone());
        fs::create_dir_all(path.join(DB_FOLDER)).at(path)?;
        // The way to the database is made durable while RocksDB does that for its own files.
        let way = Syncing::start(move || {
            fs::write(own.join(FORMAT_FILE), format!("{FORMAT}\n"))?;
            Mark::open(&own);
            own.ancestors().take(2).try_for_each(|folder| File::open(folder)?.sync_all())
        });
        let journal = Writable::open(&self.tree, for_a_new_journal());
        way.and_then(Syncing::wait).at(path).and(journal)
    }

    fn open_journal(&self) -> Result<Arc<dyn Journal>, StoreError> {
        Writable::open(&self.tree, options())
    }

    fn open_journal_past_loss(&self) -> Result<(Arc<dyn Journal>, PathBuf), StoreError> {
        let path = &self.tree.path;
        let aside = tempfile::Builder::new().prefix("aside-").tempdir_in(path).at(path)?;
        for file in paths_in(&path.join(DB_FOLDER)).iter().filter(|file| file.is_file()) {
            let kept = aside.path().join(file.file_name().unwrap_or_default());
            // RocksDB never adds to a file of an earlier run, so a link is as good as a copy.
            fs::hard_link(file, &kept).or_else(|_| fs::copy(file, &kept).map(drop)).at(&kept)?;
        }
        [aside.path(), path].into_iter().try_for_each(files::sync_folder)?;
        let aside = aside.keep();
        Ok((Writable::open(&self.tree, up_to_the_fault())?, aside))
    }

    fn write_note(&self, note: Note, content: &[u8]) -> Result<(), StoreError> {
        let (folder, name) = (&self.tree.path, file_of(note));
        match note {
            // A new file each time would cost more than a step. Whoever meets half a summary reads the journal.
            Note::Summary => files::overwrite(&folder.join(name), content),
            Note::Checkpoint(_) => files::replace(folder, &name, content, Keep::Disposable),
        }
    }

    fn release(self: Box<Self>) {
        self.lock.release_in_order();
    }

    fn publish(self: Box<Self>, id: &SessionId) -> Result<(), StoreError> {
        let path = self.tree.path.with_file_name(id.as_str());
        fs::rename(&self.tree.path, &path).at(&path)?;
        self.release();
        path.parent().map_or(Ok(()), files::sync_folder)
    }

    fn discard(self: Box<Self>) -> Result<(), StoreError> {
        fs::remove_dir_all(&self.tree.path).at(&self.tree.path)
    }
}
