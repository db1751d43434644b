//! Which files a session has read or written, and as what version: it may change only those.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use dsh_events::{DirectoryChange, Event, FileVersion, SessionEvent, SessionStart};
use serde::{Deserialize, Serialize};

use crate::Projection;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ObservedFiles {
    workspace: String,
    /// Paths in the workspace are relative, so what was read still counts when the workspace moves.
    versions: Arc<BTreeMap<String, String>>,
}

impl ObservedFiles {
    /// The version at which the session last saw the file with this canonical path.
    pub fn version(&self, path: &str) -> Option<&str> {
        self.versions.get(self.key(path)).map(String::as_str)
    }

    fn see(&mut self, file: &FileVersion) {
        let key = self.key(&file.path).into();
        Arc::make_mut(&mut self.versions).insert(key, file.version.clone());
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
            Event::ToolResult(result) => result.meta.file.iter().for_each(|file| self.see(file)),
            Event::ContextFiles(change) => {
                change.files.iter().flat_map(|file| &file.seen).for_each(|file| self.see(file))
            }
            _ => {}
        }
    }
}
