//! Scripts: the `code-runtime` seam, and the tools `workflow` and `run_code` that stand on it.

mod declarations;
mod durable;
mod engine;
mod run_code;
mod runtime;
mod workflow;

use dsh_actors::Plugin;
pub use engine::run_engine_if_asked;
pub use runtime::host;

pub fn plugins() -> Vec<Plugin> {
    vec![runtime::plugin(), run_code::plugin(), workflow::plugin()]
}
