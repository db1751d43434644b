//! The rows `llm-deepseek` and `llm-pi-ai`: one adapter for each provider in the catalog.

mod answer;
mod concession;
mod discovery;
mod encoders;
mod endpoint;
mod http;
mod key;
mod recording;
mod truncation;

use std::{
    collections::{BTreeMap, HashMap},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use anyhow::ensure;
use dsh_actors::{
    BoxFuture, Context, Plugin, Scope,
    seams::{Adapter, ChunkStream, Credentials, LlmCall, ModelInfo, ModelProvider, ProviderInfo},
};
use dsh_events::{Failure, FailureCode, Json, Millis, ModelSelection, RequestConfig};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    catalog::{Catalog, Effort, Layer, Local, SHIPPED, Settings},
    wire::Wire,
};

const DEEPSEEK: &str = "deepseek";

/// With no other word on it, a local model's answer may fill a quarter of the window, up to this.
const DEFAULT_MAX_TOKENS: u64 = 32_000;

pub fn deepseek() -> Plugin {
    let start = |layer: Layer, cx: &Context| {
        let adapter: Arc<dyn Adapter> = Arc::new(Provider::start(DEEPSEEK, layer, cx)?);
        for name in [DEEPSEEK, "deepseek-official"] {
            cx.register(ModelProvider { name: name.into(), adapter: adapter.clone() });
        }
        Ok(())
    };
    Plugin::new("llm-deepseek", start).injects::<Credentials>()
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Others {
    /// By name: changes to a shipped provider, or a new one, which needs a `baseURL`.
    providers: BTreeMap<String, Layer>,
}

pub fn others() -> Plugin {
    let start = |Others { mut providers }, cx: &Context| {
        let names = SHIPPED.iter().map(|(name, _)| *name).filter(|name| *name != DEEPSEEK);
        let shipped = names.map(|name| (name.into(), providers.remove(name).unwrap_or_default()));
        for (name, layer) in shipped.collect::<Vec<(String, _)>>().into_iter().chain(providers) {
            ensure!(!name.is_empty() && !name.contains('/'), "{name:?} cannot name a provider");
            let adapter = Arc::new(Provider::start(&name, layer, cx)?);
            cx.register(ModelProvider { name, adapter });
        }
        Ok(())
    };
    Plugin::new("llm-pi-ai", start).injects::<Credentials>()
}

struct Provider {
    name: String,
    user: Layer,
    catalog: OnceLock<Catalog>,
    scope: Scope,
    credentials: Credentials,
    /// The route of each model, by its id. The provider's own settings are under `None`.
    routes: Mutex<HashMap<Option<String>, Arc<Route>>>,
    /// The resolved settings, by the model's id and the effort that was asked for.
    configs: Mutex<HashMap<(String, Option<String>), RequestConfig>>,
    /// The concessions for each model, by its id, each with the time when it was made.
    concessions: Mutex<HashMap<String, Vec<(concession::Concession, Millis)>>>,
    clients: http::Clients,
    token: key::Token,
    encoders: encoders::Encoders,
    gauges: truncation::Gauges,
}

/// A model's settings, and where its requests go.
struct Route {
    settings: Settings,
    endpoint: endpoint::Endpoint,
    /// The server has answered as only Ollama does, whatever its provider is called.
    seems_ollama: AtomicBool,
}

impl Route {
    fn is_ollama(&self) -> bool {
        self.settings.local == Some(Local::Ollama) || self.seems_ollama.load(Relaxed)
    }
}

struct Shared(Arc<Provider>);

fn misconfigured(why: impl std::fmt::Display) -> Failure {
    Failure::new(FailureCode::Config, format!("{why:#}"))
}

impl Provider {
    fn start(name: &str, user: Layer, cx: &Context) -> anyhow::Result<Shared> {
        let (catalog, routes, configs, clients, token, encoders, gauges) = Default::default();
        let (name, scope, credentials) = (name.into(), cx.scope.clone(), cx.inject()?);
        Ok(Shared(Arc::new(Self {
            name,
            user,
            catalog,
            scope,
            credentials,
            routes,
            configs,
            concessions: Mutex::default(),
            clients,
            token,
            encoders,
            gauges,
        })))
    }

    fn catalog(&self) -> Result<&Catalog, Failure> {
        if let Some(catalog) = self.catalog.get() {
            return Ok(catalog);
        }
        let catalog = Catalog::new(&self.name, &self.user).map_err(misconfigured)?;
        Ok(self.catalog.get_or_init(|| catalog))
    }

    fn settings(&self, model: Option<&str>) -> Result<Settings, Failure> {
        self.catalog()?.settings(model).map_err(misconfigured)
    }

    fn route(&self, model: Option<&str>) -> Result<Arc<Route>, Failure> {
        let id = model.map(str::to_owned);
        if let Some(route) = self.routes.lock().get(&id) {
            return Ok(route.clone());
        }
        let settings = self.settings(model)?;
        let endpoint = endpoint::Endpoint::new(&self.name, &settings, model.unwrap_or_default())?;
        let route = Route { settings, endpoint, seems_ollama: false.into() };
        Ok(self.routes.lock().entry(id).or_insert(route.into()).clone())
    }

    async fn resolve(&self, selection: ModelSelection) -> Result<RequestConfig, Failure> {
        let ModelSelection { provider, model, reasoning_effort: asked } = selection;
        let key = (model, asked);
        if let Some(config) = self.configs.lock().get(&key) {
            return Ok(RequestConfig { provider, ..config.clone() });
        }
        let (model, asked) = &key;
        let route = self.route(Some(model))?;
        let asked =
            asked.as_deref().map(str::parse::<Effort>).transpose().map_err(misconfigured)?;
        let mut settings = self.settings(Some(model))?;
        // Whatever Ollama is said to have, it cuts a prompt to the window that it really has.
        let must_ask = settings.context_window.is_none() || route.is_ollama();
        let served = if must_ask { self.served(&route, model).await? } else { Default::default() };
        for (concession, _) in self.concessions.lock().get(model).into_iter().flatten() {
            concession.apply(&mut settings);
        }
        let effort =
            asked.or(settings.reasoning).and_then(|e| e.nearest(&settings.reasoning_efforts));
        let window = settings.context_window.into_iter().chain(served.window).min();
        // A hosted server knows its own limit; a local one would write until the window is full.
        let local_window = window.filter(|_| settings.local.is_some() || route.is_ollama());
        let usual_limit = local_window.map(|window| (window / 4).clamp(1, DEFAULT_MAX_TOKENS));
        let config = RequestConfig {
            provider,
            model: model.clone(),
            reasoning_effort: effort.map(|effort| effort.to_string()),
            max_tokens: settings.max_tokens.or(usual_limit),
            context_window: window,
            images: settings.images.or(served.images).unwrap_or(true),
            tools: settings.tools.clone(),
            price: settings.price.clone(),
            wire: Some(Json::new(&wire(&settings, effort)).map_err(misconfigured)?),
        };
        self.configs.lock().insert(key, config.clone());
        Ok(config)
    }

    fn model_info(&self, id: &str) -> Result<ModelInfo, Failure> {
        let Settings { context_window, reasoning_efforts, price, .. } = self.settings(Some(id))?;
        let reasoning_efforts = reasoning_efforts.iter().map(Effort::to_string).collect();
        Ok(ModelInfo { id: id.into(), context_window, reasoning_efforts, price })
    }

    async fn describe(&self) -> Result<ProviderInfo, Failure> {
        let settings = self.settings(None)?;
        let mut missing = Vec::from_iter(endpoint::base_url(&self.name, &settings).err());
        missing.extend(self.missing_key(&settings).await?);
        let ids = self.catalog()?.models();
        let models = ids.iter().map(|id| self.model_info(id));
        let mut key_destinations = Vec::new();
        for model in [None].into_iter().chain(ids.iter().map(|id| Some(&id[..]))) {
            let settings = self.settings(model)?;
            let base = endpoint::base_url(&self.name, &settings).ok();
            key_destinations.extend(base.map(|base| (self.key_name(&settings), base)));
        }
        Ok(ProviderInfo {
            key_destinations,
            address_variable: endpoint::overriding_variable(&self.name),
            name: self.name.clone(),
            missing,
            models: models.collect::<Result<_, _>>()?,
        })
    }
}

fn wire(settings: &Settings, effort: Option<Effort>) -> Wire {
    let mut body = settings.body.clone();
    if let Some(effort) = effort {
        let off = effort == Effort::Off;
        let mut fields =
            if off { &settings.effort_off_body } else { &settings.effort_body }.clone();
        fields.values_mut().for_each(|field| effort.fill(field));
        body.extend(fields);
    }
    Wire { api: settings.api, body, habits: settings.habits.clone() }
}

impl Adapter for Shared {
    fn resolve(&self, model: ModelSelection) -> BoxFuture<'static, Result<RequestConfig, Failure>> {
        let provider = self.0.clone();
        Box::pin(async move { provider.resolve(model).await })
    }

    fn stream(&self, call: LlmCall) -> BoxFuture<'static, ChunkStream> {
        Box::pin(self.0.clone().answer(call))
    }

    fn describe(&self) -> BoxFuture<'static, Result<ProviderInfo, Failure>> {
        let provider = self.0.clone();
        Box::pin(async move { provider.describe().await })
    }

    fn discover(&self) -> BoxFuture<'static, Result<Vec<ModelInfo>, Failure>> {
        let provider = self.0.clone();
        Box::pin(async move { provider.discover().await })
    }
}
