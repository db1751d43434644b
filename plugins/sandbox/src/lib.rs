//! The sandbox, and the processes that run in it.
//!
//! `policy` and `rules` decide what a session may touch. `subprocess` starts commands through
//! one `enclosure` per policy, whose `helper` processes do the confining.

mod confinement;
mod diagnosis;
mod enclosure;
mod environment;
mod gate;
mod git_config;
mod git_drafts;
mod guarded;
mod helper;
mod home;
mod link;
mod loans;
mod nested;
mod originals;
mod policy;
mod process;
mod reach;
mod relayed;
mod review;
mod rules;
mod startup_files;
mod subprocess;
mod warden_process;
mod wire;

pub use diagnosis::{Guarantee, diagnose};
use dsh_actors::Plugin;
pub use helper::{dismiss_spare, fork_spare, run_helper_if_asked};
pub use home::HOME_LAYERS;
pub use loans::LAYERS;
pub use policy::own_folder;
pub use reach::can_change;

pub fn plugins() -> Vec<Plugin> {
    vec![policy::plugin(), subprocess::plugin()]
}
