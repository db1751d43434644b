//! Sessions in the store: the `journal` and `blobs` seams, and what commands that run no agent need.

mod adopt;
mod amend;
mod audit;
mod blobs;
mod checkpoint;
mod fork;
mod index;
mod log;
mod open_tree;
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
use dsh_actors::Plugin;
pub use fork::fork;
pub use index::{check, list, list_live, machine_of, resolve};
pub use pick_up::{pick_up, pick_up_all};
pub use read::{fold, load, load_before, scan};
pub use search::{listing_for, search};

pub fn plugins() -> Vec<Plugin> {
    vec![provider::plugin(), blobs::plugin()]
}
