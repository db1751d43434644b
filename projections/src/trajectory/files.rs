//! The row that says which files a snapshot found changed.

use dsh_events::{Author, Occasion, Snapshot};

use super::{Tone, Trajectory};

impl Trajectory {
    pub(super) fn snapshot(&mut self, snapshot: &Snapshot) {
        if let Some(failure) = &snapshot.failure {
            self.row(Tone::Quiet, "no snapshot", failure);
        } else if let Occasion::Rewind { to } = snapshot.occasion {
            self.row(Tone::Turn, "files saved", format!("before a rewind to event {to}"));
        }
        let count = snapshot.changes.len().saturating_add(snapshot.unlisted);
        if count > 0 {
            let files = super::count(count, "file");
            let all_by_agent = snapshot.unlisted == 0
                && snapshot.changes.iter().all(|change| change.by == Some(Author::Agent));
            let label = match snapshot.by {
                by if by == Author::Agent || all_by_agent => format!("{files} changed"),
                by => format!("{files} changed, {by}"),
            };
            let paths: Vec<_> = snapshot.changes.iter().map(|change| &*change.path).collect();
            self.row(Tone::Quiet, label, paths.join(", "));
        }
    }
}
