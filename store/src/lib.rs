//! What is on disk in a home: one RocksDB per session tree, small files beside each, and blobs.
//!
//! It stores bytes. What they mean is the business of `dsh-events` and `dsh-projections`.

mod blobs;
mod error;
mod files;
mod filling;
mod folders;
mod git;
mod hash;
mod keys;
mod lineage;
mod lock;
mod mark;
mod options;
mod packs;
mod records;
mod removal;
mod salvage;
mod seed;
mod sweep;
mod tree;
mod writer;

pub use blobs::{BlobStore, Lease};
pub use error::StoreError;
pub use files::{read_settings, rewrite, sync_folder_soon};
pub use filling::Pack;
pub use folders::{Allowance, COPY_ALLOWANCE, copy_all, make_way};
pub use git::{GitObjects, LEASE_SIGNAL, high_first, is_pack_file};
pub use hash::{Hash, Naming, ObjectId};
pub use lineage::Link;
pub use lock::Holder;
pub use records::Reader;
pub use removal::{is_settled, paths_in, remove};
pub use salvage::Loss;
pub use sweep::Sweep;
pub use tree::{Claim, Store, Tree};
pub use writer::{Append, Writer};
