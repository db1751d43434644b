//! Subagents: the `subagents` seam, and the tools by which a model starts and steers them.
//!
//! The parent's session says which children have work. Each of those has one driver, a task that
//! loads the child, lets the ordinary loop do what it is owed, records how it ended and unloads it.

mod birth;
mod confine;
mod copy;
mod driver;
mod nursery;
mod provider;
mod recovery;
mod schema;
mod slot;
mod tools;

use dsh_actors::Plugin;
use dsh_projections::PARENT;

/// The sender of what this plugin tells a model.
const PLUGIN: &str = "subagents";

pub fn plugins() -> Vec<Plugin> {
    vec![provider::plugin(), tools::starting(), tools::steering()]
}
