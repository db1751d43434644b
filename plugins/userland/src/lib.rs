//! Plugins written in JavaScript or TypeScript.

use dsh_actors::Plugin;

pub fn plugins() -> Vec<Plugin> {
    vec![]
}
