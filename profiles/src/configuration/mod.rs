//! The row `configuration`: the one place where front ends read and change the user's configuration.

mod bounds;
mod check;
mod folders;
mod live;
mod rows;
mod stir;

use std::{path::PathBuf, sync::Arc};

use anyhow::{Context as _, Result, ensure};
use dsh_actors::{
    Context, Launch, NoConfig, Plugin, PluginState, PluginStatus, Reply, Row, Session, Stopped,
    hooks::AgentWake, seams::*,
};
use dsh_events::Preset;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::watch;

use self::{
    folders::Folders,
    live::{Booted, Live},
};
use crate::profile::{
    Composition, Watched, did_you_mean, files, presets, secrets, settings,
    trust::{self, Standing},
};

pub const NAME: &str = "configuration";

/// This plugin has something to configure only once [`attach`] has been given the boot's rows.
pub fn plugin() -> Plugin {
    attached(None)
}

/// `rows` are the composition's, as the command left them.
pub fn attach(rows: Vec<Row>, composition: Composition, watched: Watched) -> Vec<Row> {
    let booted = Arc::new(Booted::new(composition, watched, &rows));
    with_provider(rows, &booted)
}

fn with_provider(mut rows: Vec<Row>, booted: &Arc<Booted>) -> Vec<Row> {
    for row in rows.iter_mut().filter(|row| row.plugin.name == NAME) {
        row.plugin = attached(Some(booted.clone()));
    }
    rows
}

fn attached(booted: Option<Arc<Booted>>) -> Plugin {
    let start = move |_: NoConfig, cx: &Context| {
        let booted = booted.clone().context("these rows were not booted from a profile")?;
        let live = Live { booted, kernel: cx.kernel.clone(), scope: cx.scope.clone() };
        let (mut states, changed) = (cx.kernel.changes(), live.booted.changed.clone());
        cx.spawn(async move {
            while states.changed().await.is_ok() {
                changed.send_replace(());
            }
        });
        cx.spawn(live.clone().follow_files());
        let booted = live.booted.clone();
        cx.register(KeySource(Box::new(move || secrets::configured(&booted.composition().rows))));
        let provider = Provider { live, launch: cx.launch.clone(), folders: Arc::default() };
        let teller = provider.clone();
        // The user is told of an untrusted folder only when an agent wakes, so that a front end can
        // ask about it first.
        cx.on(AgentWake, move |session: Session| {
            let cwd = &teller.launch.cwd;
            let workspace = session.read(|state| state.settings.workspace.clone());
            let is_here = workspace == *cwd;
            teller.live.booted.workspaces.lock().insert(workspace);
            std::future::ready(if is_here {
                teller.approved_in(cwd.clone(), true).map(drop)
            } else {
                Ok(())
            })
        });
        cx.provide::<Configuration>(Box::new(provider)).map(drop)
    };
    Plugin::new(NAME, start).provides::<Configuration>()
}

#[derive(Clone)]
struct Provider {
    live: Live,
    launch: Arc<Launch>,
    folders: Arc<Mutex<Folders>>,
}

impl Provider {
    /// With the workspace on another machine, a path is of that machine.
    fn address(&self, folder: PathBuf) -> PathBuf {
        if folder.is_absolute() { self.live.scope.address(&folder) } else { folder }
    }

    fn standing_of(&self, folder: PathBuf) -> Result<Standing> {
        Standing::of(&self.launch.home, &self.address(folder))
    }

    fn approved_in(&self, folder: PathBuf, tells: bool) -> Result<Option<Approved>> {
        let (home, folder) = (&self.launch.home, self.address(folder));
        // The files of a folder that is not trusted are read only to tell the user of them.
        if !tells && trust::approved_copy(home, &folder)?.is_none() {
            return Ok(None);
        }
        let standing = Standing::of(home, &folder)?;
        if tells && let Some(news) = self.folders.lock().news(&standing)? {
            self.live.kernel.warn(news);
        }
        Ok(standing.approved())
    }

