//! A store that keeps a home's trees in a bucket too, so that a run outlives its machine.
//!
//! RocksDB stays the journal that a run reads and writes. The bucket has a log of numbered segments
//! for each tree, and whoever creates the next segment holds the tree. That conditional write is all
//! that safety rests on: clocks only decide when to try it. `layout.rs` lists the objects.

mod address;
mod cargo;
mod catalogue;
mod claim;
mod copy;
mod hold;
mod layout;
mod log;
mod objects;
mod provider;
mod pulse;
mod removal;
mod segment;
mod shipping;
mod site;
mod tree;

pub use address::Address;
pub use cargo::{Cargo, Packer, Part};
pub use provider::in_bucket;
pub use site::home_name;

type Result<T, E = dsh_records::StoreError> = std::result::Result<T, E>;
