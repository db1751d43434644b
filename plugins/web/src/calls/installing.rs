//! Installing and removing plugins, and the keys that they have bound.

use std::sync::Arc;

use anyhow::Result;
use dsh_actors::{
    KeyBinding,
    seams::{Installer, PluginCard},
};
use serde::Deserialize;
use ts_rs::TS;

use super::Nothing;
use crate::app::App;

#[derive(Deserialize, TS)]
#[serde(deny_unknown_fields)]
pub struct PluginSource {
    source: String,
}

#[derive(Deserialize, TS)]
#[serde(deny_unknown_fields)]
pub struct Reviewed {
    hash: String,
}

#[derive(Deserialize, TS)]
#[serde(deny_unknown_fields)]
pub struct PluginName {
    name: String,
}

pub async fn installed(app: Arc<App>, _: Nothing) -> Result<Vec<PluginCard>> {
    app.scope.wanted::<Installer>().await?.installed().await
}

pub async fn review(app: Arc<App>, given: PluginSource) -> Result<Vec<PluginCard>> {
    app.scope.wanted::<Installer>().await?.review(given.source).await
}

pub async fn install(app: Arc<App>, Reviewed { hash }: Reviewed) -> Result<()> {
    app.scope.wanted::<Installer>().await?.install(hash).await
}

pub async fn remove(app: Arc<App>, PluginName { name }: PluginName) -> Result<()> {
    app.scope.wanted::<Installer>().await?.remove(name).await
}

pub async fn keys(app: Arc<App>, _: Nothing) -> Result<Vec<KeyBinding>> {
    // A script binds its keys as it starts.
    app.scope.settled().await;
    Ok(app.scope.registered::<KeyBinding>().iter().map(|it| KeyBinding::clone(it)).collect())
}
