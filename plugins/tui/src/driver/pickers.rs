//! Choosing a model, a mode, a permission or a session from a list.

use anyhow::Result;
use dsh_actors::{
    BoxFuture, SessionOptions, now,
    seams::{Configuration, Delivery, ModelInfo},
};
use dsh_events::{Millis, SandboxMode};
use dsh_projections::{ChatStatus, SessionStatus};
use futures_util::FutureExt;

use super::Driver;
use crate::{
    dialog::{Choice, Dialog},
    text::count,
};

pub(super) fn model_choice(provider: &str, model: &ModelInfo) -> Choice {
    let window = model.context_window.map(|tokens| format!("{}k window", tokens / 1000));
    let price = model.price.as_ref().map(|it| format!("${} in, ${} out", it.input, it.output));
    let facts: Vec<_> = window.into_iter().chain(price).collect();
    Choice::new(format!("{provider}/{}", model.id), facts.join(" · "))
}

pub(super) fn age(time: Millis) -> String {
    match (now() - time).max(0) as usize / 60_000 {
        0 => "just now".into(),
        minutes @ ..60 => format!("{minutes} min ago"),
        minutes @ ..2880 => format!("{} h ago", minutes / 60),
        minutes => format!("{} days ago", minutes / 1440),
    }
}

impl Driver {
    /// Runs a command as if it had been typed, so that it is checked and recorded like any other.
    pub(super) fn run_command(&self, text: String) -> BoxFuture<'_, Result<()>> {
        async move { self.send(&text, Delivery::Steer).await }.boxed()
    }

    pub(super) async fn pick_model(&self) -> Result<()> {
        let session = self.session().await;
        let own = self.model_of(&session).await?;
        let providers = self.providers(&own).await?;
        let usable = providers.iter().filter(|provider| provider.missing.is_empty());
        let models: Vec<_> =
            usable.flat_map(|it| it.models.iter().map(move |model| (&it.name, model))).collect();
        let mut choices: Vec<_> =
            models.iter().map(|(name, model)| model_choice(name, model)).collect();

        let selected = choices.iter().position(|choice| choice.label == own.to_string());
        choices.push(Choice::new("Another provider", "set up a key, or a local server"));
        let Some(place) = self.ui.choose(Dialog::picker("Model", choices, selected)).await else {
            return Ok(());
        };
        let Some((provider, model)) = models.get(place) else {
            return self.log_in(&session, false).await;
        };
        let mut command = format!("/model {provider}/{}", model.id);
        if model.reasoning_efforts.len() > 1 {
            let efforts = model.reasoning_efforts.iter().map(|effort| Choice::new(effort, ""));
            let choices = [Choice::new("as it is", "")].into_iter().chain(efforts).collect();
            let Some(place) =
                self.ui.choose(Dialog::picker("How hard it thinks", choices, None)).await
            else {
                return Ok(());
            };
            command
                .extend(place.checked_sub(1).map(|at| format!(" {}", model.reasoning_efforts[at])));
        }
        self.run_command(command).await
    }

    pub(super) async fn pick_mode(&self) -> Result<()> {
        let (configuration, session) = (self.seam::<Configuration>()?, self.session().await);
        let mut presets = configuration.presets().await?;
        presets.retain(|preset| preset.problem.is_none());
        let (own, planning) =
            session.read(|it| (it.settings.preset.name.clone(), it.settings.planning));
        let own = if own.is_empty() { configuration.defaults().await?.preset } else { own };
        let mut choices: Vec<_> =
            presets.iter().map(|it| Choice::new(&it.name, &it.description)).collect();
        choices.push(match planning {
            true => Choice::new("leave plan mode", "shift+tab"),
            false => {
                Choice::new("plan mode", "Nothing changes until you approve a plan (shift+tab)")
            }
        });
        let selected = presets.iter().position(|preset| preset.name == own);
        let Some(place) = self.ui.choose(Dialog::picker("Mode", choices, selected)).await else {
            return Ok(());
        };
        let Some(chosen) = presets.get(place) else { return self.clone().toggle_planning().await };
        self.use_preset(&chosen.name).await
    }

    pub(super) async fn use_preset(&self, name: &str) -> Result<()> {
        let (configuration, session) = (self.seam::<Configuration>()?, self.session().await);
        let preset = Some(configuration.preset(name.into()).await?.into());
        self.desk
            .configure(&session, &SessionOptions { preset, ..SessionOptions::default() })
            .await?;
        self.ui.say(format!("Preset: {name}"));
        Ok(())
    }

    pub(super) async fn pick_permission(&self) -> Result<()> {
        let own = self.session().await.read(ChatStatus::of).permission.unwrap_or_default();
        let choices = [
            ("read-only", "Nothing is changed without asking"),
            ("workspace-write", "Files in this folder may change"),
            ("danger-full-access", "No sandbox, and no asking"),
            ("network", "Commands may use the network"),
            ("no-network", "They have to ask first"),
        ];
        let selected = SandboxMode::ALL.iter().position(|mode| *mode == own);
        let listed = choices.iter().map(|(name, about)| Choice::new(*name, *about)).collect();
        match self.ui.choose(Dialog::picker("Permission", listed, selected)).await {
            Some(place) => self.run_command(format!("/permission {}", choices[place].0)).await,
            None => Ok(()),
        }
    }

    pub(super) async fn pick_session(&self) -> Result<()> {
        let own = self.session().await;
        let workspace = own.read(|state| state.settings.address(state.folder()));
        let mut listed = self.library.list(Some(workspace)).await?;
        listed.retain(|listing| !listing.blank && listing.id != *own.id());
        if listed.is_empty() {
            self.ui.say("This folder has no other session.");
            return Ok(());
        }
        let choices = listed.iter().map(|it| {
            let state = match it.status {
                SessionStatus::Idle => "",
                SessionStatus::Running | SessionStatus::Waiting => " · open elsewhere",
                SessionStatus::Interrupted => " · interrupted",
                SessionStatus::Damaged => " · damaged",
            };
            let (age, turns) = (age(it.outline.updated_at), count(it.turns as usize, "turn"));
            let title = dsh_projections::glimpse(&it.outline.title, 36);
            // A fork has the title of the session that it came from.
            let fork = if it.outline.forked_from.is_some() { " · fork" } else { "" };
            Choice::new(title, format!("{age} · {turns}{fork}{state} · {}", it.id))
        });
        let dialog = Dialog::picker("Sessions in this folder", choices.collect(), None);
        match self.ui.choose(dialog).await {
            Some(place) => self.switch(listed[place].id.clone(), true).await,
            None => Ok(()),
        }
    }
}
