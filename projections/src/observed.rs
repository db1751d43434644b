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
    versions: Arc<BTreeMap<String, (String, Seq)>>,
}

impl ObservedFiles {
    /// The version at which the session last saw the file with this canonical path.
    pub fn version(&self, path: &str) -> Option<&str> {
        self.versions.get(self.key(path)).map(|(version, _)| version.as_str())
    }

    fn see(&mut self, file: &FileVersion, seq: Seq) {
        let key = self.key(&file.path).into();
        Arc::make_mut(&mut self.versions).insert(key, (file.version.clone(), seq));
    }

    fn key<'a>(&self, path: &'a str) -> &'a str {
        Path::new(path).strip_prefix(&self.workspace).ok().and_then(Path::to_str).unwrap_or(path)
    }
}

impl Projection for ObservedFiles {
    fn apply(&mut self, event: &SessionEvent) {
        match &event.event {
            Event::SessionStart(SessionStart { cwd, .. })
            | Event::WorkspaceMove(DirectoryChange { cwd }) => {
                self.workspace = cwd.to_string_lossy().into();
            }
            Event::ToolResult(result) => {
                result.meta.file.iter().for_each(|file| self.see(file, event.seq))
            }
            Event::ContextFiles(change) => change
                .files
                .iter()
                .flat_map(|file| &file.seen)
                .for_each(|file| self.see(file, event.seq)),
            Event::Summary(summary) => {
                let seen = self.versions.values().map(|(_, seq)| *seq);
                let mut old: Vec<_> = seen.filter(|seq| *seq <= summary.through).collect();
                old.sort_unstable();
                if let Some(forgotten) = old.iter().nth_back(KEPT_PAST_SUMMARY) {
                    Arc::make_mut(&mut self.versions).retain(|_, (_, seq)| *seq > *forgotten);
                }
            }
            _ => {}
        }
    }
}
