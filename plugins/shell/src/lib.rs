//! Shell commands, background jobs and terminals.

use dsh_actors::Plugin;

pub fn plugins() -> Vec<Plugin> {
    Vec::new()
}
