//! The loop, the journal and the commands that read it.

mod bad_input;
mod completions;
mod config;
mod crash;
mod demo;
mod fork;
mod going_on;
mod named;
mod replay;
mod slips;
mod supervision;
mod turns;

use crate::support::{model::Kind, *};

/// Has the row `fault-injection` carry out these faults in every later run.
fn inject(world: &World, faults: &str) {
    world.patch(&format!(
        "- {{id: fault-injection, disabled: false, config: {{faults: [{faults}]}}}}\n\
         - {{id: llm-retry, config: {{initialDelayMs: 1}}}}"
    ));
}

/// A project with a failing test.
fn broken_project() -> World {
    let world = World::new();
    world.write("add.sh", "add() { echo $(($1 - $2)); }\n");
    world.write(
        "test.sh",
        ". ./add.sh\n[ $(add 2 2) = 4 ] && echo PASS || { echo FAIL; exit 1; }\n",
    );
    world
}

/// Fixes [`broken_project`]. It answers by how far the history has come, so it can take over at any point.
fn fixer() -> Model {
    Model::start(|request| match request.texts(Kind::Call).len() {
        0 => bash("sh test.sh").with_reasoning("First see it fail."),
        1 => Reply::calls([
            ("grep", json!({"pattern": "add"})),
            ("glob", json!({"pattern": "*.sh"})),
            ("read", json!({"file_path": "add.sh"})),
        ]),
        4 => Reply::call(
            "edit",
            json!({"file_path": "add.sh", "old_string": "$1 - $2", "new_string": "$1 + $2"}),
        )
        .with_text("It subtracts."),
        5 => bash("sh test.sh"),
        _ => Reply::say("Fixed."),
    })
}

/// [`broken_project`] after [`fixer`] has run in it.
fn fixed_project() -> (World, Model) {
    let (world, model) = (broken_project(), fixer());
    assert_eq!(world.run(&model, &["headless", "fix the failing test"]).ok(), "Fixed.\n");
    (world, model)
}
