//! A session's records in RocksDB: appended by one writer, read by anyone.

use std::{
    fs,
    ops::{Deref, Range},
    path::{Path, PathBuf},
};

use dsh_events::{Seq, SessionId};
use rocksdb::{DB, ErrorKind, ReadOptions, WriteBatch, WriteOptions};

use crate::{StoreError, keys, options::options};

/// The writer may delete a file between a secondary's seeing it and opening it.
const SECONDARY_ATTEMPTS: u32 = 5;

/// A write-ahead log is not compressed, and is replayed at each open. Past either of these,
/// closing moves it into a table.
const LOG_BYTES_LEFT: u64 = 64 << 10;
const LOG_FILES_LEFT: usize = 8;

pub struct Reader {
    db: DB,
    place: Place,
}

struct Place {
    id: SessionId,
    path: PathBuf,
}

impl Place {
    fn explain(&self, error: rocksdb::Error) -> StoreError {
        match error.kind() {
            ErrorKind::Corruption => {
                StoreError::Damaged { id: self.id.clone(), detail: error.into_string() }
            }
            _ => StoreError::Io {
                path: self.path.display().to_string(),
                detail: error.into_string(),
            },
        }
    }
}

impl Reader {
    /// Sees the records that exist now. It writes nothing, and does not disturb a writer.
    pub(crate) fn open(id: &SessionId, path: &Path) -> Result<Self, StoreError> {
        let place = Place { id: id.clone(), path: path.into() };
        let open = || DB::open_as_secondary(&options()?, path, &path.join("unused"));
        let db = (1..SECONDARY_ATTEMPTS).fold(open(), |db, _| db.or_else(|_| open()));
        Ok(Self { db: db.map_err(|error| place.explain(error))?, place })
    }

    pub fn id(&self) -> &SessionId {
        &self.place.id
    }

    /// Takes in what another process has appended since.
    pub fn catch_up(&self) -> Result<(), StoreError> {
        let catch_up = || self.db.try_catch_up_with_primary();
        (1..SECONDARY_ATTEMPTS)
            .fold(catch_up(), |done, _| done.or_else(|_| catch_up()))
            .map_err(|error| self.place.explain(error))
    }

    /// The seq after the last record.
    pub fn end(&self) -> Result<Seq, StoreError> {
        let mut cursor = self.db.raw_iterator();
        cursor.seek_for_prev(keys::event(Seq::MAX));
        cursor.status().map_err(|error| self.place.explain(error))?;
        Ok(cursor.key().and_then(keys::seq_of).map_or(0, |last| last + 1))
    }

    pub fn get(&self, seq: Seq) -> Result<Option<Vec<u8>>, StoreError> {
        self.db.get(keys::event(seq)).map_err(|error| self.place.explain(error))
    }

    /// Visits the records in `range` that exist, in order. A gap among them is damage.
    pub fn scan<E: From<StoreError>>(
        &self,
        range: Range<Seq>,
        mut visit: impl FnMut(Seq, &[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut cursor = self.db.raw_iterator_opt(ReadOptions::default());
        cursor.seek(keys::event(range.start));
        for seq in range {
            let Some((found, record)) =
                cursor.item().and_then(|(key, record)| Some((keys::seq_of(key)?, record)))
            else {
                return Ok(cursor.status().map_err(|error| self.place.explain(error))?);
            };
            if found != seq {
                return Err(StoreError::Damaged {
                    id: self.id().clone(),
                    detail: format!("event {seq} is missing"),
                }
                .into());
            }
            visit(seq, record)?;
            cursor.next();
        }
        Ok(())
    }
}

/// It reads as well, and always sees its own records.
pub struct Writer(Reader);

impl Writer {
    pub(crate) fn open(id: &SessionId, path: &Path, create: bool) -> Result<Self, StoreError> {
        let place = Place { id: id.clone(), path: path.into() };
        let db = options().and_then(|mut options| {
            options.create_if_missing(create);
            DB::open(&options, path)
        });
        Ok(Self(Reader { db: db.map_err(|error| place.explain(error))?, place }))
    }

    /// Stores all the records or none, numbered from `first`. They then survive the death of this
    /// process; with `sync`, they and all before them survive a power cut too.
    pub fn append(&self, first: Seq, records: &[Vec<u8>], sync: bool) -> Result<(), StoreError> {
        let mut batch =
            WriteBatch::with_capacity_bytes(records.iter().map(|record| record.len() + 24).sum());
        for (seq, record) in (first..).zip(records) {
            batch.put(keys::event(seq), record);
        }
        let mut options = WriteOptions::default();
        options.set_sync(sync);
        self.db.write_opt(batch, &options).map_err(|error| self.place.explain(error))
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
        &self.0
    }
}
