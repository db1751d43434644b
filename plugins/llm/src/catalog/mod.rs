//! Providers as data: the shipped files, with the user's settings laid over them.

mod effort;
mod settings;

use std::borrow::Cow;

use anyhow::{Context, Result, ensure};
use dsh_events::Price;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;
use serde_json::{Map, Value};

pub use effort::Effort;
pub use settings::{Local, Settings};

macro_rules! shipped {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../../../profiles/providers/", $name, ".yml")))),*]
    };
}

/// A file is parsed only when its provider is used.
pub const SHIPPED: [(&str, &str); 14] = shipped![
    "deepseek",
    "anthropic",
    "openai",
    "gemini",
    "zai",
    "openrouter",
    "groq",
    "mistral",
    "azure",
    "bedrock",
    "vertex",
    "ollama",
    "llamacpp",
    "vllm"
];

/// What `scripts/update-models` took from a public catalogue: on each line a provider's name, a
/// space, and one entry of `models` as JSON.
const CATALOGUED: &str = include_str!("../../../../profiles/providers/models.txt");

/// The keys of these settings add up from layer to layer; any other setting is replaced whole.
const MERGED: [&str; 3] = ["habits", "headers", "advice"];

/// Valid [`Settings`] as they were written, so that what is left out can come from a layer below.
#[derive(Clone, Default, Deserialize)]
#[serde(try_from = "Map<String, Value>")]
pub struct Layer(Map<String, Value>);

impl TryFrom<Map<String, Value>> for Layer {
    type Error = anyhow::Error;

    fn try_from(fields: Map<String, Value>) -> Result<Self> {
        let settings: Settings = serde_path_to_error::deserialize(&fields)?;
        let named = |model: &Layer| model.0.get("id").is_some_and(Value::is_string);
        ensure!(settings.models.iter().all(named), "each entry of models needs an id");
        let sizes = [settings.context_window, settings.max_tokens];
        ensure!(!sizes.contains(&Some(0)), "contextWindow and maxTokens must be above 0");
        let rates = |price: Price| {
            [Some(price.input), Some(price.output), price.cache_read, price.cache_write]
        };
        let mut rates = settings.price.into_iter().flat_map(rates).flatten();
        ensure!(rates.all(|rate| rate >= 0.0), "a price cannot be negative");
        // An address with a variable in it is known only when it is used.
        if let Some(url) = settings.base_url.filter(|url| !url.contains('{')) {
            ensure!(
                web_address(&url).is_some(),
                "baseURL: {url:?} is not an http:// or https:// address"
            );
        }
        if let Some(like) = settings.like {
            let names = SHIPPED.map(|(name, _)| name);
            ensure!(names.contains(&&*like), "like: {like:?} is not one of {}", names.join(", "));
        }
        Ok(Self(fields))
    }
}

pub fn web_address(given: &str) -> Option<reqwest::Url> {
    reqwest::Url::parse(given).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

impl Layer {
    /// Whether any `body` in it, a model's included, sets this field.
    pub fn has_body_field(&self, field: &str) -> bool {
        fn has(part: &Map<String, Value>, field: &str) -> bool {
            let by_api =
                part.get("whenApi").and_then(Value::as_object).into_iter().flat_map(Map::values);
            let mut inner = part.get("models").map_or(&[][..], list).iter().chain(by_api);
            part.get("body").is_some_and(|body| body.get(field).is_some())
                || inner.any(|part| part.as_object().is_some_and(|part| has(part, field)))
        }
        has(&self.0, field)
    }
}

impl JsonSchema for Layer {
    fn schema_name() -> Cow<'static, str> {
        "ProviderSettings".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Settings::json_schema(generator)
    }
}

/// One provider's layers, lowest first.
pub struct Catalog {
    name: String,
    layers: Vec<Value>,
    pub is_shipped: bool,
}

impl Catalog {
    pub fn new(name: &str, user: &Layer) -> Result<Self> {
        let own = shipped(name)?;
        let is_shipped = own.is_some();
        let mut layers: Vec<_> = own.into_iter().chain([user.0.clone().into()]).collect();
        while let Some(like) = layers[0]["like"].as_str() {
            let mut base = shipped(like)?.context("`like` names no shipped provider")?;
            make_portable(&mut base);
            layers.insert(0, base);
        }
        Ok(Self { name: name.into(), layers, is_shipped })
    }

    /// The settings of one model or, with none, of the provider as a whole.
    pub fn settings(&self, model: Option<&str>) -> Result<Settings> {
        let api = self.merge(model, "").remove("api");
        let merged = self.merge(model, api.as_ref().and_then(Value::as_str).unwrap_or_default());
        Ok(Settings::deserialize(merged)?)
    }

