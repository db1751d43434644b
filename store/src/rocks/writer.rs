//! Writing to one tree's RocksDB.

use std::{
    fs::File,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use dsh_events::{Member, Seq};
use dsh_records::{
    At, StoreError, keys,
    provider::{Journal, Put, Records, Survives, Visit},
};
use parking_lot::Mutex;
use rocksdb::{DB, Options, WriteBatch, WriteOptions};

use super::{
    database::{Database, Place},
    mark::Mark,
    tree::Folder,
};
use crate::paths_in;

/// A write-ahead log is not compressed, and is replayed at each open. Past either of these,
/// closing moves it into a table.
const LOG_BYTES_LEFT: u64 = 64 << 10;
const LOG_FILES_LEFT: usize = 8;

pub struct Writable {
    database: Database,
    /// The latest event that was written here.
    last: Mutex<Option<(Member, Seq)>>,
    mark: Mark,
    /// Whether any record is in memory only.
    unlogged: AtomicBool,
}

impl Writable {
    pub fn open(
        tree: &Folder,
        options: Result<Options, rocksdb::Error>,
    ) -> Result<Arc<dyn Journal>, StoreError> {
        let place = Place::of(tree);
        // A killed writer's last records may be in the page cache only. RocksDB builds on them
        // and never syncs their log, so a power cut would leave a gap before our synced ones.
        if let Some((log, _)) = logs(&place.path).iter().rfind(|(_, size)| *size > 0) {
            File::open(log).and_then(|log| log.sync_data()).at(log)?;
        }
        let db = options.and_then(|options| DB::open(&options, &place.path));
        let database = place.holding(db.map_err(|error| place.explain(error))?, None);
        let (last, unlogged) = Default::default();
        Ok(Arc::new(Self { database, last, mark: Mark::open(&tree.path), unlogged }))
    }
}

impl Journal for Writable {
    fn write(&self, puts: &[Put], survives: Survives) -> Result<(), StoreError> {
        let mut options = WriteOptions::default();
        match survives {
            Survives::Nothing => {
                options.disable_wal(true);
                self.unlogged.store(true, Ordering::Relaxed);
            }
            Survives::ProcessDeath => {}
            Survives::PowerCut => {
                options.set_sync(true);
                crate::syncs::wait_for_folders();
            }
        }
        let size = puts.iter().map(|(_, value)| value.len() + 24).sum();
        let mut batch = WriteBatch::with_capacity_bytes(size);
        puts.iter().for_each(|(key, value)| batch.put(key, value));
        let Database { db, place, .. } = &self.database;
        db.write_opt(batch, &options).map_err(|error| place.explain(error))?;
        let mut last = self.last.lock();
        *last = puts.last().and_then(|(key, _)| keys::event_in(key)).or(*last);
        if let Some(last) = last.filter(|_| survives == Survives::PowerCut) {
            self.mark.set(last);
        }
        Ok(())
    }

    fn tidy(&self) -> Result<(), StoreError> {
        let Database { db, place, .. } = &self.database;
        let logs = logs(&place.path);
        if logs.iter().map(|(_, size)| size).sum::<u64>() > LOG_BYTES_LEFT
            || logs.len() > LOG_FILES_LEFT
            || self.unlogged.swap(false, Ordering::Relaxed)
        {
            db.flush().map_err(|error| place.explain(error))?;
        }
        Ok(())
    }
}

impl Records for Writable {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>, StoreError> {
        self.database.get(key)
    }

    fn key_at_or_before(&self, key: &[u8]) -> Result<Option<Vec<u8>>, StoreError> {
        self.database.key_at_or_before(key)
    }

    fn scan(&self, from: &[u8], visit: Visit) -> Result<(), StoreError> {
        self.database.scan(from, visit)
    }

    fn catch_up(&self) -> Result<(), StoreError> {
        Ok(())
    }

    fn salvaged(&self) -> Option<Arc<dyn Records>> {
        self.database.salvaged()
    }
}

/// The write-ahead logs with their sizes, oldest first.
fn logs(path: &Path) -> Vec<(PathBuf, u64)> {
    let mut logs = paths_in(path);
    logs.retain(|file| file.extension().is_some_and(|extension| extension == "log"));
    logs.sort_by_key(|log| (log.as_os_str().len(), log.clone()));
    logs.into_iter().filter_map(|log| Some((log.clone(), log.metadata().ok()?.len()))).collect()
}
