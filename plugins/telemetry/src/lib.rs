//! Exports traces with OpenTelemetry.

use dsh_actors::Plugin;

pub fn plugins() -> Vec<Plugin> {
    vec![]
}
