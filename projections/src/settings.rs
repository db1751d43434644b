//! How a session is set up now: the latest of each setting.

use std::path::PathBuf;

use dsh_events::{Event, ModelSelection, Permission, SessionEvent};
use serde::{Deserialize, Serialize};

use crate::Projection;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// The folder that the session may change.
    pub workspace: PathBuf,
    /// Where relative paths start.
    pub cwd: PathBuf,
    pub model: Option<ModelSelection>,
    pub permission: Permission,
}

impl Projection for Settings {
    fn apply(&mut self, event: &SessionEvent) {
        match &event.event {
            Event::SessionStart(dsh_events::SessionStart { cwd })
            | Event::WorkspaceMove(dsh_events::DirectoryChange { cwd }) => {
                (self.workspace, self.cwd) = (cwd.clone(), cwd.clone());
            }
            Event::WorkingDirectory(change) => self.cwd = change.cwd.clone(),
            Event::ModelSelection(model) => self.model = Some(model.clone()),
            Event::Permission(change) => {
                let Permission { mode, network } = self.permission;
                self.permission =
                    Permission { mode: change.mode.or(mode), network: change.network.or(network) };
            }
            _ => {}
        }
    }
}
