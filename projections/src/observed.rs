//! Which files a session has read or written, and as what version: it may change only those.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use dsh_events::{DirectoryChange, Event, FileVersion, Seq, SessionEvent, SessionStart};
use serde::{Deserialize, Serialize};

use crate::Projection;

/// How many files are remembered of those whose reading a summary has replaced.
const KEPT_PAST_SUMMARY: usize = 500;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ObservedFiles {
    workspace: String,
    /// Paths in the workspace are relative, so what was read still counts when the workspace moves.
    files: Arc<BTreeMap<String, Observed>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Observed {
    pub version: String,
    /// When it was last seen.
    pub seq: Seq,
    /// The stretches of lines that the model cannot see in full, by all its views of this version.
    pub unseen: Vec<(u64, u64)>,
    /// The first of the views that it relies on, and the size of the largest.
    since: Seq,
    view_bytes: usize,
}

impl ObservedFiles {
    /// How the session last saw the file with this canonical path.
    pub fn get(&self, path: &str) -> Option<&Observed> {
        self.files.get(self.key(path))
    }

    /// A change carries on from the views before it, as does a further view of the same version.
    fn see(&mut self, file: &FileVersion, seq: Seq, view_bytes: usize, is_change: bool) {
        let (version, unseen) = (file.version.clone(), file.unseen.clone());
        let mut now = Observed { version, seq, unseen, since: seq, view_bytes };
        let is_lost = |earlier: &&Observed| earlier.unseen == [(1, FileVersion::END)];
        if let Some(earlier) = self.get(&file.path).filter(|earlier| !is_lost(earlier)) {
            let adds_to_it = earlier.version == now.version && !now.unseen.is_empty();
            if adds_to_it {
                now.unseen = common(&earlier.unseen, &now.unseen);
            }
            if adds_to_it || is_change {
                (now.since, now.view_bytes) = (earlier.since, earlier.view_bytes.max(view_bytes));
            }
        }
        let key = self.key(&file.path).into();
        Arc::make_mut(&mut self.files).insert(key, now);
    }

    /// Compaction has cut the views up to `through` that had over `kept_bytes`.
    fn lose_sight(&mut self, through: Seq, kept_bytes: usize) {
        let files = Arc::make_mut(&mut self.files).values_mut();
        for file in files.filter(|file| file.since <= through && file.view_bytes > kept_bytes) {
            file.unseen = vec![(1, FileVersion::END)];
        }
    }

    fn key<'a>(&self, path: &'a str) -> &'a str {
        Path::new(path).strip_prefix(&self.workspace).ok().and_then(Path::to_str).unwrap_or(path)
    }
}

fn common(a: &[(u64, u64)], b: &[(u64, u64)]) -> Vec<(u64, u64)> {
    let overlaps = a.iter().flat_map(|a| b.iter().map(|b| (a.0.max(b.0), a.1.min(b.1))));
    overlaps.filter(|(first, last)| first <= last).collect()
}

impl Projection for ObservedFiles {
    fn apply(&mut self, event: &SessionEvent) {
        match &event.event {
            Event::SessionStart(SessionStart { cwd, .. })
            | Event::WorkspaceMove(DirectoryChange { cwd }) => {
                self.workspace = cwd.to_string_lossy().into();
            }
            Event::ToolResult(result) => {
                if let Some(file) = &result.meta.file {
                    let bytes = result.message.texts().map(str::len).sum();
                    self.see(file, event.seq, bytes, result.meta.diff.is_some());
                }
            }
            // Pruning cuts only results, so the size of this view does not matter.
            Event::ContextFiles(change) => change
                .files
                .iter()
                .flat_map(|file| &file.seen)
                .for_each(|file| self.see(file, event.seq, 1, false)),
            Event::Prune(prune) => self.lose_sight(prune.through, prune.keep_bytes),
            Event::Summary(summary) => {
                self.lose_sight(summary.through, 0);
                let seen = self.files.values().map(|file| file.seq);
                let mut old: Vec<_> = seen.filter(|seq| *seq <= summary.through).collect();
                old.sort_unstable();
                if let Some(forgotten) = old.iter().nth_back(KEPT_PAST_SUMMARY) {
                    Arc::make_mut(&mut self.files).retain(|_, file| file.seq > *forgotten);
                }
            }
            _ => {}
        }
    }
}
