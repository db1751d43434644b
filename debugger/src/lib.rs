//! What is done with stored sessions, written once for the commands and for the row `library`.
//!
//! It joins the journal, the snapshots, the sandbox and the model adapters, so it lies above the plugins.

mod at_home;
pub mod bisect;
mod bucket;
mod commands;
pub mod compare;
pub mod datasets;
mod gc;
mod library;
mod locate;
pub mod original;
pub mod replay;
mod rerun;
pub mod scoring;
mod sharing;

use anyhow::{Result, bail};
pub use bucket::open_store;
use dsh_actors::{Launch, Misuse, stdio::warn};
use dsh_events::Machine;
use dsh_projections::Settings;
use dsh_snapshots::Archive;
use dsh_store::Store;
pub use library::{Destination, plugins, request};
pub use locate::{EventRef, prompts};

/// The sessions and snapshots of a dsh home.
#[derive(Clone)]
pub struct Home {
    pub launch: Launch,
    pub store: Store,
    pub archive: Archive,
}

impl Home {
    /// Returns this home, set up to scan and write the folders of a session's machine.
    fn on(&self, machine: &Machine) -> Result<Self> {
        let remote = machine.remote.as_deref().map(dsh_remote::reach).transpose()?;
        Ok(Self { archive: self.archive.reaching(remote), ..self.clone() })
    }
}

/// The workspace, for a command that would run things in copies of it on this machine.
pub fn local_workspace(settings: Settings, command: &str) -> Result<std::path::PathBuf> {
    let Some(machine) = settings.machine else { return Ok(settings.workspace) };
    bail!(
        "\"dsh {command}\" runs commands on this machine, and the session works on {machine:?}, so \
         nothing was run. \"dsh fork --at EVENT --into DIR\" gives a copy there to try things in"
    )
}
