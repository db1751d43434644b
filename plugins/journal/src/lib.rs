//! Sessions in the store: the `journal`, `storage` and `blobs` seams, and what commands that run no agent need.

mod adopt;
mod amend;
mod audit;
mod blobs;
mod checkpoint;
mod fork;
mod index;
mod log;
mod open_tree;
mod opening;
mod pick_up;
mod provider;
mod read;
mod search;
mod summary;
mod take_over;
#[cfg(test)]
mod tests;
mod writer;

pub use adopt::{TreeCheck, adopt};
pub use amend::Amendment;
use dsh_actors::{Launch, Plugin};
use dsh_records::Store;
pub use fork::fork;
pub use index::{check, list, list_live, machine_of, resolve};
pub use pick_up::{pick_up, pick_up_all};
pub use provider::plugin_on;
pub use read::{fold, load, load_before, scan};
pub use search::{listing_for, search};
pub use summary::waiting;

/// `open` gives the store of the plugin `journal`.
pub fn plugins(open: fn(&Launch) -> Store) -> Vec<Plugin> {
    let memory = dsh_records::in_memory();
    vec![
        plugin_on("journal", open),
        plugin_on("journal-memory", move |_| memory.clone()),
        blobs::plugin(),
    ]
}
