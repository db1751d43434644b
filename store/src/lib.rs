//! What is on disk in a home: one RocksDB per session tree, small files beside each, and blobs.
//!
//! It stores bytes. What they mean is the business of `dsh-events` and `dsh-projections`.

mod blobs;
mod error;
mod files;
mod keys;
mod lock;
mod options;
mod records;
mod tree;

pub use blobs::BlobStore;
pub use error::StoreError;
pub use lock::Holder;
pub use records::{Reader, Writer};
pub use tree::{Claim, Store, Tree};
