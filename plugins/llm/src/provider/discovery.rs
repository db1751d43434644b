//! Asks a server which models it has, and how large their windows really are.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use dsh_actors::seams::ModelInfo;
use dsh_events::{Failure, FailureCode};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{Provider, Route, http, misconfigured};
use crate::{catalog::Local, encode::Body, failure::excerpt};

const LISTING_PATIENCE: Duration = Duration::from_secs(20);
const LOADING_PATIENCE: Duration = Duration::from_secs(20 * 60);
const LONGEST_LISTING: usize = 32 << 20;

/// Where the servers that tell a model's window put it.
const WINDOWS: [&str; 6] = [
    "/max_model_len",
    "/meta/n_ctx",
    "/context_length",
    "/context_window",
    "/max_context_length",
    "/max_input_tokens",
];

/// What a server says about the model that it runs.
#[derive(Default)]
pub struct Served {
    pub window: Option<u64>,
    pub images: Option<bool>,
}

fn window_of(model: &Value) -> Option<u64> {
    WINDOWS.iter().find_map(|place| model.pointer(place)?.as_u64().filter(|tokens| *tokens > 0))
}

impl Provider {
    pub async fn discover(&self) -> Result<Vec<ModelInfo>, Failure> {
        let route = self.route(None)?;
        let listing = self.listing(&route).await?;
        let named = listing.iter().filter_map(|model| Some((model["id"].as_str()?, model)));
        let described = named.map(|(id, model)| {
            let known = self.model_info(&excerpt(id.trim_start_matches("models/")))?;
            Ok(ModelInfo { context_window: window_of(model).or(known.context_window), ..known })
        });
        described.collect()
    }

    /// A server that is there and does not say has an unknown window. One that is not there fails.
    pub async fn served(&self, route: &Route, model: &str) -> Result<Served, Failure> {
        let told = |page: Result<Value, Failure>| match page {
            Err(failure) if failure.code == FailureCode::Unreachable => Err(failure),
            Err(keyless @ Failure { code: FailureCode::Auth, status: None, .. }) => Err(keyless),
            page => Ok(page.unwrap_or_default()),
        };
        let mut served = Served::default();
        match route.settings.local {
            Some(Local::Ollama) => {
                served.window = window_of(&told(self.loaded(route, model).await)?)
            }
            Some(Local::Llamacpp) => {
                // A server that routes between models must be told which.
                let props =
                    told(self.page(route, &format!("/../props?model={model}"), None).await)?;
                let window = props["default_generation_settings"]["n_ctx"].as_u64();
                served.window = window.filter(|tokens| *tokens > 0);
                served.images = props["modalities"]["vision"].as_bool();
            }
            Some(Local::Vllm) | None => {}
        }
        if served.window.is_none() {
            let listing = told(self.listing(route).await.map(Value::from))?;
            let entry = match listing.as_array().map_or(&[][..], Vec::as_slice) {
                // A server with one model answers to any name.
                [only] => Some(only),
                many => many.iter().find(|entry| entry["id"] == model),
            };
            served.window = entry.and_then(window_of);
            let inputs = entry.and_then(|it| it["architecture"]["input_modalities"].as_array());
            served.images = served.images.or(inputs.map(|kinds| kinds.contains(&json!("image"))));
        }
        if served.window.is_none()
            && !self.catalog()?.is_shipped
            && route.settings.local.is_none()
            && self.page(route, "/../api/ps", None).await.is_ok_and(|it| it["models"].is_array())
        {
            route.seems_ollama.store(true, Relaxed);
            served.window = window_of(&told(self.loaded(route, model).await)?);
        }
        Ok(served)
    }

    /// Ollama tells the window only of a model that it has loaded.
    async fn loaded(&self, route: &Route, model: &str) -> Result<Value, Failure> {
        let running = async || {
            let mut page = self.page(route, "/../api/ps", None).await?;
            let models = page.get_mut("models").and_then(Value::as_array_mut).map(std::mem::take);
            let tagged = format!("{model}:latest");
            let is_ours = |entry: &Value| entry["name"] == model || entry["name"] == tagged;
            Ok::<_, Failure>(models.into_iter().flatten().find(is_ours))
        };
        if let Some(entry) = running().await? {
            return Ok(entry);
        }
        self.page(route, "/../api/generate", Some(json!({"model": model, "stream": false})))
            .await?;
        Ok(running().await?.unwrap_or_default())
    }

    async fn listing(&self, route: &Route) -> Result<Vec<Value>, Failure> {
        let path = route.settings.models_path.as_deref().unwrap_or("/models");
        if path.is_empty() {
            return Err(misconfigured(format!(
                "{} cannot list its models; name one yourself",
                self.name
            )));
        }
        let mut page = self.page(route, path, None).await?;
        match page.get_mut("data").map(Value::take).unwrap_or(page) {
            Value::Array(models) => Ok(models),
            // Ollama lists null until a model has been pulled.
            Value::Null => Ok(Vec::new()),
            other => Err(self.not_understood(route, path, &other.to_string())),
        }
    }

    async fn page(&self, route: &Route, path: &str, post: Option<Value>) -> Result<Value, Failure> {
        let mut url = route.endpoint.at(path.split_once('?').map_or(path, |(path, _)| path));
        for pair in path.split(['?', '&']).skip(1).filter_map(|pair| pair.split_once('=')) {
            url.query_pairs_mut().append_pair(pair.0, pair.1);
        }
        let wait = if post.is_some() { LOADING_PATIENCE } else { LISTING_PATIENCE };
        let fetch = async {
            let draft = self.draft(route, &url, post.as_ref().map(Body::of)).await;
            let mut response = self.send(route, draft).await?;
            Ok::<_, Failure>(http::text(&mut response, LONGEST_LISTING).await)
        };
        let late =
            |_| self.explain(route, &url, Failure::new(FailureCode::Timeout, "it did not answer"));
        let text = timeout(wait, fetch).await.map_err(late)??;
        serde_json::from_str(&text).map_err(|_| self.not_understood(route, path, &text))
    }

    fn not_understood(&self, route: &Route, path: &str, answer: &str) -> Failure {
        let failure = misconfigured(format!("it answered {}", excerpt(answer)));
        self.explain(route, &route.endpoint.at(path), failure)
    }
}
