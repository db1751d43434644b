//! `dsh` as a library: it composes a profile's rows from their layers, and mounts them.
//!
//! A [`Harness`] is all that a program needs to run agents of its own; `examples/embedded` shows one.

mod catalogue;
mod configuration;
mod errand;
mod harness;
pub mod profile;

pub use catalogue::built_in_plugins;
pub use dsh_actors as actors;
pub use dsh_events as events;
pub use dsh_projections as projections;
pub use harness::Harness;

/// Call it first in `main`. The sandbox and the script engine run this program again, and then it does not return.
pub fn become_helper_if_asked() {
    become_helper_named(&std::env::args_os().nth(1).unwrap_or_default());
}

/// As [`become_helper_if_asked`], for a caller that has the process's first argument at hand.
pub fn become_helper_named(argument: &std::ffi::OsStr) {
    dsh_sandbox::run_helper_if_asked(argument);
    dsh_script::run_engine_if_asked(argument);
}
