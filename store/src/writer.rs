//! Appending to a tree's RocksDB.

use std::{
    fs::File,
    ops::Deref,
    path::{Path, PathBuf},
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
};

use dsh_events::{Member, ROOT, Seq, SessionId};
use rocksdb::{DB, Options, WriteBatch, WriteOptions};

use crate::{Link, Reader, StoreError, error::At, keys, mark::Mark, paths_in, tree::DB_FOLDER};

/// A write-ahead log is not compressed, and is replayed at each open. Past either of these,
/// closing moves it into a table.
const LOG_BYTES_LEFT: u64 = 64 << 10;
const LOG_FILES_LEFT: usize = 8;

pub struct Append {
    pub member: Member,
    pub seq: Seq,
    pub record: Vec<u8>,
    /// With a subagent's first event.
    pub link: Option<Link>,
}

/// It dereferences to a reader of the root, which always sees the writer's records.
pub struct Writer {
    root: Reader,
    /// Who had the latest event, and how often that has changed.
    order: Mutex<(Member, u64)>,
    /// The latest event that this writer has appended.
    last: Mutex<Option<(Member, Seq)>>,
    mark: Mark,
    /// Whether any record is in memory only.
    unlogged: AtomicBool,
}

impl Writer {
    pub(crate) fn open(
        id: &SessionId,
        folder: &Path,
        options: Result<Options, rocksdb::Error>,
    ) -> Result<Self, StoreError> {
        let path = folder.join(DB_FOLDER);
        // A killed writer's last records may be in the page cache only. RocksDB builds on them
        // and never syncs their log, so a power cut would leave a gap before our synced ones.
        if let Some((log, _)) = logs(&path).iter().rfind(|(_, size)| *size > 0) {
            File::open(log).and_then(|log| log.sync_data()).at(log)?;
        }
        let root = Reader::root(id, &path, options.and_then(|options| DB::open(&options, &path)))?;
        let runs = root.runs()?;
        let order =
            Mutex::new((runs.last().map_or(ROOT, |(member, _)| *member), runs.len() as u64));
        Ok(Self {
            root,
            order,
            last: Mutex::default(),
            mark: Mark::open(folder),
            unlogged: AtomicBool::new(false),
        })
    }

    /// Stores all the records or none. They then survive the death of this process; with `sync`,
    /// they and all before them survive a power cut too.
    pub fn append(&self, appends: &[Append], sync: bool) -> Result<(), StoreError> {
        let mut options = WriteOptions::default();
        options.set_sync(sync);
        if sync {
            crate::files::wait_for_folders();
        }
        self.write(appends, &options)?;
        if let Some(last) =
            self.last.lock().unwrap_or_else(PoisonError::into_inner).filter(|_| sync)
        {
            self.mark.set(last);
        }
        Ok(())
    }

    /// Fills a staged tree quickly, past the write-ahead log. Only [`Self::tidy`] makes these durable.
    pub fn load(&self, appends: &[Append]) -> Result<(), StoreError> {
        let mut options = WriteOptions::default();
        options.disable_wal(true);
        self.unlogged.store(true, Ordering::Relaxed);
        self.write(appends, &options)
    }

    fn write(&self, appends: &[Append], options: &WriteOptions) -> Result<(), StoreError> {
        let mut order = self.order.lock().unwrap_or_else(PoisonError::into_inner);
        let (mut latest, mut count) = *order;
        let mut batch = WriteBatch::with_capacity_bytes(
            appends.iter().map(|append| append.record.len() + 24).sum(),
        );
        for Append { member, seq, record, link } in appends {
            if let Some(Link { parent, start }) = link {
                batch.put(keys::link(*member), keys::pair(*parent, *start));
            }
            if std::mem::replace(&mut latest, *member) != *member {
                batch.put(keys::order(count), keys::pair(*member, *seq));
                count += 1;
            }
            batch.put(keys::event(*member, *seq), record);
        }
        self.db.write_opt(batch, options).map_err(|error| self.place.explain(error))?;
        *order = (latest, count);
        let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        *last = appends.last().map(|append| (append.member, append.seq)).or(*last);
        Ok(())
    }

    /// Leaves the database small and quick to open.
    pub fn tidy(&self) -> Result<(), StoreError> {
        let logs = logs(&self.place.path);
        if logs.iter().map(|(_, size)| size).sum::<u64>() > LOG_BYTES_LEFT
            || logs.len() > LOG_FILES_LEFT
            || self.unlogged.swap(false, Ordering::Relaxed)
        {
            self.db.flush().map_err(|error| self.place.explain(error))?;
        }
        Ok(())
    }
}

/// The write-ahead logs with their sizes, oldest first.
fn logs(path: &Path) -> Vec<(PathBuf, u64)> {
    let mut logs = paths_in(path);
    logs.retain(|file| file.extension().is_some_and(|extension| extension == "log"));
    logs.sort_by_key(|log| (log.as_os_str().len(), log.clone()));
    logs.into_iter().filter_map(|log| Some((log.clone(), log.metadata().ok()?.len()))).collect()
}

impl Deref for Writer {
    type Target = Reader;

    fn deref(&self) -> &Reader {
        &self.root
    }
}