    fn written_config(&self, id: &str) -> Result<Value> {
        let all = self.live.booted.composition().written;
        let row = all.iter().find(|row| row.id == id);
        let ids = all.iter().map(|row| row.id.as_str());
        let missing = || format!("there is no row {id:?}{}", did_you_mean(id, ids));
        Ok(row.with_context(missing)?.config.clone())
    }

    fn changeable(&self, id: &str) -> Result<Value> {
        ensure!(
            !self.live.booted.is_fixed(id),
            "the row {id} cannot change while dsh is running; change it in a patch, and start dsh again"
        );
        self.written_config(id)
    }

    fn change(&self, change: Result<(String, Value)>) -> Reply<Result<()>> {
        let live = self.live.clone();
        Reply::later(async move {
            let (section, change) = change?;
            live.set(section, change).await
        })
    }

    fn change_config(&self, row: String, mut change: Value) -> Result<(String, Value)> {
        ensure!(change.is_object() || change.is_null(), "a row's settings are a map");
        secrets::restore(&mut change, &self.changeable(&row)?);
        Ok((row, change))
    }

    fn change_enabled(&self, row: String, enabled: bool) -> Result<(String, Value)> {
        self.changeable(&row)?;
        let rows = self.live.booted.composition().rows;
        ensure!(
            enabled || !rows.iter().any(|it| it.id == row && it.plugin.essential),
            "the row {row} is a front end, which runs only when its command is given, so it cannot be turned off"
        );
        Ok((settings::ENABLED.into(), json!({row: enabled})))
    }

    async fn apply(self, setting: Setting) -> Result<()> {
        let (row, change) = match setting {
            Setting::Model { model, effort } => {
                ("agent-loop", json!({"model": model, "effort": effort}))
            }
            Setting::Permission(mode) => ("sandbox", json!({"mode": mode})),
            Setting::Network(network) => ("sandbox", json!({"network": network})),
            Setting::Preset(name) => ("agent-presets", json!({"default": name})),
            Setting::Provider { name, change } if name == "deepseek" => ("llm-deepseek", change),
            Setting::Provider { name, change } => {
                ("llm-pi-ai", json!({"providers": {name: change}}))
            }
        };
        let (section, change) = self.change_config(row.into(), change)?;
        self.live.set(section, change).await
    }

    async fn known_secrets(&self) -> Result<Secrets> {
        match self.live.scope.lookup::<Credentials>() {
            Some(credentials) => Ok(credentials.secrets().await?),
            None => Ok(Secrets::default()),
        }
    }

    async fn read_defaults(self) -> Result<Defaults> {
        self.live.scope.settled().await;
        let agents = self.live.scope.lookup::<Agents>().context("no agent loop is running")?;
        let (model, known) = (agents.default_model().await?, self.known_secrets().await?);
        let composition = self.live.booted.composition();
        let (permission, network) = bounds::default_permission(&composition).unwrap_or_default();
        let rows = composition.rows;
        let config =
            |id| rows.iter().find(|row| row.id == id).map_or(&Value::Null, |row| &row.config);
        let shown = |id| secrets::hidden(&self.written_config(id).unwrap_or_default(), &known);
        let mut providers =
            shown("llm-pi-ai")["providers"].as_object().cloned().unwrap_or_default();
        let deepseek = Some(shown("llm-deepseek")).filter(Value::is_object);
        providers.extend(deepseek.map(|settings| ("deepseek".into(), settings)));
        Ok(Defaults {
            // The loop has the old values for as long as a reload waits.
            model: config("agent-loop")["model"].as_str().map_or(model.to_string(), Into::into),
            effort: config("agent-loop")["effort"].as_str().map(Into::into),
            permission,
            network,
            preset: config("agent-presets")["default"].as_str().unwrap_or("standard").into(),
            providers,
        })
    }
}

fn front_end_section(name: &str) -> Result<()> {
    ensure!(name.starts_with("ui-"), "the name of a front end's section starts with \"ui-\"");
    Ok(())
}

impl ConfigurationProvider for Provider {
    fn defaults(&mut self) -> Reply<Result<Defaults>> {
        Reply::later(self.clone().read_defaults())
    }

