//! Reading the records in one tree's RocksDB.

use std::{
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use dsh_events::SessionId;
use dsh_records::{
    StoreError,
    provider::{Records, Visit},
};
use rocksdb::{DB, ErrorKind};
use tempfile::TempDir;

use super::{
    salvage::{SECONDARY_ATTEMPTS, repaired},
    tree::{DB_FOLDER, Folder},
};

pub struct Database {
    pub db: DB,
    pub place: Place,
    /// What is read in its place once it has shown damage.
    salvaged: OnceLock<Option<Arc<Self>>>,
    /// Where it lies, if it is such a copy itself.
    copy: Option<TempDir>,
}

#[derive(Clone)]
pub struct Place {
    id: SessionId,
    pub path: PathBuf,
}

impl Place {
    pub fn of(tree: &Folder) -> Self {
        Self { id: tree.id.clone(), path: tree.path.join(DB_FOLDER) }
    }

    pub fn explain(&self, error: rocksdb::Error) -> StoreError {
        match error.kind() {
            ErrorKind::Corruption => {
                StoreError::Damaged { id: self.id.clone(), detail: error.into_string() }
            }
            _ => StoreError::io(&self.path, error.into_string()),
        }
    }

    pub fn holding(&self, db: DB, copy: Option<TempDir>) -> Database {
        Database { db, place: self.clone(), salvaged: OnceLock::new(), copy }
    }
}

impl Records for Database {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>, StoreError> {
        self.db.get(key).map_err(|error| self.place.explain(error))
    }

    fn key_at_or_before(&self, key: &[u8]) -> Result<Option<Vec<u8>>, StoreError> {
        let mut cursor = self.db.raw_iterator();
        cursor.seek_for_prev(key);
        cursor.status().map_err(|error| self.place.explain(error))?;
        Ok(cursor.key().map(Vec::from))
    }

    fn scan(&self, from: &[u8], visit: Visit) -> Result<(), StoreError> {
        let mut cursor = self.db.raw_iterator();
        cursor.seek(from);
        while let Some((key, value)) = cursor.item() {
            if !visit(key, value) {
                return Ok(());
            }
            cursor.next();
        }
        cursor.status().map_err(|error| self.place.explain(error))
    }

    fn catch_up(&self) -> Result<(), StoreError> {
        let catch_up = || self.db.try_catch_up_with_primary();
        (1..SECONDARY_ATTEMPTS)
            .fold(catch_up(), |done, _| done.or_else(|_| catch_up()))
            .map_err(|error| self.place.explain(error))
    }

    /// RocksDB looks into later tables for earlier keys too, so one bad block would hide them all.
    fn salvaged(&self) -> Option<Arc<dyn Records>> {
        let repair = || self.copy.is_none().then(|| repaired(&self.place)).flatten().map(Arc::new);
        self.salvaged.get_or_init(repair).clone().map(|it| it as _)
    }
}
