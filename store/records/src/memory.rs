//! A provider that keeps everything in this process, for runs that are to leave no trace.

use std::{
    collections::{BTreeMap, HashMap},
    ops::Bound,
    sync::Arc,
};

use dsh_events::{BlobId, SessionId};
use parking_lot::{Mutex, RwLock};

use crate::{Holder, Loss, Store, StoreError, provider::*};

type Result<T> = std::result::Result<T, StoreError>;

pub fn in_memory() -> Store {
    Store::new(Memory::default())
}

/// Each tree, by its id and whether it is staged.
type Trees = Arc<Mutex<HashMap<(SessionId, bool), Arc<Content>>>>;

#[derive(Default)]
struct Memory {
    trees: Trees,
    blobs: Mutex<HashMap<BlobId, Vec<u8>>>,
}

#[derive(Default)]
struct Content {
    records: RwLock<BTreeMap<Vec<u8>, Arc<[u8]>>>,
    notes: Mutex<HashMap<Note, Vec<u8>>>,
    holder: Mutex<Holder>,
}

#[derive(Clone)]
struct Kept {
    key: (SessionId, bool),
    content: Arc<Content>,
    trees: Trees,
}

impl Memory {
    fn kept(&self, key: &(SessionId, bool), content: &Arc<Content>) -> Arc<dyn TreeProvider> {
        Arc::new(Kept { key: key.clone(), content: content.clone(), trees: self.trees.clone() })
    }
}

fn insert(trees: &Trees, key: (SessionId, bool), content: Arc<Content>) -> Result<()> {
    let mut trees = trees.lock();
    if trees.contains_key(&key) {
        return Err(StoreError::Io { path: key.0.to_string(), detail: "it exists".into() });
    }
    trees.insert(key, content);
    Ok(())
}

impl StoreProvider for Memory {
    fn trees(&self) -> Result<Vec<(SessionId, Arc<dyn TreeProvider>)>> {
        let trees = self.trees.lock();
        let listed = trees.iter().filter(|((_, staged), _)| !staged);
        Ok(listed.map(|(key, content)| (key.0.clone(), self.kept(key, content))).collect())
    }

    fn tree(&self, id: &SessionId) -> Option<Arc<dyn TreeProvider>> {
        let key = (id.clone(), false);
        self.trees.lock().get(&key).map(|content| self.kept(&key, content))
    }

    fn create(&self, id: &SessionId, staged: bool) -> Result<Arc<dyn TreeProvider>> {
        let (key, content) = ((id.clone(), staged), Arc::<Content>::default());
        insert(&self.trees, key.clone(), content.clone()).map(|()| self.kept(&key, &content))
    }

    fn is_staging(&self) -> bool {
        self.trees
            .lock()
            .iter()
            .any(|((_, staged), it)| *staged && *it.holder.lock() == Holder::Live)
    }

    fn put_blob(&self, content: &[u8]) -> Result<BlobId> {
        let id = BlobId::from(blake3::hash(content).to_string());
        self.blobs.lock().insert(id.clone(), content.into());
        Ok(id)
    }

    fn blob(&self, id: &BlobId) -> Result<Vec<u8>> {
        let missing = || StoreError::Io { path: id.to_string(), detail: "it is not stored".into() };
        self.blobs.lock().get(id).cloned().ok_or_else(missing)
    }
}

impl TreeProvider for Kept {
    fn holder(&self) -> Holder {
        *self.content.holder.lock()
    }

    fn has_records(&self) -> bool {
        self.stamp() > 0
    }

    fn was_synced(&self) -> bool {
        self.has_records()
    }

    fn stamp(&self) -> u64 {
        self.content.records.read().len() as u64
    }

    fn read(&self, _: &dyn Fn() -> bool) -> Result<(Arc<dyn Records>, Option<Loss>)> {
        match self.has_records() {
            true => Ok((self.content.clone(), None)),
            false => Err(StoreError::NoSession(self.key.0.clone())),
        }
    }

    fn note(&self, note: Note) -> Option<Vec<u8>> {
        self.content.notes.lock().get(&note).cloned()
    }

    fn claim(&self) -> Result<Box<dyn ClaimProvider>> {
        if std::mem::replace(&mut *self.content.holder.lock(), Holder::Live) == Holder::Live {
            let (id, pid) = (self.key.0.clone(), std::process::id().to_string());
            return Err(StoreError::Held { id, pid });
        }
        Ok(Box::new(Claimed { tree: self.clone(), leaves: Holder::Dead }))
    }

    fn remove(&self) -> Result<u64> {
        self.claim()?.discard()?;
        Ok(self.content.records.read().values().map(|it| it.len() as u64).sum())
    }
}

struct Claimed {
    tree: Kept,
    leaves: Holder,
}

impl Drop for Claimed {
    fn drop(&mut self) {
        *self.tree.content.holder.lock() = self.leaves;
    }
}

impl ClaimProvider for Claimed {
    fn create_journal(&self) -> Result<Arc<dyn Journal>> {
        self.open_journal()
    }

    fn open_journal(&self) -> Result<Arc<dyn Journal>> {
        Ok(self.tree.content.clone())
    }

    fn write_note(&self, note: Note, content: &[u8]) -> Result<()> {
        self.tree.content.notes.lock().insert(note, content.into());
        Ok(())
    }

    fn release(mut self: Box<Self>) {
        self.leaves = Holder::Nobody;
    }

    fn publish(mut self: Box<Self>, id: &SessionId) -> Result<()> {
        insert(&self.tree.trees, (id.clone(), false), self.tree.content.clone())?;
        self.leaves = Holder::Nobody;
        self.discard()
    }

    fn discard(self: Box<Self>) -> Result<()> {
        self.tree.trees.lock().remove(&self.tree.key);
        Ok(())
    }
}

impl Records for Content {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        Ok(self.records.read().get(key).map(|it| it.to_vec()))
    }

    fn key_at_or_before(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        Ok(self.records.read().range(..=key.to_vec()).next_back().map(|(key, _)| key.clone()))
    }

    fn scan(&self, from: &[u8], visit: Visit) -> Result<()> {
        // The lock is not held during a visit, which may read or write.
        let first = |from: Bound<Vec<u8>>| {
            let records = self.records.read();
            records.range((from, Bound::Unbounded)).next().map(|(k, v)| (k.clone(), v.clone()))
        };
        let mut next = first(Bound::Included(from.into()));
        while let Some((key, _)) = next.filter(|(key, value)| visit(key, value)) {
            next = first(Bound::Excluded(key));
        }
        Ok(())
    }

    fn catch_up(&self) -> Result<()> {
        Ok(())
    }
}

impl Journal for Content {
    fn write(&self, puts: &[Put], _: Survives) -> Result<()> {
        self.records.write().extend(puts.iter().map(|(key, it)| (key.clone(), Arc::from(&**it))));
        Ok(())
    }

    fn tidy(&self) -> Result<()> {
        Ok(())
    }
}
