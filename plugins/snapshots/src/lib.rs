//! Snapshots of a workspace: the row that takes them, and all that is done with them afterwards.
//!
//! A snapshot is a tree of blobs. [`Timeline::files_at`] says which one holds for an event, and an
//! [`Archive`] compares two ([`Archive::compare`], [`Archive::patch`]), writes one into a folder
//! ([`Archive::materialise`]) and lists the blobs that one needs ([`Archive::mark`]).

mod appliable;
mod archive;
mod arrival;
mod beneath;
mod blame;
mod carry;
mod config;
mod copy;
mod describe;
mod edits;
mod extent;
mod fork;
mod git;
mod listing;
mod patch;
mod remote;
mod restore;
mod revert;
mod rewind;
mod scan;
mod scratch;
mod timeline;
mod watch;
mod worktree;

use std::{os::unix::ffi::OsStrExt, path::Path};

pub use appliable::{Patch, Verbatim};
pub use archive::{Archive, Difference, changes};
pub use carry::Carriage;
pub use config::Config;
pub use copy::{History, finish_copy, lacking};
use dsh_actors::Plugin;
pub use dsh_store::Hash;
pub use edits::Work;
pub use extent::Extents;
pub use fork::ForkSurvey;
pub use git::Objects;
pub use listing::{Entry, Gap};
pub use patch::{Hunk, SecretLines};
pub use revert::{Part, Present};
pub use rewind::{Credit, Repair, Rewind};
pub use scratch::{Dependencies, Scratch};
pub use timeline::{Files, Moment, Timeline};
pub use worktree::Worktree;

/// The name of the plugin, whose row holds the [`Config`].
pub const PLUGIN: &str = "snapshots";

/// Names a file among the blob store's hints that is about one workspace.
fn hint_name(workspace: &Path, kind: &str) -> String {
    format!("{}.{kind}", &blake3::hash(workspace.as_os_str().as_bytes()).to_hex()[..32])
}

pub fn plugins() -> Vec<Plugin> {
    vec![watch::plugin(), remote::plugin()]
}
