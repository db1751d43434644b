//! The rows of the configuration: how each is doing, and changing it while the server runs.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Context, Result, ensure};
use dsh_actors::{seams::RowInfo, tool::ToolEntry};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use ts_rs::TS;

use super::Nothing;
use crate::app::App;

#[derive(Serialize, TS)]
pub struct Plugins {
    rows: Vec<RowInfo>,
    /// The names of the tools that each running row gives.
    tools: BTreeMap<String, Vec<String>>,
    /// Why the files of the configuration are not in force, if their last edit was refused.
    problem: Option<String>,
}

pub async fn list(app: Arc<App>, _: Nothing) -> Result<Plugins> {
    let rows = app.configuration.rows().await?;
    let mut tools = BTreeMap::<String, Vec<_>>::new();
    for tool in app.scope.registered::<ToolEntry>().iter() {
        tools.entry(tool.scope.name().to_string()).or_default().push(tool.spec.name.clone());
    }
    Ok(Plugins { rows, tools, problem: app.configuration.problem().await? })
}

#[derive(Deserialize, TS)]
#[serde(deny_unknown_fields)]
pub struct Enable {
    row: String,
    enabled: bool,
}

pub async fn enable(app: Arc<App>, Enable { row, enabled }: Enable) -> Result<()> {
    app.configuration.set_enabled(row, enabled).await
}

#[derive(Deserialize, TS)]
#[serde(deny_unknown_fields)]
pub struct RowChange {
    row: String,
    /// Merged into its config. A null undoes what was set for its key.
    #[ts(type = "unknown")]
    change: Value,
}

pub async fn configure(app: Arc<App>, RowChange { row, change }: RowChange) -> Result<()> {
    app.configuration.configure(row, change).await
}

#[derive(Deserialize, TS)]
#[serde(deny_unknown_fields)]
pub struct RowRef {
    row: String,
}

pub async fn restart(app: Arc<App>, RowRef { row: id }: RowRef) -> Result<()> {
    let rows = app.configuration.rows().await?;
    let row = rows.iter().find(|row| row.id == id);
    let row = row.with_context(|| format!("there is no row {id}"))?;
    ensure!(row.enabled, "the row {id} is off; turn it on instead");
    ensure!(!row.essential, "the server needs the row {id}; to restart it, restart \"dsh web\"");
    app.kernel.restart(&id);
    app.scope.settled().await;
    Ok(())
}
