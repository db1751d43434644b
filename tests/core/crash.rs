//! The table "After a crash".

use super::*;

fn command(command: &str) -> (&'static str, Value) {
    ("bash", json!({"command": command, "description": "Run"}))
}

#[test]
fn resume_continues_the_same_turn_and_never_reruns_a_started_command() {
    let world = World::new();
    let calls = [
        command("echo 1 >> count; echo first"),
        command("echo 2 >> count; touch started; sleep 600"),
        command("echo 3 >> count"),
    ];
    let model = Model::playing([Reply::calls(calls)]);
    let run = world.start(&model, &["headless", "count"]);
    world.wait_for_file("started");
    assert_eq!(world.sessions()[0]["status"], "running");
    run.kill();
    assert_eq!(world.sessions()[0]["status"], "interrupted");
    assert_eq!(model.requests().len(), 1);

    assert_eq!(world.run(&model, &["resume"]).ok(), "done\n");
    assert_eq!(world.read("count"), "1\n2\n3\n");
    let results = model.requests()[1].results();
    assert!(
        results[0].contains("first") && results[1].contains("outcome of this call is unknown"),
        "{results:?}"
    );
    let events = world.events();
    assert_eq!(of_type(&events, "turn/start").len(), 1);
    assert_eq!(of_type(&events, "turn/end")[0]["data"]["reason"]["kind"], "completed");
}

#[test]
fn an_unfinished_answer_is_asked_for_again_and_stays_in_the_journal_only() {
    let (world, model) = (World::new(), Model::playing([Reply::say("half a thought").then_hang()]));
    let run = world.start(&model, &["headless", "think"]);
    model.wait_for_requests(1);
    wait_until("chunks are journaled", || !of_type(&world.events(), "assistant/chunk").is_empty());
    run.kill();

    assert_eq!(world.run(&model, &["resume"]).ok(), "done\n");
    assert_eq!(model.requests()[0].body, model.requests()[1].body);
    let replay = world.dsh(&["replay"]).ok();
    assert!(replay.contains("unfinished answer") && replay.contains("half"), "{replay}");
}

#[test]
fn a_started_read_is_run_again() {
    let (world, model) = (World::new(), Model::playing([read("notes")]));
    world.write("notes", "old\n");
    world.run(&model, &["headless", "read it"]).ok();
    let started = of_type(&world.events(), "tool/call")[0]["seq"].to_string();
    world.dsh(&["fork", "--at", &started]).ok();
    world.write("notes", "new\n");
    world.run(&model, &["resume"]).ok();
    assert!(model.requests().last().unwrap().results()[0].contains("new"));
}

#[test]
fn an_edit_that_was_made_but_not_reported_is_made_once() {
    let world = World::new();
    world.write("f", "x\n");
    let model = Model::playing([
        read("f"),
        Reply::call("edit", json!({"file_path": "f", "old_string": "x", "new_string": "xx"})),
    ]);
    inject(&world, "{at: tools/post-execute, passes: [2], action: kill}");
    assert_eq!(world.run(&model, &["headless", "double it"]).code, 137);
    assert_eq!(world.read("f"), "xx\n");

    world.patch("");
    world.run(&model, &["resume"]).ok();
    assert_eq!(world.read("f"), "xx\n");
    assert!(!model.requests()[2].results()[1].starts_with("Error"));
}

#[test]
fn a_message_given_on_resume_joins_the_open_turn() {
    let (world, model) = (World::new(), Model::playing([bash("touch started; sleep 600")]));
    let run = world.start(&model, &["headless", "wait"]);
    world.wait_for_file("started");
    run.kill();
    world.run(&model, &["resume", "do not wait any longer"]).ok();
    let requests = model.requests();
    assert!(requests.len() == 2 && requests[1].user_said("do not wait any longer"));
    assert_eq!(of_type(&world.events(), "turn/start").len(), 1);
}

#[test]
fn a_second_writer_is_told_who_holds_the_session_and_takes_over_once_it_dies() {
    let (world, model) = (World::new(), Model::playing([Reply::say("…").then_hang()]));
    let run = world.start(&model, &["headless", "wait"]);
    model.wait_for_requests(1);
    world
        .run(&model, &["resume"])
        .fails(1, &[&format!("open in process {}", run.pid()), "--follow"]);
    run.kill();
    assert_eq!(world.run(&model, &["resume"]).ok(), "done\n");
}

#[test]
fn a_moved_workspace_is_named_and_cwd_follows_it() {
    let (mut world, model) = (World::new(), Model::playing([Reply::say("one"), bash("pwd")]));
    world.run(&model, &["headless", "hello"]).ok();
    let (session, old) = (world.session(), world.workspace.clone());
    world.workspace = old.with_file_name("moved");
    std::fs::rename(&old, &world.workspace).unwrap();

    world.run(&model, &["resume", &session, "where"]).fails(1, &[old.to_str().unwrap(), "--cwd"]);
    world.run(&model, &["resume", &session, "where", "--cwd", "."]).ok();
    assert!(model.requests()[2].results()[0].contains("moved"));
    assert_eq!(world.session(), session);
}
