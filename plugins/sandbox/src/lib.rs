//! The sandbox, and the processes that run in it.

use dsh_actors::Plugin;

pub fn plugins() -> Vec<Plugin> {
    Vec::new()
}

/// Turns this process into a sandbox helper if it was started as one. Call it before any thread exists.
pub fn run_helper_if_asked() {}
