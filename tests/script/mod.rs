//! Scripts: the runtime and its limits, `run_code`, workflows, and their recovery.

mod code;
mod crash;
mod limits;
mod workflows;

use crate::support::*;

/// A world in which `run_code` is on, with more of a patch.
fn coding(more: &str) -> World {
    let world = World::new();
    world.patch(&format!("- {{id: tool-run-code, disabled: false}}\n{more}"));
    world
}

fn code(source: &str) -> Reply {
    Reply::call("run_code", json!({"code": source}))
}

/// What the model is given for each of these programs.
#[track_caller]
fn results(world: &World, sources: &[&str]) -> Vec<String> {
    world.play(&[], sources.iter().map(|source| code(source)))
}

/// The name in the `task:NAME` that an agent was given.
fn task(request: &Request) -> String {
    let text = request.user_text();
    text.rsplit_once("task:").unwrap().1.split_whitespace().next().unwrap().into()
}

const RUN: [&str; 3] = ["headless", "--workflow", "flow.js"];

fn with_workflow(source: &str) -> World {
    let world = World::new();
    world.write("flow.js", source);
    world
}

fn echoing() -> Model {
    Model::start(|request| match task(request).as_str() {
        "broken" => Reply::error(400, r#"{"error": {"message": "not today"}}"#),
        name => Reply::say(format!("did-{name}")),
    })
}
