//! `dsh config`: the command line's way to the seam that every front end changes settings through.

use std::io::{Write, stdout};

use anyhow::{Result, ensure};
use clap::Subcommand;
use dsh_actors::{
    PluginState,
    seams::{Configuration, RowInfo, Setting},
};
use dsh_events::SandboxMode;
use dsh_profiles::profile::{
    dump::with_tags,
    yaml::{self, Yaml},
};
use dsh_projections::printable;
use serde_json::Value;

use super::ask::read_key;
use crate::{args::permission_parser, shell::Shell, warn};

#[derive(clap::Args)]
pub struct Config {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Clone, Subcommand)]
enum Action {
    /// Set the model of new sessions
    Model {
        /// "dsh models" lists the known ones
        #[arg(value_name = "PROVIDER/MODEL")]
        model: String,
        /// How hard it thinks: off, minimal, low, medium, high, xhigh or max
        #[arg(long, value_name = "LEVEL")]
        effort: Option<String>,
    },
    /// Set the permission of sessions that are given none
    Permission {
        /// What commands and file tools may change
        #[arg(value_parser = permission_parser())]
        mode: SandboxMode,
    },
    /// Set the preset of new sessions
    Preset {
        /// Without it, the presets are listed
        name: Option<String>,
    },
    /// Add a provider, change one or remove one
    Provider {
        /// The PROVIDER of --model PROVIDER/MODEL
        name: String,
        /// YAML, such as '{baseURL: "http://127.0.0.1:8000/v1"}'; null removes it
        #[arg(value_parser = parse)]
        settings: Value,
    },
    /// Store a key, which is asked for or piped in
    Key {
        /// Such as DEEPSEEK_API_KEY
        #[arg(value_parser = key_name)]
        name: String,
        /// Remove it instead
        #[arg(long)]
        remove: bool,
    },
    /// List the rows, which are the plugins that make up dsh, with their states
    Rows {
        /// As JSON, with each one's config, schema and origins
        #[arg(long)]
        json: bool,
    },
    /// Turn a row on
    Enable {
        /// Its id, as in "dsh config rows"
        row: String,
    },
    /// Turn a row off
    Disable {
        /// Its id, as in "dsh config rows"
        row: String,
    },
    /// Change some of a row's settings
    Set {
        /// Its id, as in "dsh config rows"
        row: String,
        /// YAML, such as '{network: true}' for the row sandbox; a null undoes a change
        #[arg(value_parser = parse)]
        settings: Value,
    },
}

fn parse(text: &str) -> Result<Value> {
    let Yaml(settings) = yaml::parse(text)?;
    ensure!(
        settings.is_object() || settings.is_null(),
        "give a map, as in '{{NAME: VALUE}}', or null"
    );
    Ok(settings)
}

fn key_name(name: &str) -> Result<String> {
    ensure!(
        name.contains(|c: char| c.is_uppercase() || c == '_'),
        "a key has the name of its variable, such as {}_API_KEY",
        name.to_uppercase()
    );
    Ok(name.into())
}

impl Config {
    pub fn run(self, shell: &Shell) -> Result<u8> {
        let key = match &self.action {
            Some(Action::Key { name, remove: false }) => Some(read_key(name)?),
            _ => None,
        };
        let profile = match &self.action {
            Some(Action::Enable { row } | Action::Disable { row } | Action::Set { row, .. }) => {
                shell.profile_with(row)?
            }
            _ => "base",
        };
        // It starts without settings that are wrong, so that it can mend them.
        let composition = shell.compose(profile).or_else(|error| {
            let without = shell.compose_from(shell.recipe(profile)?, Some(String::new()));
            without.inspect(|_| warn(&format!("{error:#}"))).map_err(|_| error)
        })?;
        shell.errand_on(composition, dsh_actors::Plugin::injects::<Configuration>, move |cx| {
            Ok(act(cx.inject()?, self.action.clone(), key.clone()))
        })
    }
}

async fn act(to: Configuration, action: Option<Action>, key: Option<String>) -> Result<()> {
    let text = match action {
        None => with_tags(serde_json::to_value(to.defaults().await?)?)?,
        Some(Action::Rows { json: true }) => serde_json::to_string(&to.rows().await?)? + "\n",
        Some(Action::Rows { json: false }) => to.rows().await?.iter().map(line).collect(),
        Some(Action::Preset { name: None }) => (to.presets().await?.into_iter())
            .map(|it| format!("{:<12} {}\n", it.name, it.problem.unwrap_or(it.description)))
            .collect(),
        Some(Action::Preset { name: Some(name) }) => return to.set(Setting::Preset(name)).await,
        Some(Action::Model { model, effort }) => {
            return to.set(Setting::Model { model, effort }).await;
        }
        Some(Action::Permission { mode }) => return to.set(Setting::Permission(mode)).await,
        Some(Action::Provider { name, settings }) => {
            return to.set(Setting::Provider { name, change: settings }).await;
        }
        Some(Action::Key { name, .. }) => return to.set_key(name, key).await,
        Some(Action::Enable { row }) => return to.set_enabled(row, true).await,
        Some(Action::Disable { row }) => return to.set_enabled(row, false).await,
        Some(Action::Set { row, settings }) => return to.configure(row, settings).await,
    };
    Ok(stdout().write_all(printable(&text).as_bytes())?)
}

fn line(row: &RowInfo) -> String {
    let state = match &row.state {
        PluginState::Running => "running".into(),
        PluginState::Unloaded => "off".into(),
        PluginState::Waiting => {
            format!("waiting: {}", row.waits_for.as_deref().unwrap_or_default())
        }
        PluginState::Failed { error } => format!("failed: {error}"),
    };
    format!("{:<26} {state}\n", row.id)
}
