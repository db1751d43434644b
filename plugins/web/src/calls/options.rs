//! The settings that a page chooses for a new session, a fork or a session that exists.

use anyhow::{Result, ensure};
use dsh_actors::{PluginState, PluginStatus, SessionOptions};
use dsh_events::{Limits, SandboxMode};
use serde::Deserialize;
use ts_rs::TS;

use crate::app::App;

/// What is left out stays as it is.
#[derive(Default, Deserialize, TS)]
#[serde(deny_unknown_fields, default)]
#[ts(optional_fields = nullable)]
pub struct Options {
    pub workspace: Option<String>,
    /// As `PROVIDER/MODEL`.
    pub model: Option<String>,
    pub effort: Option<String>,
    pub preset: Option<String>,
    pub permission: Option<SandboxMode>,
    pub network: Option<bool>,
    pub durable: Option<bool>,
    /// Whether a new session works in a copy of the workspace. Other sessions cannot change it.
    pub worktree: Option<bool>,
    #[ts(as = "Option<_>", optional)]
    pub limits: Limits,
}

impl Options {
    /// Checks these options, and takes from `base` whatever they leave out.
    pub async fn over(self, base: SessionOptions, app: &App) -> Result<SessionOptions> {
        if let Some(model) = &self.model {
            super::models::selection(model)?;
        }
        let is_running =
            |row: &PluginStatus| row.id == "budget" && row.state == PluginState::Running;
        let is_kept = app.kernel.status().iter().any(is_running);
        ensure!(
            is_kept || self.limits == Limits::default(),
            "the limit cannot be kept, as the row budget is off; turn it on under Plugins"
        );
        let cwd = match &self.workspace {
            Some(typed) => Some(app.folder(typed).await?),
            None => base.cwd,
        };
        let preset = match self.preset {
            Some(name) => Some(app.configuration.preset(name).await?.into()),
            None => base.preset,
        };
        Ok(SessionOptions {
            model: self.model.or(base.model),
            effort: self.effort.or(base.effort),
            permission: self.permission.or(base.permission),
            allow_network: self.network.or(base.allow_network),
            durable: self.durable.or(base.durable),
            worktree: self.worktree.unwrap_or(base.worktree),
            limits: self.limits.or(base.limits),
            preset,
            cwd,
            ..base
        })
    }
}
