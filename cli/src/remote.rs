//! Which machine a command works on, and being the worker of a dsh on another.

use std::path::Path;

use anyhow::{Context, Result, bail};
use dsh_actors::{Kernel, Row, block_on};
use dsh_events::Machine;
use dsh_projections::Settings;

use crate::{shell::Shell, warn};

impl Shell {
    /// That of `--remote`, else that of the session. With neither, the patches decide.
    pub fn machine(&self) -> Option<&Machine> {
        self.launcher.remote.as_ref().or(self.session_machine.get())
    }

    /// Whose sessions are meant when none is named: this folder's, or all on the `--remote` machine.
    pub fn place(&self) -> &Path {
        let remote = self.launcher.remote.as_ref().and_then(|machine| machine.remote.as_ref());
        remote.map_or(&self.launch.cwd, Path::new)
    }

    pub fn serve_as_worker(&self) -> Result<u8> {
        let catalogue = crate::built_in_plugins();
        let row = |name: &&str| {
            let plugin = catalogue.iter().find(|plugin| plugin.name == *name);
            let plugin = plugin.with_context(|| format!("this dsh has no plugin {name}"))?.clone();
            Ok(Row { id: plugin.name.into(), plugin, config: Default::default() })
        };
        let rows = dsh_remote::WORKER.iter().map(row).collect::<Result<_>>()?;
        block_on(Kernel::run(rows, self.launch.clone(), |problem| warn(&problem)))?
    }
}

/// The workspace, for a command that would run things in copies of it on this machine.
pub fn local_workspace(settings: Settings, command: &str) -> Result<std::path::PathBuf> {
    let Some(machine) = settings.machine else { return Ok(settings.workspace) };
    bail!(
        "\"dsh {command}\" runs commands on this machine, and the session works on {machine:?}, so \
         nothing was run. \"dsh fork --at EVENT --into DIR\" gives a copy there to try things in"
    )
}