    fn merge(&self, model: Option<&str>, api: &str) -> Map<String, Value> {
        let matches =
            |entry: &&Value| model.is_some_and(|model| ids(entry).any(|id| glob(id, model)));
        let catalogued = model.and_then(|model| catalogued(&self.name, model));
        let parts = self.layers.iter().enumerate().flat_map(|(place, layer)| {
            let entries = list(&layer["models"]).iter().filter(matches);
            // The shipped file is the last layer but the user's. Its patterns yield to the catalogue.
            let catalogued = catalogued.as_ref().filter(|_| place + 2 == self.layers.len());
            let is_below = move |it: &&Value| catalogued.is_none() || is_pattern(it);
            let (below, above): (Vec<_>, Vec<_>) = entries.partition(is_below);
            let parts = [layer].into_iter().chain(below).chain(catalogued).chain(above);
            parts.flat_map(|part| [part, &part["whenApi"][api]])
        });
        let mut merged = Map::new();
        for part in parts.filter_map(Value::as_object) {
            // A fallback port belongs to the address that it was given for.
            if part.contains_key("baseURL") {
                merged.shift_remove("fallbackPort");
            }
            for (name, value) in part {
                match (merged.get_mut(name), value) {
                    _ if name == "models" || name == "whenApi" => {}
                    (Some(Value::Object(below)), Value::Object(above))
                        if MERGED.contains(&&**name) =>
                    {
                        below.extend(above.clone());
                    }
                    _ => drop(merged.insert(name.clone(), value.clone())),
                }
            }
        }
        merged
    }

    /// The ids of the models that are named outright.
    pub fn models(&self) -> Vec<&str> {
        let entries = self.layers.iter().flat_map(|layer| list(&layer["models"]));
        let mut named = Vec::new();
        for id in entries.filter_map(|entry| entry["id"].as_str()) {
            if !id.contains('*') && !named.contains(&id) {
                named.push(id);
            }
        }
        named
    }
}

/// One provider's key never goes to another's address, and its models' prices do not hold there.
fn make_portable(layer: &mut Value) {
    let Some(layer) = layer.as_object_mut() else { return };
    layer.retain(|name, _| !matches!(&**name, "baseURL" | "apiKeyEnv" | "apiKeyCommand"));
    if let Some(Value::Array(models)) = layer.get_mut("models") {
        models.retain(is_pattern);
    }
    if let Some(Value::Object(by_api)) = layer.get_mut("whenApi") {
        by_api.values_mut().for_each(make_portable);
    }
}

fn is_pattern(entry: &Value) -> bool {
    ids(entry).any(|id| id.contains('*'))
}

fn catalogued(provider: &str, model: &str) -> Option<Value> {
    let start = format!("{provider} {{\"id\":{},", Value::from(model));
    let line = CATALOGUED.lines().find(|line| line.starts_with(&start))?;
    serde_json::from_str(&line[provider.len()..]).ok()
}

fn shipped(name: &str) -> Result<Option<Value>> {
    let file = SHIPPED.iter().find(|(known, _)| *known == name);
    Ok(file.map(|(_, text)| serde_saphyr::from_str(text)).transpose()?)
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn ids(entry: &Value) -> impl Iterator<Item = &str> {
    [&entry["id"]].into_iter().chain(list(&entry["aliases"])).filter_map(Value::as_str)
}

/// Whether `text` matches a pattern whose only special character is `*`.
fn glob(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let Some(inner) = text.strip_prefix(start).and_then(|text| text.strip_suffix(end)) else {
        return false;
    };
    middle.split('*').try_fold(inner, |text, piece| Some(text.split_once(piece)?.1)).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_catalogued_model_is_valid_and_reaches_its_providers_settings() {
        for line in CATALOGUED.lines().filter(|line| !line.starts_with('#')) {
            let (provider, entry) = line.split_once(' ').unwrap();
            let entry: Settings = serde_json::from_str(entry).unwrap();
            let catalog = Catalog::new(provider, &Layer::default()).unwrap();
            let settings = catalog.settings(entry.id.as_deref()).unwrap();
            assert!(entry.price.is_some() && settings.price == entry.price, "{line}");
            assert_eq!(settings.context_window, entry.context_window, "{line}");
        }
    }

    #[test]
    fn every_shipped_file_is_as_valid_as_a_user_must_write_it() {
        for (name, _) in SHIPPED {
            let file = shipped(name).unwrap().unwrap();
            Layer::deserialize(file).unwrap_or_else(|error| panic!("{name}: {error}"));
            let catalog = Catalog::new(name, &Layer::default()).unwrap();
            assert!(catalog.settings(Some("unheard-of")).unwrap().base_url.is_some(), "{name}");
        }
    }
}
