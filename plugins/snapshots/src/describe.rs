//! Makes the event for a scan: what has changed since the session's last one, and who changed it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use dsh_actors::seams::Secrets;
use dsh_events::{Author, FileChange, SessionId, Snapshot};
use dsh_projections::{LatestSnapshot, SessionState};
use dsh_store::BlobStore;
use rustix::fs::CWD;

use crate::{
    Archive, Difference,
    archive::hash_of,
    changes,
    scan::{View, stamp::Stamp},
};

/// How many changes an event names.
const LISTED: usize = 500;
/// How many things a sentence names.
const NAMED: usize = 8;

pub fn some_of(items: &[String], separator: &str) -> String {
    let named = items[..items.len().min(NAMED)].join(separator);
    match items.len().saturating_sub(NAMED) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}

/// The name of a file that is renewed for as long as a session's command runs. After a crash, it
/// tells what the command changed from what was changed once the command was dead.
pub fn pulse_name(session: &SessionId) -> String {
    format!("{session}.pulse")
}

/// Who has changed the files.
#[derive(Clone, Default)]
pub struct Blame {
    pub by: Author,
    /// This file is the agent's work, whoever changed the rest.
    pub own_file: Option<PathBuf>,
    /// So is all in this workspace that was last changed before this time, in nanoseconds.
    own_until: Option<(PathBuf, i64)>,
}

impl Blame {
    pub fn on(by: Author) -> Self {
        Self { by, ..Self::default() }
    }

    /// For changes made while the session had no call running.
    pub fn between_calls(archive: &Archive, id: &SessionId, state: &SessionState) -> Self {
        let LatestSnapshot { failure, unwatched_call, job_ended, .. } = &state.snapshot;
        if unwatched_call.is_some() {
            let pulse = Stamp::of(CWD, &archive.blobs.hint(&pulse_name(id)));
            // Another machine's files have the times of another clock.
            let pulse = pulse.filter(|_| state.settings.machine.is_none());
            let own_until = pulse.map(|pulse| (state.settings.workspace.clone(), pulse.modified));
            return Self { own_until, ..Self::on(Author::Unknown) };
        }
        let unwatched = failure.is_some() || *job_ended || !state.jobs.running.is_empty();
        Self::on(if unwatched { Author::Unknown } else { Author::Others })
    }

    pub fn author(&self, path: &Path) -> Author {
        let is_early = |(workspace, until): &(PathBuf, i64)| {
            // A deletion leaves its time on the nearest folder that is left.
            let place = workspace.join(path);
            let stat = place.ancestors().find_map(|step| rustix::fs::lstat(step).ok());
            stat.is_some_and(|stat| Stamp::from(stat).changed < *until)
        };
        let is_own = self.own_file.iter().any(|file| file.starts_with(path))
            || self.own_until.iter().any(is_early);
        if is_own { Author::Agent } else { self.by }
    }
}

impl View {
    pub fn is_recorded(&self, latest: &LatestSnapshot) -> bool {
        latest.failure.is_none()
            && latest.head == self.head
            && latest.tree == Some(BlobStore::id(&self.tree))
    }
}

impl Archive {
    /// The event, less its occasion, and all that differs from `latest`: everything, if there is
    /// no earlier snapshot to go by.
    pub(crate) fn describe(
        &self,
        latest: &LatestSnapshot,
        view: &View,
        blame: &Blame,
        secrets: &Secrets,
    ) -> Result<(Snapshot, Vec<Difference>)> {
        let parent = hash_of(latest.tree.as_ref())?.filter(|tree| self.holds(tree));
        let differences = self.compare(parent, view.tree)?;
        let mut snapshot = Snapshot {
            tree: Some(BlobStore::id(&view.tree)),
            parent: parent.as_ref().map(BlobStore::id),
            by: blame.by,
            head: view.head.clone(),
            ..Snapshot::default()
        };
        if parent.is_some() {
            let change = |it: &Difference| FileChange {
                path: it.name(),
                kind: it.kind(),
                by: Some(blame.author(&it.path)).filter(|by| *by != blame.by),
            };
            snapshot.changes = changes(&differences).take(LISTED).map(change).collect();
            snapshot.unlisted = changes(&differences).skip(LISTED).count();
            snapshot.secret_lines = self.secret_lines(&differences, secrets)?;
        }
        Ok((snapshot, differences))
    }
}
