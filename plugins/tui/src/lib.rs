//! The terminal interface.

use dsh_actors::Plugin;

pub fn plugins() -> Vec<Plugin> {
    vec![]
}
