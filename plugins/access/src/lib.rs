//! Keys and approvals.

use dsh_actors::Plugin;

pub fn plugins() -> Vec<Plugin> {
    Vec::new()
}
