//! The front end that speaks the Agent Client Protocol.

use dsh_actors::Plugin;

pub fn plugins() -> Vec<Plugin> {
    vec![]
}
