//! What has to be settled before a first turn: trust in the folder, and a model to talk to.

use std::collections::HashSet;

use anyhow::{Result, bail};
use dsh_actors::{
    Session, SessionOptions,
    seams::{Configuration, Llm, ModelProvider, ProviderInfo, Setting},
    secret::names_a_secret,
};
use dsh_events::ModelSelection;
use serde_json::json;

use super::{Driver, pickers::model_choice};
use crate::{
    app::Outside,
    dialog::{Choice, Dialog},
    text::{line, marked, span, theme::*},
};

impl Driver {
    /// Asks for trust and for a provider where they are missing. A failure of either is only
    /// printed. Returns false if the user quit instead.
    pub(super) async fn prepare(&self, session: &Session) -> bool {
        let prepared = async {
            self.ask_for_trust(session).await?;
            let provider = self.model_of(session).await?.provider;
            // Only the session's provider is asked, as describing all would hold the first message up.
            let providers = self.scope.registered::<ModelProvider>();
            if let Some(own) = providers.iter().find(|it| it.name == provider)
                && !own.scope.run(own.adapter.describe()).await??.missing.is_empty()
            {
                self.log_in(session, true).await?;
            }
            anyhow::Ok(())
        };
        let outcome = self.quitting.run_until_cancelled(prepared).await;
        outcome.map(|it| it.unwrap_or_else(|error| self.ui.complain(&error))).is_some()
    }

    pub(super) async fn model_of(&self, session: &Session) -> Result<ModelSelection> {
        match session.read(|state| state.settings.model.clone()) {
            Some(model) => Ok(model),
            None => self.desk.default_model().await,
        }
    }

    /// Lists the providers with the session's own first, and none of them under a second name.
    pub(super) async fn providers(&self, own: &ModelSelection) -> Result<Vec<ProviderInfo>> {
        let (mut providers, mut seen) = (self.seam::<Llm>()?.providers().await?, HashSet::new());
        providers.sort_by_key(|provider| provider.name != own.provider);
        providers.retain(|it| {
            let models: Vec<_> = it.models.iter().map(|model| model.id.clone()).collect();
            it.key_destinations.is_empty() || seen.insert((it.key_destinations.clone(), models))
        });
        Ok(providers)
    }

    async fn ask_for_trust(&self, session: &Session) -> Result<()> {
        let Some(configuration) = self.scope.lookup::<Configuration>() else { return Ok(()) };
        let trust = configuration.trust(session.read(|state| state.folder().to_owned())).await?;
        if !trust.needs_asking() {
            return Ok(());
        }
        let (folder, brings, changes) =
            (self.shown_path(&trust.folder), trust.brings, trust.changes);
        let was_trusted = trust.trusted.is_some();
        let choices =
            vec![Choice::keyed('y', "Yes, use it"), Choice::keyed('n', "No, work without it")];
        let dialog =
            Dialog::menu("Do you trust this folder?", choices).unasked().after(move |pen| {
                let text = format!(
                    "{folder} brings configuration of its own, which can run programs as you:"
                );
                let mut lines = marked(span("? ", CAUTION), &text, PLAIN, pen.width);
                lines.extend(brings.iter().map(|file| line(format!("    {file}"), ACCENT)));
                for changed in dsh_projections::printable(&changes).lines() {
                    lines.extend(marked(span("    ", PLAIN), changed, PLAIN, pen.width));
                }
                lines
            });
        let answer = self.ui.choose(dialog).await.map(|place| place == 0);
        if answer.is_some() {
            configuration.set_trust(trust.folder, answer).await?;
        }
        self.ui.say(match answer {
            Some(true) => "This folder is trusted; \"dsh trust --revoke\" takes that back.",
            _ if was_trusted => {
                "What you approved before stays in force; \"dsh trust\" approves the change."
            }
            _ => "This folder's configuration is not used; \"dsh trust\" allows it.",
        });
        Ok(())
    }

