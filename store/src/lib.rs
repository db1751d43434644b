//! What is on disk in a home: one RocksDB per session tree, small files beside each, and blobs.

mod blobs;
mod files;
mod filling;
mod folders;
mod git;
mod hash;
mod packs;
mod real_path;
mod removal;
mod rocks;
mod stamp;
mod sweep;
mod syncs;
mod watches;

pub use blobs::{BlobStore, Lease};
pub use dsh_records::*;
pub use files::{create_private, create_spread, plain_json, read_settings, rewrite};
pub use filling::{Committing, Pack};
pub use folders::{Allowance, COPY_ALLOWANCE, copy_all, make_way};
pub use git::{GitObjects, LEASE_SIGNAL, high_first, is_pack_file};
pub use hash::{Hash, Naming, ObjectId};
pub use real_path::{Direct, real_path};
pub use removal::{is_settled, paths_in, remove};
pub use rocks::{KEPT_IN, on_disk, warm_up};
pub use stamp::{SECOND, Stamp, TICK};
pub use sweep::Sweep;
pub use syncs::sync_folder_soon;
pub use watches::{end_watches, tells_of_changes, users_watches};
