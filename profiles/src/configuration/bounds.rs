//! Keeps a reload from giving a running agent more than the user gave it.

use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use dsh_actors::{Row, seams::Journal};
use dsh_events::{Event, Permission, SandboxMode};
use serde_json::Value;

use super::live::Live;
use crate::profile::{Composition, trust};

fn config_of<'a>(composition: &'a Composition, plugin: &str) -> Option<&'a Value> {
    let is_it = |row: &&Row| row.plugin.name == plugin && !row.plugin.wiring.is_copy;
    composition.rows.iter().find(is_it).map(|row| &row.config)
}

/// The mode and the network of a session that has been given neither, if the sandbox is on.
pub fn default_permission(composition: &Composition) -> Option<(SandboxMode, bool)> {
    let config = config_of(composition, "sandbox")?;
    let mode = serde_json::from_value(config["mode"].clone()).unwrap_or_default();
    Some((mode, config["network"] == true))
}

impl Live {
    /// A patch can start programs outside the sandbox, so an edit that an agent could have made is not taken.
    pub async fn accept_safe_edits(&self) {
        let now = self.booted.composition();
        for path in now.recipe.kept.take_edited() {
            match self.check_reach(&now, &path).await {
                Ok(()) => now.recipe.kept.accept(&path),
                Err(error) => self.kernel.warn(format!(
                    "{} has changed and is not reloaded, as {error:#}. Start dsh again to use it; \
                     a patch in {} is always reloaded",
                    path.display(),
                    now.recipe.launch.home.display()
                )),
            }
        }
    }

    async fn check_reach(&self, now: &Composition, path: &Path) -> Result<()> {
        let (launch, path) = (&now.recipe.launch, trust::resolved(path));
        let config = |plugin| config_of(now, plugin).context("another sandbox is in use");
        let mut workspaces = self.booted.workspaces.lock().clone();
        workspaces.insert(launch.cwd.clone());
        if let Some(journal) = self.scope.lookup::<Journal>() {
            let held = journal.held().await?.into_iter();
            workspaces.extend(held.map(|it| it.read(|state| state.settings.workspace.clone())));
        }
        let (sandbox, subprocess) = (config("sandbox")?, config("subprocess")?);
        for workspace in workspaces {
            let is_open = dsh_sandbox::can_change(&path, &workspace, launch, sandbox, subprocess);
            ensure!(!is_open.await?, "the agent can write it");
        }
        Ok(())
    }

    /// Where the default permission gets wider, each open session gets the old one as its own.
    /// Subagents take theirs from their roots.
    pub async fn keep_permissions(&self, before: &Composition, next: &Composition) -> Result<()> {
        let Some((mode, network)) = default_permission(before) else { return Ok(()) };
        // A sandbox that is turned off may come back with any default.
        let (new_mode, new_network) =
            default_permission(next).unwrap_or((SandboxMode::DangerFullAccess, true));
        let Some(journal) = self.scope.lookup::<Journal>() else { return Ok(()) };
        for session in journal.held().await? {
            let kept = session.read(|state| Permission {
                mode: (new_mode > mode && state.settings.chosen_mode.is_none()).then_some(mode),
                network: (new_network && !network && state.settings.permission.network.is_none())
                    .then_some(false),
            });
            if kept != Permission::default() {
                session.append(Event::Permission(kept))?;
                session.notify(
                    "The default permission has changed. This session keeps the one that it had; /permission changes it.",
                )?;
            }
        }
        Ok(())
    }
}
