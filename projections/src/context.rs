//! Which files the model has been shown unasked, and where new ones could have appeared.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use dsh_events::{CallId, ContextFile, ContextKind, ContextStatus, Effects, Event, SessionEvent};
use serde::{Deserialize, Serialize};

use crate::Projection;

/// The latest fate of each instruction file, skill, memory file and reference.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ContextLedger(BTreeMap<ContextKind, BTreeMap<String, ContextFile>>);

impl ContextLedger {
    pub fn files(&self, kind: ContextKind) -> impl Iterator<Item = &ContextFile> {
        self.0.get(&kind).into_iter().flat_map(BTreeMap::values)
    }

    pub fn file(&self, kind: ContextKind, path: &str) -> Option<&ContextFile> {
        self.0.get(&kind)?.get(path)
    }
}

impl Projection for ContextLedger {
    fn apply(&mut self, event: &SessionEvent) {
        let Event::ContextFiles(change) = &event.event else { return };
        let files = self.0.entry(change.kind).or_default();
        for file in &change.files {
            match file.status {
                ContextStatus::Removed => files.remove(&file.path),
                _ => files.insert(file.path.clone(), file.clone()),
            };
        }
    }
}

/// Where in the file system the session has been.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reach {
    /// Each folder that a file tool has reached, and each above it, numbered as they came.
    pub folders: BTreeMap<PathBuf, usize>,
    pub recent: RecentReach,
}

/// What has happened since the latest request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RecentReach {
    /// The folders that were reached for the first time.
    pub new_folders: Vec<PathBuf>,
    /// The files that a file tool changed.
    pub written: BTreeSet<PathBuf>,
    /// Whether a call has started that may change any file.
    pub may_have_changed: bool,
    /// The calls that may have changed the file that their results name.
    writers: BTreeSet<CallId>,
}

impl Reach {
    fn enter(&mut self, folder: &Path) {
        let new: Vec<_> =
            folder.ancestors().take_while(|folder| !self.folders.contains_key(*folder)).collect();
        for folder in new.into_iter().rev() {
            self.folders.insert(folder.into(), self.folders.len());
            self.recent.new_folders.push(folder.into());
        }
    }
}

impl Projection for Reach {
    fn apply(&mut self, event: &SessionEvent) {
        match &event.event {
            Event::LlmRequest(_) => self.recent = RecentReach::default(),
            Event::WorkingDirectory(change) => self.enter(&change.cwd),
            Event::ContextFiles(change) => {
                let seen = change.files.iter().filter_map(|file| file.seen.as_ref());
                seen.filter_map(|file| Path::new(&file.path).parent()).for_each(|it| self.enter(it))
            }
            Event::ToolStart(start) => match start.effects {
                Effects::ReadOnly => {}
                Effects::Recoverable => self.recent.writers.extend([start.call_id.clone()]),
                Effects::Irreversible => self.recent.may_have_changed = true,
            },
            Event::ToolResult(result) => {
                let Some(file) = &result.meta.file else { return };
                let path = Path::new(&file.path);
                self.enter(path.parent().unwrap_or(path));
                if result.message.tool_call_id.iter().any(|id| self.recent.writers.contains(id)) {
                    self.recent.written.insert(path.into());
                }
            }
            _ => {}
        }
    }
}
