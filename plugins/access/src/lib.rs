//! Keys and approvals.

mod credentials;

use dsh_actors::Plugin;

pub fn plugins() -> Vec<Plugin> {
    vec![credentials::plugin()]
}
