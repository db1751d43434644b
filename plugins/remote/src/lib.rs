//! Moves the workspace to another machine.
//!
//! The `row` holds a `link` to a `worker`, which is this program started there by a `carrier` such
//! as ssh. `fs` and `process` each have both ends of their seam, on a `connection`.

mod carrier;
mod connection;
mod fs;
mod link;
mod process;
mod row;
mod stream;
mod wire;
mod worker;

pub use carrier::words;
use dsh_actors::Plugin;
pub use row::reach;

/// The name of the plugin that takes the place of the rows `fs` and `subprocess`.
pub const PLUGIN: &str = "remote";
/// The plugins of a worker. It reads no configuration: the harness sends all that it needs.
pub const WORKER: [&str; 5] =
    ["credentials", "fs-local", "subprocess", "snapshots-worker", "worker"];

pub fn plugins() -> Vec<Plugin> {
    vec![row::plugin(), worker::plugin()]
}
