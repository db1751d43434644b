//! The row `library`, and the work behind it: reading, forking, rewinding, comparing and exporting.

mod away;
mod bisect;
mod comparison;
pub(crate) mod export;
mod fork;
mod provider;
pub mod request;
mod rewind;
mod stored;
mod work;
mod worktree;

use dsh_actors::seams::FileDiff;
use dsh_events::Snapshot;
use dsh_snapshots::{Archive, Difference};
pub(crate) use fork::for_next_step;
pub(crate) use provider::Provider;
pub use provider::plugins;
pub use rewind::Destination;
pub use work::{Selection, SessionWork};

use crate::Home;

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
