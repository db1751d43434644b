//! The tools that fetch and search the web.

use dsh_actors::Plugin;

pub fn plugins() -> Vec<Plugin> {
    Vec::new()
}
