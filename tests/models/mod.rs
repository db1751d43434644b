//! Models: every provider row, the habits of real servers, the cache and the costs.

mod cache;
mod conformance;
mod connections;
mod costs;
mod descriptions;
mod failures;
mod listing;
mod local;
mod refusals;
mod settings;

use crate::support::{model::Dialect, *};

/// A 1×1 GIF.
pub const PICTURE: &[u8] =
    b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";

/// A user whose retries hardly wait, with `more` in the home's patch.
fn impatient(more: &str) -> World {
    let world = World::new();
    world.patch(&format!("- {{id: llm-retry, config: {{initialDelayMs: 1}}}}\n{more}"));
    world
}

/// A patch that sets up these providers, given as the inside of a YAML map.
fn providers(inside: &str) -> String {
    format!("- {{id: llm-pi-ai, config: {{providers: {{{inside}}}}}}}\n")
}

/// Points a provider at `model`, with a made-up key.
fn point(world: &mut World, provider: &str, model: &Model) {
    let name = provider.trim_end_matches("-official").to_uppercase();
    world.set_env(&format!("{name}_BASE_URL"), &model.url());
    let key =
        if name == "BEDROCK" { "AWS_BEARER_TOKEN_BEDROCK" } else { &format!("{name}_API_KEY") };
    world.set_env(key, API_KEY);
}

fn look_at_picture(world: &World) -> Reply {
    world.write("dot.gif", PICTURE);
    Reply::call("read_image", json!({"file_path": "dot.gif"}))
}

/// The code and the delay of each journaled retry.
fn retries(world: &World) -> Vec<(String, u64)> {
    let retry = |event: &Value| {
        let data = &event["data"];
        (data["failure"]["code"].as_str().unwrap().into(), data["delayMs"].as_u64().unwrap())
    };
    of_type(&world.events(), "llm/retry").into_iter().map(retry).collect()
}

/// Checks that each body starts with all bytes of the one before, up to the end of its history.
#[track_caller]
fn assert_each_extends_the_last(requests: &[Request]) {
    let text = |request: &Request| {
        let body = String::from_utf8(request.body.clone()).unwrap();
        let history = &body[..body.rfind(r#"],"max_"#).or(body.rfind(']')).unwrap()];
        let marked = history.strip_suffix(r#","cache_control":{"type":"ephemeral"}}]}"#);
        marked.unwrap_or(history).trim_end_matches([']', '}']).to_owned()
    };
    assert!(requests.len() > 1);
    for (n, pair) in requests.windows(2).enumerate() {
        let (before, after) = (text(&pair[0]), text(&pair[1]));
        assert!(after.starts_with(&before), "request {n}:\n{before}\nthe next:\n{after}");
    }
}
