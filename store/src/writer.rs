//! Appending to a tree's RocksDB.

use std::{
    fs,
    ops::Deref,
    path::Path,
    sync::{Mutex, PoisonError},
};

use dsh_events::{Member, ROOT, Seq, SessionId};
use rocksdb::{DB, WriteBatch, WriteOptions};

use crate::{Link, Reader, StoreError, keys, options::options};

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
}

impl Writer {
    pub(crate) fn open(id: &SessionId, path: &Path, create: bool) -> Result<Self, StoreError> {
        let db = options().and_then(|mut options| {
            options.create_if_missing(create);
            DB::open(&options, path)
        });
        let root = Reader::root(id, path, db)?;
        let runs = root.runs()?;
        let order =
            Mutex::new((runs.last().map_or(ROOT, |(member, _)| *member), runs.len() as u64));
        Ok(Self { root, order })
    }

    /// Stores all the records or none. They then survive the death of this process; with `sync`,
    /// they and all before them survive a power cut too.
    pub fn append(&self, appends: &[Append], sync: bool) -> Result<(), StoreError> {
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
        let mut options = WriteOptions::default();
        options.set_sync(sync);
        self.db.write_opt(batch, &options).map_err(|error| self.place.explain(error))?;
        *order = (latest, count);
        Ok(())
    }

    /// Leaves the database small and quick to open.
    pub fn tidy(&self) -> Result<(), StoreError> {
        let files = fs::read_dir(&self.place.path).into_iter().flatten().flatten();
        let logs = files
            .filter(|file| file.path().extension().is_some_and(|extension| extension == "log"));
        let sizes: Vec<u64> = logs.filter_map(|log| Some(log.metadata().ok()?.len())).collect();
        if sizes.iter().sum::<u64>() > LOG_BYTES_LEFT || sizes.len() > LOG_FILES_LEFT {
            self.db.flush().map_err(|error| self.place.explain(error))?;
        }
        Ok(())
    }
}

impl Deref for Writer {
    type Target = Reader;

    fn deref(&self) -> &Reader {
        &self.root
    }
}
