//! `dsh config`: the command line's way to the seam that every front end changes settings through.

use std::io::{IsTerminal, Read, Write, stdin, stdout};

use anyhow::{Context, Result, ensure};
use clap::Subcommand;
use dsh_actors::{
    PluginState,
    seams::{Agents, Configuration, RowInfo, Setting},
};
use dsh_events::SandboxMode;
use dsh_projections::printable;
use serde_json::Value;

use crate::{
    args::{Usage, permission_parser},
    profile::{
        dump::with_tags,
        yaml::{self, Yaml},
    },
    shell::Shell,
};

const LONGEST_INPUT: u64 = 64 << 10;

#[derive(clap::Args)]
pub struct Config {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Clone, Subcommand)]
enum Action {
    /// Set the model of new sessions
    Model {
        #[arg(value_name = "PROVIDER/MODEL")]
        model: String,
        /// How hard it thinks
        #[arg(long, value_name = "LEVEL")]
        effort: Option<String>,
    },
    /// Set the permission of sessions that are given none
    Permission {
        #[arg(value_parser = permission_parser())]
        mode: SandboxMode,
    },
    /// Set the preset of new sessions or, with no name, list the presets
    Preset { name: Option<String> },
    /// Add a provider or change one, as in: lab '{baseURL: "http://127.0.0.1:8000/v1"}'; null removes it
    Provider {
        name: String,
        #[arg(value_parser = parse)]
        settings: Value,
    },
    /// Store a key, such as DEEPSEEK_API_KEY, read from stdin
    Key {
        name: String,
        /// Remove it instead
        #[arg(long)]
        remove: bool,
    },
    /// List the rows, with their states
    Rows {
        /// As JSON, with each one's config, schema and origins
        #[arg(long)]
        json: bool,
    },
    /// Turn a row on
    Enable { row: String },
    /// Turn a row off
    Disable { row: String },
    /// Change some of a row's settings, as in: sandbox '{network: true}'; a null undoes a change
    Set {
        row: String,
        #[arg(value_parser = parse)]
        settings: Value,
    },
}

fn parse(text: &str) -> Result<Value> {
    Ok(yaml::parse::<Yaml>(text)?.0)
}

impl Config {
    pub fn run(self, shell: &Shell) -> Result<u8> {
        let key = match &self.action {
            Some(Action::Key { name, remove: false }) => Some(read_key(name)?),
            _ => None,
        };
        // With the loop needed, a change that no front end could boot from is refused.
        shell.errand_needing(
            |plugin| plugin.uses::<Agents>(),
            move |configuration| act(configuration, self.action.clone(), key.clone()),
        )
    }
}

fn read_key(name: &str) -> Result<String> {
    let advice = format!(
        "pipe the key in, so that it is not shown: read -rs key && echo \"$key\" | dsh config key {name}"
    );
    ensure!(!stdin().is_terminal(), Usage(advice));
    let mut key = String::new();
    stdin()
        .take(LONGEST_INPUT)
        .read_to_string(&mut key)
        .context("cannot read the key from stdin")?;
    Ok(key.trim_start_matches('\u{feff}').into())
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
