//! Keys, secrets, approvals and questions.

mod allowances;
mod approvals;
mod keys;
mod questions;
mod secrets;
pub mod terminal;

use crate::support::*;

const TASK: [&str; 2] = ["headless", "Do the task"];
const RESUME: [&str; 3] = ["resume", "--profile", "headless"];
const FULL: &str = "danger-full-access";

/// A command that asks for a wider permission.
fn asking(wanted: &str, command: &str) -> Reply {
    Reply::call(
        "bash",
        json!({"command": command, "description": "Run it", "sandbox_permissions": wanted, "justification": "it is needed"}),
    )
}

/// A new file that asks for a wider permission.
fn writing(wanted: &str, path: &str) -> Reply {
    Reply::call(
        "write",
        json!({"file_path": path, "content": "new\n", "sandbox_permissions": wanted, "justification": "it is needed"}),
    )
}

/// How the newest session's approvals were decided.
fn outcomes(world: &World) -> Vec<String> {
    let events = world.events();
    let decided = of_type(&events, "approval/decided");
    decided.iter().map(|event| event["data"]["outcome"].as_str().unwrap().into()).collect()
}

fn last_results(model: &Model) -> Vec<String> {
    model.requests().last().unwrap().results()
}
