//! Keeps secrets out of a config that is shown, and puts them back in one that is returned.

use dsh_actors::{
    Row,
    seams::{ConfiguredKey, HIDDEN, Secrets},
    secret::{self, names_a_secret},
};
use serde_json::Value;

use super::yaml::source_of;

/// The keys that the rows' configs name or hold, at any depth.
pub fn configured(rows: &[Row]) -> Vec<ConfiguredKey> {
    let mut keys = Vec::new();
    rows.iter().for_each(|row| collect("", &row.config, &mut keys));
    keys
}

fn collect(field: &str, value: &Value, keys: &mut Vec<ConfiguredKey>) {
    match (field, value) {
        ("apiKeyEnv" | "keys", Value::String(name)) => {
            keys.push(ConfiguredKey::Named(name.clone()))
        }
        ("baseURL" | "url", Value::String(url)) => {
            keys.extend(secret::in_variable(field, url).into_iter().map(ConfiguredKey::Value));
        }
        ("headers", Value::Object(headers)) => {
            let texts = headers.iter().filter_map(|(name, value)| Some((name, value.as_str()?)));
            let found = texts.flat_map(|(name, value)| secret::in_header(name, value));
            keys.extend(found.map(ConfiguredKey::Value));
        }
        (_, Value::Array(items)) => items.iter().for_each(|item| collect(field, item, keys)),
        (_, Value::Object(fields)) => fields.iter().for_each(|it| collect(it.0, it.1, keys)),
        _ => {}
    }
}

/// Any header or variable may be a secret, and hiding one from view costs nothing.
fn is_private(field: &str) -> bool {
    field == "env" || field.to_lowercase().ends_with("headers") || names_a_secret(field)
}

/// `known` are the keys that the user has given dsh, which are hidden wherever they are.
pub fn hidden(config: &Value, known: &Secrets) -> Value {
    hide(config, false, known)
}

fn hide(value: &Value, is_secret: bool, known: &Secrets) -> Value {
    match value {
        // An expression that has no text of its own only says where the secret comes from.
        _ if source_of(value).is_some_and(|it| !it.contains(['"', '\'', '`'])) => value.clone(),
        Value::String(text) if is_secret || holds_a_secret(text, known) => HIDDEN.into(),
        Value::Number(_) if is_secret => HIDDEN.into(),
        Value::Array(items) => {
            let is_flag = |item: &Value| item.as_str().is_some_and(is_secret_flag);
            let follows_flag = [false].into_iter().chain(items.iter().map(is_flag));
            let items = items.iter().zip(follows_flag);
            items.map(|(item, flagged)| hide(item, is_secret || flagged, known)).collect()
        }
        Value::Object(fields) => fields
            .iter()
            .map(|(name, value)| (name, hide(value, is_secret || is_private(name), known)))
            .collect(),
        plain => plain.clone(),
    }
}

fn is_secret_flag(word: &str) -> bool {
    word.starts_with('-') && names_a_secret(word)
}

fn holds_a_secret(text: &str, known: &Secrets) -> bool {
    let words = || text.split([' ', '"', '\'', '`']).filter(|word| !word.is_empty());
    known.are_in(text)
        || words().any(|word| word == "Bearer" || word.starts_with("sk-"))
        || !secret::in_arguments(words()).is_empty()
}

/// An error about a value's type quotes the value, which may be a key in the wrong place.
pub fn unquoted(error: String, config: &Value) -> String {
    match config {
        Value::String(text) => error.replace(&format!("string {text:?}"), "string"),
        Value::Array(items) => items.iter().fold(error, unquoted),
        Value::Object(fields) => fields.values().fold(error, unquoted),
        _ => error,
    }
}

/// Puts the current value wherever `change` has the mark of a hidden one.
pub fn restore(change: &mut Value, current: &Value) {
    match change {
        Value::String(text) if text == HIDDEN => *change = current.clone(),
        Value::Array(items) => {
            items.iter_mut().enumerate().for_each(|(place, item)| restore(item, &current[place]));
        }
        Value::Object(fields) => fields.iter_mut().for_each(|(key, it)| restore(it, &current[key])),
        _ => {}
    }
}
