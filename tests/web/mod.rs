//! `dsh web`: its API, its socket and its guards. The browser's own tests are in `plugins/web/app`.

mod chat;
mod faults;
mod guards;
mod sandboxes;
pub mod server;
mod sessions;
mod setup;
pub mod tab;
mod trajectory;

use self::{server::Server, tab::Tab};
use crate::support::*;

/// The items of one type.
fn bodies<'a>(items: &'a [Value], kind: &str) -> Vec<&'a Value> {
    items.iter().map(|item| &item["body"]).filter(|body| body["type"] == kind).collect()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is not a list"))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

/// A command that asks to run outside the sandbox.
fn asking(command: &str) -> Reply {
    let arguments = json!({
        "command": command, "description": "Run it",
        "sandbox_permissions": "danger-full-access", "justification": "it is needed",
    });
    Reply::call("bash", arguments)
}

#[test]
fn the_apps_types_are_those_of_the_server() {
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/../plugins/web/app/src/api/types.ts");
    assert!(
        World::new().dsh(&["web", "--api-types"]).ok() == std::fs::read_to_string(file).unwrap(),
        "they are stale; run: scripts/run web --api-types > plugins/web/app/src/api/types.ts"
    );
}
