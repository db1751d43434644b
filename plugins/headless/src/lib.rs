//! The row `headless`: runs a session until it is idle, and prints the last answer.

mod conclusion;
mod json;
mod named;
mod paint;
mod progress;
mod run;

use dsh_actors::Plugin;
pub use json::print_failure;
pub use paint::{Detail, Painter};
pub use run::{Config, Job};

pub fn plugins() -> Vec<Plugin> {
    vec![run::plugin()]
}
