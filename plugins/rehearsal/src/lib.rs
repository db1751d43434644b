//! For trying and testing with no key and no network: a scripted model, and faults on cue.

mod cast;
mod faults;
mod scripted;

use dsh_actors::Plugin;

pub fn plugins() -> Vec<Plugin> {
    vec![scripted::plugin(), faults::plugin(), cast::plugin()]
}