    /// Sets a provider up, and makes one of its models the default.
    pub(super) async fn log_in(&self, session: &Session, is_first_run: bool) -> Result<()> {
        let own = self.model_of(session).await?;
        let title = match is_first_run {
            true => format!("Welcome. {own} is not set up yet. Which provider will you use?"),
            false => "Which provider?".into(),
        };
        loop {
            let providers = self.providers(&own).await?;
            let mut choices: Vec<_> = providers.iter().map(provider_choice).collect();
            choices.insert(0, Choice::new("None yet: watch the demo", "it needs no key"));
            let Some(place) = self.ui.choose(Dialog::picker(&title, choices, Some(1))).await else {
                self.ui.say("/login sets a provider up at any time.");
                return Ok(());
            };
            let Some(place) = place.checked_sub(1) else {
                self.ui.with(|app| app.outside = Some(Outside::Demo));
                continue;
            };
            match self.set_up(session, &providers[place], &own).await {
                Ok(true) => return Ok(()),
                Ok(false) => {}
                Err(error) => self.ui.complain(&error),
            }
        }
    }

    /// Returns false if the user backed out.
    async fn set_up(
        &self,
        session: &Session,
        provider: &ProviderInfo,
        own: &ModelSelection,
    ) -> Result<bool> {
        let (configuration, name) = (self.seam::<Configuration>()?, &provider.name);
        let key = provider.key_destinations.first().map(|(key, _)| key);
        for wanted in &provider.missing {
            if wanted.ends_with("_BASE_URL") {
                let Some(url) =
                    self.ui.read(Dialog::field(format!("The base URL of {name}"), false)).await
                else {
                    return Ok(false);
                };
                let change = json!({"baseURL": url});
                configuration.set(Setting::Provider { name: name.clone(), change }).await?;
            } else if Some(wanted) != key && !names_a_secret(wanted) {
                bail!("{name} needs {wanted} in the environment; set it, and start dsh again");
            } else if !self.ask_for_key(wanted).await? {
                return Ok(false);
            }
        }
        let is_ready = provider.missing.is_empty();
        if let Some(key) = key.filter(|_| is_ready && *name == own.provider)
            && !self.ask_for_key(key).await?
        {
            return Ok(false);
        }
        let models = match provider.models.is_empty() {
            true => self.seam::<Llm>()?.discover(name.clone()).await?,
            false => provider.models.clone(),
        };
        let model = if models.is_empty() {
            self.ui.read(Dialog::field(format!("The id of a model of {name}"), false)).await
        } else {
            let choices = models.iter().map(|model| model_choice(name, model)).collect();
            let selected = models.iter().position(|model| model.id == own.model);
            let chosen = self.ui.choose(Dialog::picker("Which model?", choices, selected)).await;
            chosen.map(|place| models[place].id.clone())
        };
        let Some(model) = model.map(|model| format!("{name}/{model}")) else { return Ok(false) };
        if model != own.to_string() {
            configuration.set(Setting::Model { model: model.clone(), effort: None }).await?;
            let options =
                SessionOptions { model: Some(model.clone()), ..SessionOptions::default() };
            self.desk.configure(session, &options).await?;
        }
        self.ui.say(format!("{model} is set up. /model changes it."));
        Ok(true)
    }

    async fn ask_for_key(&self, name: &str) -> Result<bool> {
        let home = self.shown_path(&self.launch.home);
        let title = format!("Paste your {name}. It is kept in {home}, where only you can read it.");
        let Some(key) = self.ui.read(Dialog::field(title, true)).await else { return Ok(false) };
        self.seam::<Configuration>()?.set_key(name.into(), Some(key)).await?;
        Ok(true)
    }
}

fn provider_choice(provider: &ProviderInfo) -> Choice {
    match provider.missing.join(" and ").as_str() {
        "" => Choice::new(&provider.name, ""),
        missing => Choice::new(&provider.name, format!("needs {missing}")),
    }
}
