//! What an editor's menus choose for a session: its mode, model, effort and preset.

use std::sync::Arc;

use agent_client_protocol::v1::schema::{
    self as acp, SessionConfigOptionCategory as Category, SessionConfigSelectOption as Choice,
};
use anyhow::{Context, Result};
use dsh_actors::{
    SessionOptions,
    seams::{Change, Configuration, Llm, ProviderInfo},
};
use dsh_events::{ModelSelection, SandboxMode};

use crate::{connection::invalid, thread::Thread};

/// The id, the name and the meaning of each, with the permission that it sets.
const MODES: [(&str, &str, &str, Option<SandboxMode>); 4] = [
    ("plan", "Plan", "Changes nothing until you approve a plan", None),
    ("read-only", "Read only", "Asks before each change", Some(SandboxMode::ReadOnly)),
    (
        "workspace-write",
        "Workspace",
        "Changes the workspace, and asks for anything more",
        Some(SandboxMode::WorkspaceWrite),
    ),
    (
        "danger-full-access",
        "Full access",
        "No sandbox, and no questions",
        Some(SandboxMode::DangerFullAccess),
    ),
];

impl Thread {
    fn configuration(&self) -> Result<Configuration> {
        self.host.scope.lookup().context("the row configuration is off")
    }

    async fn mode(&self) -> Result<&'static str> {
        let (planning, chosen) =
            self.session.read(|state| (state.settings.planning, state.settings.chosen_mode));
        Ok(match chosen {
            _ if planning => "plan",
            Some(mode) => mode.name(),
            None => self.configuration()?.defaults().await?.permission.name(),
        })
    }

    pub async fn modes(&self) -> Result<acp::SessionModeState> {
        let modes =
            MODES.map(|(id, name, about, _)| acp::SessionMode::new(id, name).description(about));
        Ok(acp::SessionModeState::new(self.mode().await?, modes.into()))
    }

    pub async fn options(&self) -> Result<Vec<acp::SessionConfigOption>> {
        let (llm, configuration) = (self.llm()?, self.configuration()?);
        let (chosen, preset) = self
            .session
            .read(|state| (state.settings.model.clone(), state.settings.preset.name.clone()));
        let model = match chosen {
            Some(model) => model,
            None => self.host.desk.default_model().await?,
        };
        let select = |id: &'static str, name: &str, current: String, choices: Vec<Choice>| {
            acp::SessionConfigOption::select(id, name, current, choices)
        };
        let modes = MODES.map(|(id, name, about, _)| Choice::new(id, name).description(about));
        let providers = llm.providers().await?;
        let mut options = vec![
            select("mode", "Mode", self.mode().await?.into(), modes.into())
                .category(Category::Mode),
            select("model", "Model", model.to_string(), models(&providers, &model))
                .category(Category::Model),
        ];
        let mut served =
            providers.iter().filter(|it| it.name == model.provider).flat_map(|it| &it.models);
        let efforts = served.find(|it| it.id == model.model).map(|it| &it.reasoning_efforts[..]);
        if let Some(efforts @ [_, _, ..]) = efforts
            && let Some(effort) = llm.resolve(model).await.ok().and_then(|it| it.reasoning_effort)
        {
            let efforts = efforts.iter().map(|it| Choice::new(it.clone(), it)).collect();
            options
                .push(select("effort", "Effort", effort, efforts).category(Category::ThoughtLevel));
        }
        let usable = configuration.presets().await?.into_iter().filter(|it| it.problem.is_none());
        let presets =
            usable.map(|it| Choice::new(it.name.clone(), it.name).description(it.description));
        let preset =
            if preset.is_empty() { configuration.defaults().await?.preset } else { preset };
        options.push(select("preset", "Preset", preset, presets.collect()));
        Ok(options)
    }

    fn llm(&self) -> Result<Llm> {
        self.host.scope.lookup().context("no row provides the seam llm")
    }

    /// Applies the editor's choice, which holds from the next step on.
    pub async fn choose(&self, option: &str, value: &str) -> Result<()> {
        let (mut options, wrong) =
            (SessionOptions::default(), |error| invalid(format!("{error:#}")));
        match option {
            "mode" => {
                let mode = MODES.iter().find(|(id, ..)| *id == value);
                let (.., permission) =
                    mode.ok_or_else(|| invalid(format!("there is no mode {value:?}")))?;
                // The permission changes first, so that a wider one is never in force in between.
                options.permission = *permission;
                self.host.desk.configure(&self.session, &options).await?;
                self.host
                    .desk
                    .change(&self.session, Change::Planning(permission.is_none()))
                    .await?;
            }
            "model" => {
                let model: ModelSelection = value.parse().map_err(|why: String| invalid(why))?;
                self.llm()?.resolve(model).await.map_err(|failure| invalid(failure.message))?;
                options.model = Some(value.into());
            }
            "effort" => {
                let model = self.session.read(|state| state.settings.model.clone());
                let model = model.unwrap_or(self.host.desk.default_model().await?);
                let model = ModelSelection { reasoning_effort: Some(value.into()), ..model };
                self.llm()?.resolve(model).await.map_err(|failure| invalid(failure.message))?;
                options.effort = Some(value.into());
            }
            "preset" => {
                let preset = self.configuration()?.preset(value.into()).await.map_err(wrong)?;
                options.preset = Some(Arc::new(preset));
            }
            _ => return Err(invalid(format!("there is no option {option:?}"))),
        }
        self.host.desk.configure(&self.session, &options).await?;
        Ok(self.session.sync().await?)
    }

    /// Tells the editor the settings, which a command or an approved plan may have changed.
    pub async fn send_settings(&self, with_mode: bool) {
        if let (true, Ok(mode)) = (with_mode, self.mode().await) {
            self.send(acp::SessionUpdate::CurrentModeUpdate(acp::CurrentModeUpdate::new(mode)));
        }
        if let Ok(options) = self.options().await {
            self.send(acp::SessionUpdate::ConfigOptionUpdate(acp::ConfigOptionUpdate::new(
                options,
            )));
        }
    }
}

/// Offers the models of the providers that lack no key, and the one in use.
fn models(providers: &[ProviderInfo], current: &ModelSelection) -> Vec<Choice> {
    let mut ready: Vec<_> = providers.iter().filter(|it| it.missing.is_empty()).collect();
    // One provider may have two names.
    ready.dedup_by(|a, b| {
        !a.key_destinations.is_empty() && a.key_destinations == b.key_destinations
    });
    let named = |it: &ProviderInfo| -> Vec<_> {
        it.models.iter().map(|model| format!("{}/{}", it.name, model.id)).collect()
    };
    let (mut names, current): (Vec<_>, _) =
        (ready.into_iter().flat_map(named).collect(), current.to_string());
    if !names.contains(&current) {
        names.insert(0, current);
    }
    names.into_iter().map(|name| Choice::new(name.clone(), name)).collect()
}
