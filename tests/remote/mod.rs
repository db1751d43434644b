//! A workspace on another machine, reached through a real sshd.

mod conformance;
mod front_ends;
mod hosted;
mod keys;
mod link;
mod machine;
mod plugins;
mod sessions;
mod toolchain;
mod tools;

use self::machine::Machine;
use crate::support::*;

const REMOTE: [&str; 2] = ["--remote", "box"];

/// Makes the machine the default, for a client that gives no flag.
const PATCH: &str = "- {id: fs, disabled: true}\n- {id: subprocess, disabled: true}\n\
                     - {id: remote, disabled: false, config: {command: box}}";

/// A user whose `ssh box` leads to the machine.
fn world_and_machine() -> (World, Machine) {
    let mut world = World::new();
    let machine = Machine::beside(&world);
    world.set_env("PATH", &format!("{}:/usr/bin:/bin", machine.client_programs().display()));
    (world, machine)
}

/// Runs one task in the machine's workspace, and returns the tools' results.
#[track_caller]
fn play(world: &World, replies: impl IntoIterator<Item = Reply>) -> Vec<String> {
    let model = Model::playing(replies);
    start(world, &model, &[]).wait().ok();
    model.requests().last().unwrap().results()
}

fn start(world: &World, model: &Model, flags: &[&str]) -> Running {
    let cwd = ["headless", "--cwd", world.workspace.to_str().unwrap()];
    world.start(model, &[&cwd[..], &REMOTE, flags, &["Do the task"]].concat())
}

/// The newest session on the machine.
fn session(world: &World) -> String {
    let listed = world.dsh(&["sessions", "--json", REMOTE[0], REMOTE[1]]).ok();
    listed.parse::<Value>().unwrap()[0]["id"].as_str().unwrap().into()
}

fn write(path: &str, content: &str) -> Reply {
    Reply::call("write", json!({"file_path": path, "content": content}))
}
