//! What the storage of journals must do, and all that is the same whoever does it.
//!
//! A provider keeps ordered records and a few notes for each session tree, and gives one process at
//! a time the right to change them. It stores bytes. What they mean is the business of
//! `dsh-events` and `dsh-projections`.

mod error;
pub mod keys;
mod lineage;
mod memory;
pub mod provider;
mod reader;
pub mod replica;
mod tree;
mod writer;

pub use error::{At, FORMAT, Loss, StoreError};
pub use lineage::Link;
pub use memory::in_memory;
pub use reader::Reader;
pub use tree::{Claim, Holder, Store, Tree};
pub use writer::{Append, Writer};
