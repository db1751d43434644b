//! Snapshots of a workspace: the row that takes them, and all that is done with them afterwards.
//!
//! A snapshot is a tree of blobs. [`Timeline::files_at`] says which one holds for an event, and an
//! [`Archive`] compares two ([`Archive::compare`], [`Archive::patch`]), writes one into a folder
//! ([`Archive::materialise`]) and lists the blobs that one needs ([`Archive::mark`]).

mod archive;
mod beneath;
mod config;
mod copy;
mod describe;
mod extent;
mod fork;
mod git;
mod patch;
mod remote;
mod restore;
mod rewind;
mod scan;
mod scratch;
mod timeline;
mod tree;
mod watch;

pub use archive::{Archive, Difference, changes};
pub use blake3::Hash;
pub use config::Config;
pub use copy::History;
use dsh_actors::Plugin;
pub use extent::Extents;
pub use fork::ForkSurvey;
pub use patch::SecretLines;
pub use rewind::Rewind;
pub use scratch::{Dependencies, Scratch, copy_all};
pub use timeline::{Files, Moment, Timeline};
pub use tree::{Entry, Gap};

/// The name of the plugin, whose row holds the [`Config`].
pub const PLUGIN: &str = "snapshots";

pub fn plugins() -> Vec<Plugin> {
    vec![watch::plugin(), remote::plugin()]
}
