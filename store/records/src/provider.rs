//! The traits that a provider of storage implements. Every call may block.

use std::{
    borrow::Cow,
    path::{Path, PathBuf},
    sync::Arc,
};

use dsh_events::{BlobId, Member, SessionId};

use crate::{
    Holder, Loss, StoreError,
    replica::{Bucket, Replica},
};

type Result<T> = std::result::Result<T, StoreError>;

/// All the trees of one home. The ids that it is given are those of roots, and are fit for file names.
pub trait StoreProvider: Send + Sync {
    /// In no order.
    fn trees(&self) -> Result<Vec<(SessionId, Arc<dyn TreeProvider>)>>;
    fn tree(&self, id: &SessionId) -> Option<Arc<dyn TreeProvider>>;
    /// Fails if there is one. A staged tree is neither listed nor found until it is published.
    fn create(&self, id: &SessionId, staged: bool) -> Result<Arc<dyn TreeProvider>>;
    /// Whether a staged tree is being filled.
    fn is_staging(&self) -> bool;
    /// Once this returns the content is durable, so an event may name it.
    fn put_blob(&self, content: &[u8]) -> Result<BlobId>;
    fn blob(&self, id: &BlobId) -> Result<Vec<u8>>;
    /// The files that crashes have left behind.
    fn leftovers(&self) -> Result<Vec<PathBuf>> {
        Ok(Vec::new())
    }
    fn bucket(&self) -> Option<&dyn Bucket> {
        None
    }
}

/// What anyone may do with a tree, whether or not it has a writer.
pub trait TreeProvider: Send + Sync {
    fn holder(&self) -> Holder;
    /// False if it is being created, or its creator died before the first event.
    fn has_records(&self) -> bool;
    /// Whether anything beside its records shows that it has held an event.
    fn was_synced(&self) -> bool;
    /// Differs once its records have changed. It has at most 53 bits, as it is stored in JSON.
    fn stamp(&self) -> u64;
    /// The records that exist now. It writes nothing, and does not disturb a writer.
    fn read(&self, has_writer: &dyn Fn() -> bool) -> Result<(Arc<dyn Records>, Option<Loss>)>;
    fn note(&self, note: Note) -> Option<Vec<u8>>;
    /// Fails with [`StoreError::Held`] while anyone else has it.
    fn claim(&self) -> Result<Box<dyn ClaimProvider>>;
    /// Fails while it is claimed. Returns how many bytes that frees.
    fn remove(&self) -> Result<u64>;
    /// The summary that its latest holder has put in a bucket, which spares fetching its records.
    /// There is none while the holder is [`Holder::Dead`], as it may be behind them.
    fn published(&self) -> Option<Vec<u8>> {
        None
    }
    /// The address of the bucket that it is kept in too.
    fn kept_in(&self) -> Option<String> {
        None
    }
    /// A folder of this machine that is deleted with the tree.
    fn folder(&self) -> Option<&Path> {
        None
    }
}

/// What is kept beside a tree's records. Each can be made again from them, so none needs to be durable.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Note {
    Summary,
    Checkpoint(Member),
}

/// The sole right to change a tree. Dropping it without a release leaves the holder [`Holder::Dead`].
pub trait ClaimProvider: Send + Sync {
    /// Extends the right to adding events, against other homes too, and takes in what those have added.
    fn take_over(&self) -> Result<()> {
        Ok(())
    }
    /// After [`Self::take_over`].
    fn replica(&self) -> Option<Arc<dyn Replica>> {
        None
    }
    fn create_journal(&self) -> Result<Arc<dyn Journal>>;
    fn open_journal(&self) -> Result<Arc<dyn Journal>>;
    /// Goes on from the last sound record. First it keeps the tree as it is, and says where.
    fn open_journal_past_loss(&self) -> Result<(Arc<dyn Journal>, PathBuf)> {
        Ok((self.open_journal()?, PathBuf::new()))
    }
    fn write_note(&self, note: Note, content: &[u8]) -> Result<()>;
    fn release(self: Box<Self>);
    /// Releases a staged tree, and gives it this id.
    fn publish(self: Box<Self>, id: &SessionId) -> Result<()>;
    /// Deletes the tree.
    fn discard(self: Box<Self>) -> Result<()>;
}

/// Returns whether it wants the next record too.
pub type Visit<'a> = &'a mut dyn FnMut(&[u8], &[u8]) -> bool;

/// One tree's records, in the order of their [`crate::keys`].
pub trait Records: Send + Sync {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>>;
    fn key_at_or_before(&self, key: &[u8]) -> Result<Option<Vec<u8>>>;
    /// Visits each key and value from `from` on.
    fn scan(&self, from: &[u8], visit: Visit) -> Result<()>;
    /// Takes in what a writer has added since.
    fn catch_up(&self) -> Result<()>;
    /// After [`StoreError::Damaged`]: all that is still sound, if that is more than these show.
    fn salvaged(&self) -> Option<Arc<dyn Records>> {
        None
    }
}

pub type Put<'a> = (Vec<u8>, Cow<'a, [u8]>);

/// What a write must survive.
#[derive(Clone, Copy, PartialEq)]
pub enum Survives {
    /// Nothing, until [`Journal::tidy`].
    Nothing,
    ProcessDeath,
    /// So must all before it.
    PowerCut,
}

/// A tree's records, open for writing. It always reads its own writes.
pub trait Journal: Records {
    /// Stores all or none.
    fn write(&self, puts: &[Put], survives: Survives) -> Result<()>;
    /// Makes everything durable, and leaves the tree small and quick to open.
    fn tidy(&self) -> Result<()>;
}
