//! Finds the keys among a server's settings. Each is replaced wherever it appears, so a wrong
//! guess would wreck ordinary text.

use dsh_actors::seams::McpTransport;
use reqwest::Url;
use serde_json::{Value, json};

const ENDINGS: &[&str] = &[
    "key",
    "token",
    "secret",
    "password",
    "passwd",
    "auth",
    "authorization",
    "cookie",
    "credential",
    "credentials",
];

/// Of a variable, a header, a flag or a query's field.
pub fn names_a_key(name: &str) -> bool {
    let name = name.to_lowercase();
    let last = name.rsplit(['_', '-']).next().unwrap_or_default();
    ["pat", "pass", "sig"].contains(&last) || ENDINGS.iter().any(|ending| last.ends_with(ending))
}

/// A long run of letters and digits that no person chose.
fn is_random(text: &str) -> bool {
    text.split(|c: char| !c.is_ascii_alphanumeric()).any(|run| {
        run.len() >= 20
            && run.contains(|c: char| c.is_ascii_digit())
            && run.contains(|c: char| c.is_ascii_alphabetic())
    })
}

/// In a server's `args`, `env`, `url` and `headers`, as a file or a row has them.
pub fn keys_in(settings: &Value) -> Vec<String> {
    let mut keys = Vec::new();
    let fields = ["env", "headers"].into_iter().filter_map(|table| settings[table].as_object());
    for (name, value) in fields.flatten() {
        find(name, value.as_str().unwrap_or_default(), &mut keys);
    }
    find("", settings["url"].as_str().unwrap_or_default(), &mut keys);
    let mut flag = "";
    for arg in settings["args"].as_array().into_iter().flatten().filter_map(Value::as_str) {
        let is_name = |name: &str| name.chars().all(crate::naming::is_legal);
        match arg.split_once(['=', ':']).filter(|it| is_name(it.0) && !it.1.starts_with("//")) {
            Some((name, value)) => find(name, value, &mut keys),
            None if arg.starts_with('-') => {}
            None => find(flag, arg, &mut keys),
        }
        flag = if arg.starts_with('-') && !arg.contains('=') { arg } else { "" };
    }
    keys.retain(|key| !key.is_empty() && !key.contains("${"));
    keys
}

fn find(name: &str, value: &str, keys: &mut Vec<String>) {
    let value = value.trim();
    if let Some(url) = Url::parse(value).ok().filter(Url::has_host) {
        keys.extend(url.password().map(String::from));
        let path = url.path().split('/').chain([url.username()]);
        keys.extend(path.filter(|part| is_random(part)).map(String::from));
        let query = url.query().unwrap_or_default().split('&');
        query.filter_map(|it| it.split_once('=')).for_each(|(name, value)| find(name, value, keys));
    } else if !["/", "~/", "./", "../"].iter().any(|start| value.starts_with(start))
        && (names_a_key(name) || is_random(value))
    {
        // A server repeats a token without the `Bearer` before it.
        keys.extend(value.split(' ').next_back().map(String::from));
        keys.extend(value.split([' ', ';', '"']).filter(|it| is_random(it)).map(String::from));
    }
}

pub fn keys_of(transport: &McpTransport) -> Vec<String> {
    keys_in(&match transport {
        McpTransport::Stdio { args, env, .. } => json!({"args": args, "env": env}),
        McpTransport::Http { url, headers } => json!({"url": url, "headers": headers}),
    })
}
