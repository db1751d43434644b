//! The row that says which files a snapshot found changed.

use dsh_events::{Author, FileChange, Occasion, Snapshot};

use super::{Tone, Trajectory};

impl Trajectory {
    pub(super) fn snapshot(&mut self, snapshot: &Snapshot) {
        if let Some(failure) = &snapshot.failure {
            self.row(Tone::Quiet, "no snapshot", failure);
        } else if let Occasion::Rewind { to } = snapshot.occasion {
            self.row(Tone::Turn, "files saved", format!("before a rewind to event {to}"));
        }
        // A row for each maker, so that a subagent's change does not pass for this step's.
        let mut groups: Vec<(String, Vec<&str>, usize)> = Vec::new();
        let listed =
            snapshot.changes.iter().map(|it| (maker(snapshot, Some(it)), Some(&*it.path), 1));
        let unlisted = (maker(snapshot, None), None, snapshot.unlisted);
        for (maker, path, count) in listed.chain([unlisted]).filter(|it| it.2 > 0) {
            match groups.iter_mut().find(|group| group.0 == maker) {
                Some((_, paths, total)) => {
                    paths.extend(path);
                    *total = total.saturating_add(count);
                }
                None => groups.push((maker, path.into_iter().collect(), count)),
            }
        }
        for (maker, paths, count) in groups {
            let label = format!("{} changed{maker}", super::count(count, "file"));
            self.row(Tone::Quiet, label, paths.join(", "));
        }
    }
}

/// Completes "3 files changed".
fn maker(snapshot: &Snapshot, change: Option<&FileChange>) -> String {
    let by = change.and_then(|it| it.by).unwrap_or(snapshot.by);
    match change.and_then(|it| it.source.as_ref()) {
        Some(source) => format!(", {source}"),
        None if by == Author::Agent => String::new(),
        None => format!(", {by}"),
    }
}
