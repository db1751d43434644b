//! What the tests stand on.

pub mod model;
pub mod peers;
mod process;
pub mod pty;
mod world;

pub use model::{Model, Reply, Request};
pub use process::{Ended, Running, wait_until};
pub use serde_json::{Value, json};
pub use world::{API_KEY, World, of_type};

/// A call to the `bash` tool.
pub fn bash(command: &str) -> Reply {
    Reply::call("bash", json!({"command": command, "description": "Run a command"}))
}

/// A call to the `read` tool.
pub fn read(path: &str) -> Reply {
    Reply::call("read", json!({"file_path": path}))
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in: {text:.2000}");
    }
}
