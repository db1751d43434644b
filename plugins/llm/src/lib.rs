//! Model providers over HTTP.

use dsh_actors::Plugin;

pub fn plugins() -> Vec<Plugin> {
    Vec::new()
}
