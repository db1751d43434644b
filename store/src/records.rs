//! Reading a session's records from its tree's RocksDB.

use std::{
    ops::Range,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use dsh_events::{Member, ROOT, Seq, SessionId};
use rocksdb::{DB, ErrorKind};
use tempfile::TempDir;

use crate::{
    Loss, StoreError, keys,
    salvage::{SECONDARY_ATTEMPTS, repaired_copy},
};

type RepairedCopy = (Arc<DB>, TempDir);

/// One session of a tree. What a subagent inherited reads as if it were its own.
#[derive(Clone)]
pub struct Reader {
    pub(crate) db: Arc<DB>,
    pub(crate) place: Place,
    /// Whose keys hold which of its events, oldest first. The last is its own, and has no end.
    pub(crate) spans: Vec<(Member, Range<Seq>)>,
    pub(crate) loss: Option<Loss>,
    /// The repaired copy that is read in place of a damaged database.
    pub(crate) copy: Arc<OnceLock<Option<RepairedCopy>>>,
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
            _ => StoreError::io(&self.path, error.into_string()),
        }
    }

    pub fn damaged(&self, detail: String) -> StoreError {
        StoreError::Damaged { id: self.id.clone(), detail }
    }
}

impl Reader {
    pub(crate) fn root(
        id: &SessionId,
        path: &Path,
        db: Result<impl Into<Arc<DB>>, rocksdb::Error>,
    ) -> Result<Self, StoreError> {
        let place = Place { id: id.relative(ROOT), path: path.into() };
        Ok(Self {
            db: db.map_err(|error| place.explain(error))?.into(),
            place,
            spans: vec![(ROOT, 0..Seq::MAX)],
            loss: None,
            copy: Arc::default(),
        })
    }

    pub fn id(&self) -> &SessionId {
        &self.place.id
    }

    /// What the whole tree was found to have lost. Damage inside a table shows only when it is read.
    pub fn loss(&self) -> Option<&Loss> {
        self.loss.as_ref()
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
        if self.loss.is_some() {
            return Ok(());
        }
        let catch_up = || self.db.try_catch_up_with_primary();
        (1..SECONDARY_ATTEMPTS)
            .fold(catch_up(), |done, _| done.or_else(|_| catch_up()))
            .map_err(|error| self.place.explain(error))
    }

    /// The seq after the last record.
    pub fn end(&self) -> Result<Seq, StoreError> {
        let last = match self.key_at_or_before(&keys::event(self.member(), Seq::MAX)) {
            Err(StoreError::Damaged { .. }) => return Ok(self.readable_end()),
            last => last?,
        };
        Ok(last
            .and_then(|key| keys::seq_of(self.member(), &key))
            .map_or(self.start(), |last| last + 1))
    }

    fn readable_end(&self) -> Seq {
        let mut end = 0;
        let count = |seq, _: &[u8]| {
            end = seq + 1;
            Ok::<_, StoreError>(())
        };
        self.scan(0..Seq::MAX, count).ok();
        end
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
        self.db.get(keys::event(owner, seq)).or_else(|error| {
            let error = self.place.explain(error);
            self.without_bad_tables(&error).and_then(|it| it.get(seq).ok()?).map(Some).ok_or(error)
        })
    }

    /// RocksDB looks into later tables for earlier keys too, so one bad block would hide them all.
    fn without_bad_tables(&self, error: &StoreError) -> Option<Self> {
        let StoreError::Damaged { detail, .. } = error else { return None };
        let (db, _) = self.copy.get_or_init(|| repaired_copy(&self.place.path)).as_ref()?;
        let loss = Some(Loss::Damage(detail.clone()));
        (!Arc::ptr_eq(db, &self.db)).then(|| Self { db: db.clone(), loss, ..self.clone() })
    }

    /// Visits the records in `range` that exist, in order. A gap among them is damage, and so
    /// is the end of a tree that has lost more than its tail.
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
                let item =
                    cursor.item().and_then(|(key, it)| Some((keys::seq_of(*owner, key)?, it)));
                match item {
                    Some((found, record)) if found == seq => {
                        visit(seq, record)?;
                        cursor.next();
                    }
                    None if cursor.status().is_err() => {
                        let error = cursor.status().map_err(|it| self.place.explain(it));
                        return match error.as_ref().err().and_then(|it| self.without_bad_tables(it))
                        {
                            Some(rest) => rest.scan(seq..range.end, visit),
                            None => Ok(error?),
                        };
                    }
                    next => {
                        let detail = match &self.loss {
                            Some(Loss::Damage(detail)) => detail.clone(),
                            _ if next.is_none() && span.end == Seq::MAX => return Ok(()),
                            _ => format!("event {seq} is missing"),
                        };
                        return Err(self.place.damaged(detail).into());
                    }
                }
            }
        }
        Ok(())
    }
}
