//! Providers, keys and default settings. A key goes in, and never comes out.

use std::{collections::HashSet, sync::Arc};

use anyhow::{Context, Result, anyhow, bail, ensure};
use axum::http::Uri;
use dsh_actors::seams::{Llm, ModelInfo, ModelTest, ProviderInfo, Setting};
use dsh_events::ModelSelection;
use serde::{Deserialize, Serialize};
use serde_json::json;
use ts_rs::TS;

use super::{Nothing, demo};
use crate::app::App;

#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Provider {
    name: String,
    /// What has to be set before it can be used, such as `OPENAI_API_KEY`.
    missing: Vec<String>,
    key_name: Option<String>,
    /// The address, without the parts that may hold a secret.
    base_url: Option<String>,
    models: Vec<ModelInfo>,
}

pub fn selection(model: &str) -> Result<ModelSelection> {
    model.parse().map_err(|error: String| anyhow!(error))
}

pub async fn known(app: &App) -> Result<Vec<ProviderInfo>> {
    Ok(app.seam::<Llm>().await?.providers().await?)
}

pub async fn providers(app: Arc<App>, _: Nothing) -> Result<Vec<Provider>> {
    let shown = |ProviderInfo { name, missing, models, key_destinations, .. }| {
        let (key_name, base_url) = key_destinations.into_iter().next().unzip();
        let base_url = base_url.and_then(|url: String| plain_url(&url));
        Provider { name, missing, key_name, base_url, models }
    };
    let (mut providers, mut seen) = (known(&app).await?, HashSet::new());
    // Another name for the same server and key would only be a second choice of the same thing.
    providers.retain(|it| {
        let destination = it.key_destinations.first().cloned();
        it.name != demo::PROVIDER && destination.is_none_or(|it| seen.insert(it))
    });
    Ok(providers.into_iter().map(shown).collect())
}

/// Drops the user, the password and the query. Returns `None` if it is not an HTTP address.
fn plain_url(url: &str) -> Option<String> {
    let url: Uri = url.parse().ok()?;
    let scheme = url.scheme_str().filter(|scheme| matches!(*scheme, "http" | "https"))?;
    let host = url.authority()?.as_str().rsplit('@').next()?;
    Some(format!("{scheme}://{host}{}", url.path().trim_end_matches('/')))
}

#[derive(Deserialize, TS)]
#[serde(deny_unknown_fields)]
pub struct ProviderName {
    provider: String,
}

pub async fn discover(app: Arc<App>, given: ProviderName) -> Result<Vec<ModelInfo>> {
    Ok(app.seam::<Llm>().await?.discover(given.provider).await?)
}

#[derive(Deserialize, TS)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[ts(optional_fields = nullable)]
pub struct Connection {
    /// A new name makes a provider for a server that speaks OpenAI's Chat Completions.
    provider: String,
    /// An empty key removes the one that is kept.
    key: Option<String>,
    base_url: Option<String>,
    /// The user means to add a provider, so a name that is taken is refused.
    #[serde(default)]
    #[ts(as = "Option<_>", optional)]
    is_new: bool,
}

pub async fn connect(app: Arc<App>, given: Connection) -> Result<()> {
    let Connection { provider: name, key, base_url, is_new } = given;
    let find = async || anyhow::Ok(known(&app).await?.into_iter().find(|it| it.name == name));
    ensure!(
        !is_new || find().await?.is_none(),
        "the name {name} is taken, and its key would go to this server; choose another name"
    );
    let key = key.map(|key| Some(key.trim().to_owned()).filter(|key| !key.is_empty()));
    if let Some(url) = base_url.as_deref().map(str::trim).filter(|url| !url.is_empty()) {
        ensure!(
            plain_url(url).is_some(),
            "the endpoint must start with http:// or https://, as in http://localhost:11434/v1"
        );
        require_free_address(find().await?)?;
        let mut change = json!({"baseURL": url});
        if find().await?.is_none() && !matches!(key, Some(Some(_))) {
            // Only a local server is asked without a key.
            change["local"] = "vllm".into();
        }
        app.configuration.set(Setting::Provider { name: name.clone(), change }).await?;
        // A new provider exists only now, so this is the first chance to check it.
        require_free_address(find().await?)?;
    }
    let destination = find().await?.and_then(|it| it.key_destinations.into_iter().next());
    let (key_name, _) =
        destination.with_context(|| format!("{name} has no address yet; give its endpoint too"))?;
    match key {
        Some(key) => app.configuration.set_key(key_name, key).await,
        None => Ok(()),
    }
}

/// The key that comes with an address must not go to another.
fn require_free_address(provider: Option<ProviderInfo>) -> Result<()> {
    let Some(variable) = provider.and_then(|it| it.address_variable) else { return Ok(()) };
    bail!(
        "{variable} is set, and wins over any address given here, so no key was saved; leave the address empty, or start dsh web without that variable"
    )
}

/// Takes away all that the user has set for a provider. A key that went to an address of the user's
/// goes too, as it must not reach the shipped one, unless another provider still sends it elsewhere.
pub async fn remove(app: Arc<App>, ProviderName { provider: name }: ProviderName) -> Result<()> {
    let (defaults, all) = (app.configuration.defaults().await?, known(&app).await?);
    let own = all.iter().find(|it| it.name == name);
    let own = own.with_context(|| format!("there is no provider {name}"))?.key_destinations.first();
    let had_address = defaults.providers.get(&name).is_some_and(|it| it.get("baseURL").is_some());
    let is_own_key = |(key, url): &&(String, String)| {
        let mut others =
            all.iter().filter(|it| it.name != name).flat_map(|it| &it.key_destinations);
        had_address && !others.any(|other| other.0 == *key && other.1 != *url)
    };
    app.configuration.set(Setting::Provider { name: name.clone(), change: json!(null) }).await?;
    match own.filter(is_own_key) {
        Some((key, _)) => app.configuration.set_key(key.clone(), None).await,
        None => Ok(()),
    }
}

#[derive(Deserialize, TS)]
#[serde(deny_unknown_fields)]
pub struct ModelName {
    /// As `PROVIDER/MODEL`.
    model: String,
}

pub async fn test(app: Arc<App>, ModelName { model }: ModelName) -> Result<ModelTest> {
    app.seam::<Llm>().await?.test(selection(&model)?).await
}

pub async fn set(app: Arc<App>, setting: Setting) -> Result<()> {
    let given = &app.config.options;
    let flag = match setting {
        Setting::Model { .. } => given.model.as_ref().map(|_| "--model"),
        Setting::Permission(_) => given.permission.map(|_| "--permission"),
        Setting::Network(_) => given.allow_network.map(|_| "--allow-network"),
        Setting::Preset(_) => given.preset.as_ref().map(|_| "--preset"),
        Setting::Provider { .. } => None,
    };
    app.configuration.set(setting).await?;
    if let Some(flag) = flag {
        app.kernel.warn(format!(
            "the setting is saved, but {flag} wins until \"dsh web\" is started without it"
        ));
    }
    Ok(())
}
