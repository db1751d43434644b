//! The choices that a user makes for a session, in any front end.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use dsh_events::{
    AttemptsPlan, Check, DirectoryChange, Durable, Event, Limits, ModelSelection, Permission,
    SandboxMode, Tagged, Tags,
};
use dsh_projections::{Owed, SessionState};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Scope, Session,
    seams::{Agents, Host},
};

/// What is left out stays as the session has it.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase", default)]
pub struct SessionOptions {
    /// As `PROVIDER/MODEL`.
    pub model: Option<String>,
    /// How hard the model thinks.
    pub effort: Option<String>,
    #[schemars(skip)]
    pub preset: Option<std::sync::Arc<dsh_events::Preset>>,
    pub permission: Option<SandboxMode>,
    /// Whether commands may use the network.
    pub allow_network: Option<bool>,
    /// Hosts that commands and web tools may reach, each as `HOST` or `HOST:PORT`.
    pub allow_hosts: Vec<Host>,
    /// Whether the run is picked up after a crash, and waits out outages.
    pub durable: Option<bool>,
    /// Where the workspace is now.
    pub cwd: Option<PathBuf>,
    /// Whether a new session works in a copy of its workspace.
    pub worktree: bool,
    /// The machine that `cwd` is on, to move the session to another.
    #[schemars(skip)]
    pub machine: Option<dsh_events::Machine>,
    pub limits: Limits,
    /// Labels, by which reports group runs. An empty value takes one away.
    pub tags: Tags,
    /// What scores the run when it ends.
    pub check: Option<Check>,
    /// Whether the check is to run again even if it has scored the work already.
    #[schemars(skip)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub rechecks: bool,
    #[schemars(skip)]
    pub attempts: Option<AttemptsPlan>,
}

impl SessionOptions {
    /// The events that would bring a session in line with these options.
    pub fn changes(&self, state: &SessionState) -> Result<Vec<Event>> {
        let (settings, mut events) = (&state.settings, Vec::new());
        let machine = self.machine.clone().filter(|it| it.remote != settings.machine);
        events.extend(machine.map(Event::Machine));
        if let Some(cwd) = self.cwd.clone().filter(|cwd| *cwd != settings.workspace) {
            // The session stops being a copy first, or the sandbox would show the new folder in the
            // place of the copied one.
            events.extend(
                state.family.worktree_of().map(|_| Event::SubagentDescriptor(Box::default())),
            );
            events.push(Event::WorkspaceMove(DirectoryChange { cwd }));
        }
        if let Some(durable) = self.durable.filter(|durable| *durable != settings.durable) {
            events.push(Event::Durable(Durable { durable }));
        }
        events.extend(self.preset.clone().filter(|it| *it != settings.preset).map(Event::Preset));
        match self.named_model()?.or_else(|| settings.model.clone()) {
            Some(model) => {
                let kept = settings.model.as_ref().and_then(|old| old.reasoning_effort.clone());
                let model =
                    ModelSelection { reasoning_effort: self.effort.clone().or(kept), ..model };
                events.extend(
                    (settings.model.as_ref() != Some(&model))
                        .then_some(Event::ModelSelection(model)),
                );
            }
            None => {
                ensure!(self.effort.is_none(), "an effort needs a model; name one with --model")
            }
        }
        let permission = Permission {
            mode: self.permission.filter(|mode| settings.permission.mode != Some(*mode)),
            network: self
                .allow_network
                .filter(|network| settings.permission.network != Some(*network)),
        };
        events
            .extend((permission != Permission::default()).then_some(Event::Permission(permission)));
        let given = Host::given_to(state);
        events.extend(self.allow_hosts.iter().filter(|it| !given.contains(it)).map(Host::allowing));
        if self.limits.or(state.account.limits) != state.account.limits {
            events.push(Event::BudgetLimits(self.limits));
        }
        let mut tags = self.tags.clone();
        tags.retain(|key, value| state.scoring.tags.get(key).map_or("", String::as_str) != value);
        events.extend((!tags.is_empty()).then_some(Event::Tagged(Tagged { tags })));
        let rechecks = self.rechecks && state.scoring.scored.is_some();
        let check = self.check.clone().filter(|it| rechecks || state.scoring.lacks(it));
        events.extend(check.map(Event::Check));
        let planned = state.attempts.plan.as_ref().map(|plan| &plan.prompt);
        if let Some(plan) = self.attempts.clone().filter(|plan| planned != Some(&plan.prompt)) {
            ensure!(
                state.owed() == Owed::Nothing && state.attempts.under_way().is_none(),
                "the session has work left; let that end before you ask for several tries"
            );
            ensure!(
                settings.machine.is_none(),
                "tries work in copies on this machine, and the session works on another"
            );
            events.push(Event::AttemptsPlan(plan));
        }
        Ok(events)
    }

    /// Fails if no row has the provider that they name, so that a slip need start no session.
    pub async fn check(&self, scope: &Scope) -> Result<()> {
        if let Some(model) = self.named_model()? {
            scope.model_provider(&model.provider).await?;
        }
        for model in self.attempts.iter().flat_map(|plan| &plan.models) {
            let model: ModelSelection = model.parse().map_err(anyhow::Error::msg)?;
            scope.model_provider(&model.provider).await?;
        }
        Ok(())
    }

    fn named_model(&self) -> Result<Option<ModelSelection>> {
        self.model.as_deref().map(str::parse).transpose().map_err(anyhow::Error::msg)
    }

    /// The same options, with the folder's path resolved, and with the default model for an effort
    /// that has none.
    pub(super) async fn fitted(mut self, scope: &Scope, session: &Session) -> Result<Self> {
        // A resume runs the recorded command, so no client may record one of its own.
        ensure!(
            self.machine.as_ref().is_none_or(|it| *it == scope.machine() && self.cwd.is_some()),
            "a session can move only to a folder of the machine that this dsh works on"
        );
        if let Some(given) = &self.cwd {
            if self.machine.is_none() {
                scope.machine_of(session)?;
            }
            let cwd = scope.find_workspace(given).await?;
            let is_copied = session.read(|it| it.family.worktree_of() == Some(&cwd));
            self.cwd = Some(cwd).filter(|_| !(self.worktree && is_copied));
        }
        if self.model.is_none()
            && self.effort.is_some()
            && session.read(|it| it.settings.model.is_none())
        {
            self.model = Some(scope.wanted::<Agents>().await?.default_model().await?.to_string());
        }
        Ok(self)
    }

    pub fn apply(&self, session: &Session) -> Result<()> {
        for event in session.read(|state| self.changes(state))? {
            session.append(event)?;
        }
        Ok(())
    }
}
