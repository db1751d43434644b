//! Moves the workspace to another machine.

use dsh_actors::Plugin;

pub fn plugins() -> Vec<Plugin> {
    vec![]
}
