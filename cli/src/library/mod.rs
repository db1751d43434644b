//! What is done with stored sessions, written once for the commands and for the `library` seam.
//!
//! It joins the journal, the snapshots and the model adapters, so it cannot live in any one plugin.

mod comparison;
mod export;
mod fork;
mod provider;
pub mod request;
mod rewind;
mod stored;

use anyhow::Result;
use dsh_actors::{Launch, seams::FileDiff};
use dsh_events::{Machine, Snapshot};
use dsh_snapshots::{Archive, Difference};
use dsh_store::Store;
pub use provider::plugins;
pub use rewind::Destination;

use crate::shell::Shell;

/// The sessions and snapshots of a dsh home.
pub struct Home {
    launch: Launch,
    archive: Archive,
}

impl Home {
    fn store(&self) -> Store {
        Store::new(&self.launch.home)
    }

    /// The same home, for scanning and writing the folders of a session's machine.
    fn on(&self, machine: &Machine) -> Result<Self> {
        let remote = machine.remote.as_deref().map(dsh_remote::reach).transpose()?;
        Ok(Self { launch: self.launch.clone(), archive: self.archive.reaching(remote) })
    }
}

impl Shell {
    pub fn home(&self) -> Result<Home> {
        Ok(Home { launch: self.launch.clone(), archive: self.archive()? })
    }
}

/// A diff that cannot be made says why in its place, and one that is another session's says whose.
pub fn file_diff(archive: &Archive, snapshot: &Snapshot, it: &Difference) -> FileDiff {
    let path = it.name();
    let patch = match snapshot
        .changes
        .iter()
        .find(|it| it.path == path)
        .and_then(|it| it.source.as_ref())
    {
        Some(source) => format!("\\ Changed {source}, whose own call shows the diff\n"),
        None => archive
            .patch(it, &snapshot.secret_lines)
            .unwrap_or_else(|error| format!("\\ {error:#}")),
    };
    FileDiff { path, kind: it.kind(), patch }
}
