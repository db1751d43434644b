//! A session's owner: the same rules under every front end, and from any other process.

mod conformance;
mod front_ends;
mod live;
mod room;
mod settings;

use crate::support::*;

/// A command that says that it has started, and runs until the file `go` exists.
fn held_command() -> Reply {
    bash("echo so far; touch started; until [ -e go ]; do sleep 0.02; done")
}

/// A command that asks to write `made` in the user's home.
fn escalating() -> Reply {
    let arguments = json!({"command": "touch ~/made", "description": "Touch it",
                           "sandbox_permissions": "danger-full-access", "justification": "it is needed"});
    Reply::call("bash", arguments)
}

#[track_caller]
fn until_status(world: &World, status: &str) {
    let has_it = || world.sessions().first().is_some_and(|it| it["status"] == status);
    wait_until(&format!("the session is {status}"), has_it);
}

fn restart_row(world: &World, row: &str) {
    let fault = json!({"at": "agent/pre-step", "passes": [2], "action": {"restart": row}});
    let row = json!({"id": "fault-injection", "disabled": false, "config": {"faults": [fault]}});
    world.patch(&json!([row]).to_string());
}