    fn set(&mut self, setting: Setting) -> Reply<Result<()>> {
        Reply::later(self.clone().apply(setting))
    }

    fn section(&mut self, name: String) -> Reply<Result<Value>> {
        let path = settings::path(&self.launch.home);
        let all = front_end_section(&name)
            .and_then(|()| settings::sections(&path, &files::read_if_there(&path)?));
        Reply::Now(all.map(|mut all| all.remove(&name).unwrap_or_default()))
    }

    fn set_section(&mut self, name: String, change: Value) -> Reply<Result<()>> {
        let live = self.live.clone();
        Reply::later(async move {
            front_end_section(&name)?;
            live.save(name, change).await
        })
    }

    fn set_key(&mut self, name: String, key: Option<String>) -> Reply<Result<()>> {
        let Live { scope, booted, .. } = self.live.clone();
        Reply::later(async move {
            let credentials =
                scope.lookup::<Credentials>().context("the row credentials is off")?;
            credentials.store(name, key).await?;
            booted.changed.send_replace(());
            Ok(())
        })
    }

    fn presets(&mut self) -> Reply<Result<Vec<PresetInfo>>> {
        Reply::Now(Ok(presets::list(&self.launch.home)))
    }

    fn preset(&mut self, name: String) -> Reply<Result<Preset>> {
        Reply::Now(presets::preset(&name, &self.launch.home))
    }

    fn save_preset(&mut self, name: String, definition: Value) -> Reply<Result<PathBuf>> {
        let (home, changed) = (self.launch.home.clone(), self.live.booted.changed.clone());
        Reply::blocking(move || {
            presets::save(&name, &definition, &home).inspect(|_| changed.send_replace(()))
        })
    }

    fn rows(&mut self) -> Reply<Result<Vec<RowInfo>>> {
        let provider = self.clone();
        Reply::later(async move {
            provider.live.scope.settled().await;
            Ok(rows::describe(&provider.live, &provider.known_secrets().await?))
        })
    }

    fn set_enabled(&mut self, row: String, enabled: bool) -> Reply<Result<()>> {
        let has_failed =
            |it: &PluginStatus| it.id == row && matches!(it.state, PluginState::Failed { .. });
        if enabled && self.live.kernel.status().iter().any(has_failed) {
            self.live.kernel.load(&row);
        }
        self.change(self.change_enabled(row, enabled))
    }

    fn configure(&mut self, row: String, change: Value) -> Reply<Result<()>> {
        self.change(self.change_config(row, change))
    }

    fn problem(&mut self) -> Reply<Result<Option<String>, Stopped>> {
        Reply::Now(Ok(self.live.booted.state.lock().problem.clone()))
    }

    fn changes(&mut self) -> Reply<Result<watch::Receiver<()>, Stopped>> {
        Reply::Now(Ok(self.live.booted.changed.subscribe()))
    }

    fn trust(&mut self, folder: PathBuf) -> Reply<Result<FolderTrust>> {
        let provider = self.clone();
        Reply::later(async move {
            let (secrets, standing) =
                (provider.known_secrets().await?, provider.standing_of(folder)?);
            Ok(provider.folders.lock().show(standing, &secrets))
        })
    }

    fn set_trust(&mut self, folder: PathBuf, trusted: Option<bool>) -> Reply<Result<()>> {
        let live = self.live.clone();
        let answered = self.standing_of(folder).map(|now| self.folders.lock().answer(now, trusted));
        Reply::later(async move {
            if let Some(standing) = answered? {
                tokio::task::spawn_blocking(move || standing.record(trusted)).await??;
            }
            // The answer stands, whatever is wrong with what the folder brings.
            if let Err(error) = live.reload().await {
                live.warn_of_refusal(&error);
            }
            Ok(())
        })
    }

    fn approved(&mut self, folder: PathBuf, tells: bool) -> Reply<Result<Option<Approved>>> {
        Reply::Now(self.approved_in(folder, tells))
    }
}
