//! Patches, settings, live reload, folder trust, and the catalogues.

mod catalogues;
mod original;
mod patches;
mod reload;
mod settings;
mod trust;

use crate::support::*;

/// The first request of a run with these flags.
fn first_request(world: &World, flags: &[&str]) -> Request {
    let model = Model::playing([]);
    world.run(&model, &[&["headless"], flags, &["Do the task"]].concat()).ok();
    model.requests().remove(0)
}

fn offers(request: &Request, tool: &str) -> bool {
    request.tools().iter().any(|name| name == tool)
}

/// The row, as `dsh config rows --json` gives it.
fn row(world: &World, id: &str) -> Value {
    let rows: Vec<Value> =
        serde_json::from_str(&world.dsh(&["config", "rows", "--json"]).ok()).unwrap();
    rows.into_iter().find(|row| row["id"] == id).unwrap_or_default()
}

/// The rows that a `--dump` flag prints.
fn dumped(world: &World, args: &[&str]) -> Vec<Value> {
    serde_saphyr::from_str(&world.dsh(args).ok()).unwrap()
}

fn write_file(path: &str) -> Reply {
    Reply::call("write", json!({"file_path": path, "content": "text"}))
}
