//! The terminal interface, in a real terminal whose screen is emulated.

mod background;
mod browsing;
mod chat;
mod conversation;
mod editing;
mod images;
mod plugins;
mod prompts;
mod reviewing;
pub mod screen;
mod setup;
mod terminal;
mod together;

use screen::*;

use crate::support::*;

const ESC: &str = "\x1b[27u";
const UP: &str = "\x1b[A";
const DOWN: &str = "\x1b[B";
const READY: &str = "Ask anything";

/// A command that asks to leave the sandbox.
fn escalated(command: &str) -> Reply {
    let why = "It needs the network";
    Reply::call(
        "bash",
        json!({"command": command, "sandbox_permissions": "network", "justification": why}),
    )
}

/// A command that prints a line, and ends once the file `go` exists.
fn held_command() -> Reply {
    bash("echo line $((6*7)); until [ -e go ]; do sleep 0.02; done")
}
