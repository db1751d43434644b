//! Keeps a history within the model's window: prune old results, then summarise.

mod asking;
mod plan;
mod provider;
mod run;
mod summary;
mod summary_request;
mod window;

use dsh_actors::Plugin;

pub fn plugins() -> Vec<Plugin> {
    vec![provider::plugin(), asking::command(), asking::tool()]
}
