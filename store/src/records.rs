//! Reading a session's records from its tree's RocksDB.

use std::{
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
};

use dsh_events::{Member, ROOT, Seq, SessionId};
use rocksdb::{DB, ErrorKind};

use crate::{StoreError, keys, options::options};

/// The writer may delete a file between a secondary's seeing it and opening it.
const SECONDARY_ATTEMPTS: u32 = 5;

/// One session of a tree. What a subagent inherited reads as if it were its own.
#[derive(Clone)]
pub struct Reader {
    pub(crate) db: Arc<DB>,
    pub(crate) place: Place,
    /// Whose keys hold which of its events, oldest first. The last is its own, and has no end.
    pub(crate) spans: Vec<(Member, Range<Seq>)>,
}

#[derive(Clone)]
pub(crate) struct Place {
    pub id: SessionId,
    pub path: PathBuf,
}

impl Place {
    pub fn explain(&self, error: rocksdb::Error) -> StoreError {
        match error.kind() {
            ErrorKind::Corruption => self.damaged(error.into_string()),
            _ => StoreError::Io {
                path: self.path.display().to_string(),
                detail: error.into_string(),
            },
        }
    }

    pub fn damaged(&self, detail: String) -> StoreError {
        StoreError::Damaged { id: self.id.clone(), detail }
    }
}

impl Reader {
    /// Sees the records that exist now. It writes nothing, and does not disturb a writer.
    pub(crate) fn open(id: &SessionId, path: &Path) -> Result<Self, StoreError> {
        let open = || DB::open_as_secondary(&options()?, path, &path.join("unused"));
        let db = (1..SECONDARY_ATTEMPTS).fold(open(), |db, _| db.or_else(|_| open()));
        Self::root(id, path, db)?.relative(id.split().1)
    }

    pub(crate) fn root(
        id: &SessionId,
        path: &Path,
        db: Result<DB, rocksdb::Error>,
    ) -> Result<Self, StoreError> {
        let place = Place { id: id.relative(ROOT), path: path.into() };
        Ok(Self {
            db: Arc::new(db.map_err(|error| place.explain(error))?),
            place,
            spans: vec![(ROOT, 0..Seq::MAX)],
        })
    }

    pub fn id(&self) -> &SessionId {
        &self.place.id
    }

    pub fn member(&self) -> Member {
        self.spans.last().map_or(ROOT, |(member, _)| *member)
    }

    /// The seq of the first event that it did not inherit.
    pub fn start(&self) -> Seq {
        self.spans.last().map_or(0, |(_, own)| own.start)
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
        let last = self.key_at_or_before(&keys::event(self.member(), Seq::MAX))?;
        Ok(last
            .and_then(|key| keys::seq_of(self.member(), &key))
            .map_or(self.start(), |last| last + 1))
    }

    pub(crate) fn key_at_or_before(&self, key: &[u8]) -> Result<Option<Vec<u8>>, StoreError> {
        let mut cursor = self.db.raw_iterator();
        cursor.seek_for_prev(key);
        cursor.status().map_err(|error| self.place.explain(error))?;
        Ok(cursor.key().map(Vec::from))
    }

    pub fn get(&self, seq: Seq) -> Result<Option<Vec<u8>>, StoreError> {
        let owner = self
            .spans
            .iter()
            .find(|(_, span)| span.contains(&seq))
            .map_or(self.member(), |(owner, _)| *owner);
        self.db.get(keys::event(owner, seq)).map_err(|error| self.place.explain(error))
    }

    /// Visits the records in `range` that exist, in order. A gap among them is damage.
    pub fn scan<E: From<StoreError>>(
        &self,
        range: Range<Seq>,
        mut visit: impl FnMut(Seq, &[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut cursor = self.db.raw_iterator();
        for (owner, span) in &self.spans {
            let wanted = range.start.max(span.start)..range.end.min(span.end);
            cursor.seek(keys::event(*owner, wanted.start));
            for seq in wanted {
                match cursor
                    .item()
                    .and_then(|(key, record)| Some((keys::seq_of(*owner, key)?, record)))
                {
                    Some((found, record)) if found == seq => visit(seq, record)?,
                    next => {
                        cursor.status().map_err(|error| self.place.explain(error))?;
                        let is_the_end = next.is_none() && span.end == Seq::MAX;
                        return if is_the_end {
                            Ok(())
                        } else {
                            Err(self.place.damaged(format!("event {seq} is missing")).into())
                        };
                    }
                }
                cursor.next();
            }
        }
        Ok(())
    }
}
