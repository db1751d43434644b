//! All that can be said about a provider or one of its models.

use std::collections::BTreeMap;

use dsh_events::Price;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Effort, Layer};
use crate::wire::{Api, Habits};

/// A provider. Each entry of `models` takes the same fields, for the models that it matches.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Settings {
    /// Starts from this shipped provider's settings, without its address, key and named models.
    pub like: Option<String>,
    pub api: Api,
    /// `{NAME}` and `{NAME=default}` stand for environment variables. `<PROVIDER>_BASE_URL` overrides it.
    #[serde(rename = "baseURL")]
    pub base_url: Option<String>,
    /// The port to try when nothing listens at that of this `baseURL`.
    pub fallback_port: Option<u16>,
    /// What follows the base URL, if not the protocol's usual path. `{model}` is the model's id.
    pub path: Option<String>,
    /// What follows the base URL to list the models; empty if the server cannot.
    pub models_path: Option<String>,
    /// The name of the key; `<PROVIDER>_API_KEY` if left out.
    pub api_key_env: Option<String>,
    /// A program and its arguments, which prints a token when there is no key.
    pub api_key_command: Vec<String>,
    /// The header that carries the key, if not the protocol's usual one.
    pub key_header: Option<String>,
    /// Further headers of each request.
    pub headers: BTreeMap<String, String>,
    /// Which kind of local server this is: it needs no key, and is asked for its window.
    pub local: Option<Local>,
    pub advice: Advice,
    /// How long the model may take to begin its answer.
    pub first_token_timeout_ms: Option<u64>,
    /// How long an answer that has begun may stay silent.
    pub stream_idle_timeout_ms: Option<u64>,
    /// In tokens. If it is left out, the server is asked.
    pub context_window: Option<u64>,
    /// The most tokens in one answer.
    pub max_tokens: Option<u64>,
    /// The size of the largest request that the server takes. Past it, the oldest images go.
    pub max_request_bytes: Option<u64>,
    /// Whether the model can see images; true if left out.
    pub images: Option<bool>,
    /// Tools that the model was trained on, such as `apply_patch`. Each takes the place of ours for its job.
    pub tools: Vec<String>,
    pub price: Option<Price>,
    /// The effort when the session asks for none.
    pub reasoning: Option<Effort>,
    /// The levels that the model has. With none, no effort is ever sent.
    pub reasoning_efforts: Vec<Effort>,
    /// The fields that ask for an effort. `$effort` is its name, and `$budget` a number of tokens.
    pub effort_body: Map<String, Value>,
    /// The fields that turn reasoning off.
    pub effort_off_body: Map<String, Value>,
    /// Further fields of each request, such as `temperature`.
    pub body: Map<String, Value>,
    pub habits: Habits,
    /// Settings that hold only under one `api`, by its name.
    pub when_api: BTreeMap<String, Layer>,
    pub models: Vec<Layer>,
    /// In `models`: the model's id, in which `*` matches anything.
    pub id: Option<String>,
    /// In `models`: other ids of the same model.
    pub aliases: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Local {
    Ollama,
    Llamacpp,
    Vllm,
}

/// What to tell the user to do, where this provider has a better answer than the general one.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Advice {
    pub quota: Option<String>,
    pub transport: Option<String>,
    pub window: Option<String>,
}
