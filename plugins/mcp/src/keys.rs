//! Finds the keys among a server's settings.

use dsh_actors::{seams::McpTransport, secret};
use serde_json::{Value, json};

/// Looks in a server's `args`, `env`, `url` and `headers`, as a file or a row has them.
pub fn keys_in(settings: &Value) -> Vec<String> {
    let table = |name| {
        let fields = settings.get(name).and_then(Value::as_object).into_iter().flatten();
        fields.map(|(name, value)| (name, value.as_str().unwrap_or_default()))
    };
    let args = settings["args"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let mut keys = secret::in_arguments(args);
    keys.extend(secret::in_setting("", settings["url"].as_str().unwrap_or_default()));
    keys.extend(table("env").flat_map(|(name, value)| secret::in_setting(name, value)));
    keys.extend(table("headers").flat_map(|(name, value)| secret::in_header(name, value)));
    keys
}

pub fn keys_of(transport: &McpTransport) -> Vec<String> {
    keys_in(&match transport {
        McpTransport::Stdio { args, env, .. } => json!({"args": args, "env": env}),
        McpTransport::Http { url, headers } => json!({"url": url, "headers": headers}),
    })
}
