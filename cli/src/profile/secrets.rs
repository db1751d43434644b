//! Keeps secrets out of a config that is shown, and puts them back in one that is returned.

use dsh_actors::seams::{HIDDEN, Secrets};
use serde_json::Value;

use super::yaml::source_of;

const SECRET_ENDINGS: [&str; 12] = [
    "key",
    "keys",
    "token",
    "secret",
    "password",
    "passphrase",
    "authorization",
    "auth",
    "cookie",
    "credentials",
    "headers",
    "env",
];

fn names_a_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    // Such as apiKeyEnv, which holds the name of a variable.
    let is_a_name = name.ends_with("env") && name != "env";
    !is_a_name && SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending))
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
            .map(|(name, value)| (name, hide(value, is_secret || names_a_secret(name), known)))
            .collect(),
        plain => plain.clone(),
    }
}

fn is_secret_flag(word: &str) -> bool {
    word.starts_with('-') && names_a_secret(word)
}

fn holds_a_secret(text: &str, known: &Secrets) -> bool {
    let host = text.split_once("://").and_then(|(_, rest)| rest.split(['/', ' ']).next());
    let is_telling = |word: &str| {
        word.split_once('=').is_some_and(|(name, _)| names_a_secret(name))
            || word.starts_with("sk-")
            || word == "Bearer"
            || word.len() < text.len() && is_secret_flag(word)
    };
    host.is_some_and(|host| host.contains('@'))
        || text.split([' ', '?', '&', '"', '\'', '`']).any(is_telling)
        || known.redact(text.into()) != text
        // Such as a token in the path of a server's URL.
        || !dsh_mcp::keys_in(&serde_json::json!({"args": [text]})).is_empty()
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
