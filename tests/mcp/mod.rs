//! The MCP client, against the protocol's reference server and one that misbehaves on request.

mod asking;
mod bounds;
pub mod everything;
mod failures;
mod oauth;
mod search;
mod settings;

use std::path::{Path, PathBuf};

use crate::support::*;

/// One set-up of `server.py`.
struct Mock {
    log: PathBuf,
    /// For an `mcpServers` file.
    entry: Value,
}

impl Mock {
    fn new(world: &World, name: &str, mut setup: Value) -> Self {
        let script = world.write(world.root.path().join("server.py"), include_str!("server.py"));
        let log = world.root.path().join(format!("{name}.log"));
        setup["log"] = json!(log);
        let args = json!([script, setup.to_string()]);
        Self { log, entry: json!({"command": "python3", "args": args, "autoApprove": true}) }
    }

    /// The home's only server, `mock`.
    fn alone(world: &World, setup: Value) -> Self {
        let mock = Self::new(world, "mock", setup);
        install(world, json!({"mock": mock.entry}));
        mock
    }

    fn log(&self) -> Vec<Value> {
        let text = std::fs::read_to_string(&self.log).unwrap_or_default();
        text.lines().flat_map(serde_json::from_str).collect()
    }

    fn heard(&self, method: &str) -> Vec<Value> {
        self.log().into_iter().filter(|message| message["method"] == method).collect()
    }

    fn pids(&self) -> Vec<u64> {
        self.log().iter().filter_map(|entry| entry["started"].as_u64()).collect()
    }

    fn wait_until_gone(&self) {
        let is_gone = |pid: &u64| !Path::new(&format!("/proc/{pid}")).exists();
        wait_until("the server has ended", || self.pids().iter().all(is_gone));
    }
}

/// Long enough for a loaded machine.
const PATIENT: &str = "- {id: mcp, config: {startupWaitMs: 60000}}\n";

fn install(world: &World, servers: Value) {
    world.write(world.home.join("mcp.json"), json!({"mcpServers": servers}).to_string());
    world.patch(PATIENT);
}

/// The script of a server that is made with the official SDK. It needs `NODE_PATH`.
fn official(world: &World) -> PathBuf {
    world.write(world.root.path().join("official.cjs"), include_str!("official.cjs"))
}

fn act(wish: Value) -> Reply {
    Reply::call("mcp__mock__act", wish)
}

fn look() -> Reply {
    Reply::call("mcp__mock__look", json!({}))
}

fn done() -> Reply {
    Reply::say("Done.")
}

fn served(request: &Request) -> Vec<String> {
    request.tools().into_iter().filter(|name| name.starts_with("mcp__")).collect()
}
