//! The diffs that go with a snapshot's row. They are made from the blobs; no event holds them.

use std::path::Path;

use dsh_actors::seams::FileDiff;
use dsh_events::{Event, Occasion, Seq, SessionEvent, Snapshot};
use dsh_projections::{Tone, TrajectoryRow};
use dsh_snapshots::{Archive, Difference, changes};

use crate::library::file_diff;

/// How many files of one snapshot are shown without `--full`.
const SHOWN: usize = 20;

pub struct Patches {
    archive: Archive,
    most: usize,
    /// The snapshot after a call, whose diffs read better after the call's result.
    held: Option<(Vec<TrajectoryRow>, Snapshot)>,
}

impl Patches {
    pub fn new(archive: Archive, is_full: bool) -> Self {
        let most = if is_full { usize::MAX } else { SHOWN };
        Self { archive, most, held: None }
    }

    /// `rows` are the trajectory's for this event.
    pub fn add_to(
        &mut self,
        mut rows: Vec<TrajectoryRow>,
        event: &SessionEvent,
    ) -> Vec<TrajectoryRow> {
        match &event.event {
            Event::Snapshot(snapshot) if !snapshot.changes.is_empty() => {
                let mut earlier = self.finish();
                self.held = Some((rows, Snapshot::clone(snapshot)));
                if !matches!(snapshot.occasion, Occasion::AfterCall { .. }) {
                    earlier.extend(self.finish());
                }
                earlier
            }
            Event::ToolResult(result) => {
                let shown = result.meta.file.as_ref().filter(|_| result.meta.diff.is_some());
                rows.extend(self.release(Some(event.seq), shown.map(|file| Path::new(&file.path))));
                rows
            }
            _ => rows,
        }
    }

    pub fn finish(&mut self) -> Vec<TrajectoryRow> {
        self.release(None, None)
    }

    /// The result at `seq` has already shown the diff of the file `shown`.
    fn release(&mut self, seq: Option<Seq>, shown: Option<&Path>) -> Vec<TrajectoryRow> {
        let Some((mut rows, snapshot)) = self.held.take() else { return Vec::new() };
        rows.iter_mut().for_each(|row| row.seq = seq.unwrap_or(row.seq));
        let Some(summary) = rows.last().cloned() else { return rows };
        // A session that was imported without its files still says which ones changed.
        let differences = self.archive.between(snapshot.parent.as_ref(), snapshot.tree.as_ref());
        let differences = differences.unwrap_or_default();
        // The rows so far say where another session's changes are shown.
        let elsewhere = snapshot.changes.iter().filter(|it| it.source.is_some());
        let elsewhere: Vec<_> = elsewhere.map(|it| &it.path).collect();
        let unshown = changes(&differences).filter(|it| {
            !shown.is_some_and(|file| file.ends_with(&it.path)) && !elsewhere.contains(&&it.name())
        });
        let unshown: Vec<_> = unshown.collect();
        for difference in unshown.iter().take(self.most) {
            rows.push(row(&self.archive, &snapshot, difference, summary.seq, summary.depth));
        }
        if unshown.len() > self.most {
            let label = format!("… {} more files", unshown.len() - self.most);
            rows.push(TrajectoryRow { label, detail: "--full shows them".into(), ..summary });
        }
        rows
    }
}

pub fn row(
    archive: &Archive,
    snapshot: &Snapshot,
    it: &Difference,
    seq: Seq,
    depth: u8,
) -> TrajectoryRow {
    let FileDiff { path, kind, patch } = file_diff(archive, snapshot, it);
    TrajectoryRow {
        seq,
        depth,
        tone: Tone::Diff,
        label: kind.to_string(),
        detail: path,
        body: patch,
    }
}
