//! What a provider must do besides if it keeps its trees on another machine too, where other homes reach them.

use dsh_events::BlobId;

use crate::{Store, StoreError};

type Result<T> = std::result::Result<T, StoreError>;

/// The part of a store that is not on this machine. Every call may block.
pub trait Bucket: Send + Sync {
    /// The bucket's address, as the user gave it.
    fn address(&self) -> &str;
    /// A store that has only what is in the home.
    fn home(&self) -> Store;
    /// Whether it has this blob, for one of the trees that have been read.
    fn has(&self, blob: &BlobId) -> bool;
    /// Whether one of those trees names this blob, which was kept out for a secret in it.
    fn lacks(&self, blob: &BlobId) -> bool;
    /// Brings many blobs at once, so that reading them needs no request.
    fn fetch(&self, blobs: &[BlobId]) -> Result<()>;
    /// Removes what no tree needs. Returns how many bytes that frees.
    fn collect_garbage(&self) -> Result<u64>;
}

/// What a [`Replica`] needs of the process that runs its tree.
pub struct Attendant {
    pub holds_secret: Box<dyn Fn(&str) -> bool + Send + Sync>,
    /// Shows the user a warning.
    pub warn: Box<dyn Fn(String) + Send + Sync>,
}

pub type Done = Box<dyn FnOnce(Result<()>) + Send>;

/// The copy of a claimed tree in a [`Bucket`]. No call blocks.
pub trait Replica: Send + Sync {
    /// Tells this home from every other that has held the tree.
    fn home(&self) -> &str;
    /// From here on, records are sent as they are written.
    fn start(&self, attendant: Attendant);
    /// Calls `done` once all that has been written would survive the loss of this machine.
    fn secure(&self, done: Done);
    /// Whether the bucket has not heard of this process for so long that another may have the tree, or soon will.
    fn may_be_lost(&self) -> bool;
    /// Whether this process has been silent for so long, as after a freeze, that another may have the tree by now.
    fn is_in_doubt(&self) -> bool;
    /// Calls `done` once the doubt has been looked into.
    fn confirm(&self, done: Done);
}
