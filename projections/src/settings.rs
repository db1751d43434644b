//! How a session is set up now: the latest of each setting.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use dsh_events::{Event, ModelSelection, Permission, Preset, SandboxMode, SessionEvent};
use serde::{Deserialize, Serialize};

use crate::Projection;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// The folder that the session may change.
    pub workspace: PathBuf,
    /// The command that reaches the machine that the workspace is on, if that is not this one.
    pub machine: Option<String>,
    /// Where relative paths start.
    pub cwd: PathBuf,
    pub model: Option<ModelSelection>,
    pub preset: Arc<Preset>,
    /// The permission in force, which in plan mode is read-only.
    pub permission: Permission,
    pub planning: bool,
    /// It is picked up after a crash, and waits out outages.
    pub durable: bool,
    /// The mode that the user chose, which is in force outside plan mode.
    pub chosen_mode: Option<SandboxMode>,
    /// For a run that is kept in a bucket: where it last came to.
    pub arrival: Option<dsh_events::Arrival>,
    /// For a run with a name: the digest of what it was started with.
    pub named_task: Option<String>,
}

impl Settings {
    /// A folder of the session's machine, by a name that no other machine's has: a remote one is
    /// `MACHINE:PATH`, which is not absolute.
    pub fn address(&self, folder: &Path) -> PathBuf {
        let remote = |machine| format!("{machine}:{}", folder.display());
        // A carrier may be named by its absolute path.
        self.machine.as_ref().map_or(folder.into(), |it| remote(it.trim_start_matches('/')).into())
    }
}

impl Projection for Settings {
    fn apply(&mut self, event: &SessionEvent) {
        match &event.event {
            Event::SessionStart(dsh_events::SessionStart { cwd })
            | Event::WorkspaceMove(dsh_events::DirectoryChange { cwd }) => {
                (self.workspace, self.cwd) = (cwd.clone(), cwd.clone());
            }
            Event::Machine(machine) => self.machine.clone_from(&machine.remote),
            Event::WorkingDirectory(change) => self.cwd = change.cwd.clone(),
            Event::ModelSelection(model) => self.model = Some(model.clone()),
            Event::Preset(preset) => self.preset = preset.clone(),
            Event::Permission(change) => {
                self.chosen_mode = change.mode.or(self.chosen_mode);
                self.permission.network = change.network.or(self.permission.network);
            }
            Event::Durable(change) => self.durable = change.durable,
            Event::EndSeed(_) => (self.durable, self.arrival, self.named_task) = Default::default(),
            Event::Arrival(arrival) => self.arrival = Some(arrival.clone()),
            Event::Name(given) => self.named_task = Some(given.task.clone()),
            Event::PlanMode(plan) => self.planning = plan.active,
            _ => {}
        }
        self.permission.mode =
            if self.planning { Some(SandboxMode::ReadOnly) } else { self.chosen_mode };
    }
}
