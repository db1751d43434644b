//! `--name` in the home: one command that starts a run, goes on with it, or prints its answer.

use super::*;

const RUN: [&str; 4] = ["headless", "--name", "sweep/add.1", "count"];

#[test]
fn the_same_command_starts_a_run_goes_on_with_it_and_then_only_prints_its_answer() {
    let world = World::new();
    let model = Model::playing([
        bash("echo 1 >> count; touch started; sleep 600"),
        bash("echo 2 >> count"),
    ]);
    let first = world.start(&model, &RUN);
    world.wait_for_file("started");
    first.kill();
    assert_eq!(world.run(&model, &RUN).ok(), "done\n");
    let (asked, events) = (model.requests().len(), world.events());
    assert_eq!(world.run(&model, &RUN).ok(), "done\n");
    assert_eq!(world.run(&model, &RUN[..3]).ok(), "done\n");
    assert_eq!((model.requests().len(), world.events_of("sweep/add.1")), (asked, events.clone()));
    assert_eq!((world.read("count").as_str(), of_type(&events, "turn/start").len()), ("1\n2\n", 1));

    world.run(&model, &["resume", "sweep/add.1", "and more"]).ok();
    assert!(model.requests().last().unwrap().user_said("and more"));
    world.dsh(&["fork", "sweep/add.1", "--at", "turn:1"]).ok();
    let names: Vec<_> = world.sessions().iter().map(|it| it["name"].clone()).collect();
    assert_eq!(names, [Value::Null, "sweep/add.1".into()]);
}

#[test]
fn a_second_command_waits_for_the_first_and_prints_the_same_answer() {
    let world = World::new();
    let model = Model::playing([bash("echo 1 >> count; until [ -e go ]; do sleep 0.05; done")]);
    let runs = [world.start(&model, &RUN), world.start(&model, &RUN)];
    wait_until("one of them waits", || {
        runs.iter().any(|it| it.stderr().contains("waiting: session"))
    });
    world.write("go", "");
    assert_eq!(runs.map(|it| it.wait().ok()), ["done\n"; 2]);
    assert_eq!((world.read("count").as_str(), model.requests().len()), ("1\n", 2));
}

#[test]
fn a_run_that_failed_goes_on_and_a_workflow_runs_once() {
    let (world, model) = (World::new(), Model::playing([Reply::error(401, "bad key")]));
    world.run(&model, &RUN).fails(1, &["Nothing is lost"]);
    assert_eq!(world.run(&model, &RUN).ok(), "done\n");
    assert_eq!(model.requests()[1].user_text().matches("count").count(), 1);

    world.write("flow.js", "return await agent('go')");
    let flow = ["headless", "--name", "flow", "--workflow", "flow.js"];
    assert_eq!([(); 2].map(|()| world.run(&model, &flow).ok()), ["done\n"; 2]);
    assert_eq!(model.requests().len(), 3);
}

#[test]
fn tries_that_have_all_failed_are_a_named_runs_result() {
    let (world, model) = (World::new(), Model::playing([]));
    let run = [&RUN[..], &["--attempts", "1", "--check", "false"]].concat();
    for _ in 0..2 {
        world.run(&model, &run).fails(1, &["did not pass"]);
    }
    assert_eq!(model.requests().len(), 1);
}

#[test]
fn a_name_never_gives_the_answer_to_other_work() {
    let (world, model) = (World::new(), Model::playing([]));
    world.run(&model, &RUN[..3]).fails(2, &["no run named", "give a task"]);
    world.run(&model, &RUN).ok();
    world
        .run(&model, &["headless", "--name", RUN[2], "other"])
        .fails(2, &["another task", "dsh rm"]);
    world.run(&model, &["headless", "unnamed"]).ok();
    world
        .run(&model, &["headless", "--name", &world.session(), "unnamed"])
        .fails(2, &["not started under that name"]);
    for name in ["", "a\nb", &"n".repeat(201)] {
        world.dsh(&["headless", "--name", name, "task"]).fails(2, &["1 to 200 characters"]);
    }
    assert_eq!(model.requests().len(), 2);
}
