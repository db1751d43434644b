//! `dsh replay`.

use super::*;

#[test]
fn each_request_sent_equals_the_one_rebuilt_from_the_journal() {
    let (world, model) = fixed_project();
    world.run(&model, &["resume", "and once more"]).ok();
    let (events, requests) = (world.events(), model.requests());
    for kind in ["step/start", "llm/request", "step/end"] {
        let rebuild = |event: &&Value| {
            world.dsh(&["replay", "--request", &event["seq"].to_string()]).ok().into_bytes()
        };
        let rebuilt: Vec<_> = of_type(&events, kind).iter().map(rebuild).collect();
        assert!(rebuilt.iter().eq(requests.iter().map(|request| &request.body)), "by {kind}");
    }
    assert!(
        world.dsh(&["replay", "--verify"]).ok().contains(&format!("{} requests", requests.len()))
    );
}

#[test]
fn the_default_view_shows_turns_steps_reasoning_calls_diffs_timing_and_tokens() {
    let replay = fixed_project().0.dsh(&["replay"]).ok();
    let expected = [
        "turn 1",
        "step 1",
        "user fix the failing test",
        "thinking First see it fail.",
        "first chunk",
        "tokens in",
        "bash sh test.sh",
        "exit 1",
        "FAIL",
        "edit add.sh",
        "+add() { echo $(($1 + $2)); }",
        "model Fixed.",
        "turn 1 completed",
    ];
    expected.iter().fold(replay.as_str(), |rest, words| {
        rest.split_once(words)
            .unwrap_or_else(|| panic!("{words:?} is not in its place in:\n{replay}"))
            .1
    });
}

#[test]
fn from_and_to_are_inclusive() {
    let (world, _) = fixed_project();
    let lines = world.dsh(&["replay", "--json", "--from", "5", "--to", "7"]).ok();
    assert_eq!(
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect::<Vec<Value>>(),
        world.events()[5..=7]
    );
    assert_eq!(world.dsh(&["replay", "--from", "turn:1"]).ok().lines().count(), 1);
}

#[test]
fn follow_shows_a_session_that_another_process_runs_until_it_ends() {
    let (world, model) = (
        World::new(),
        Model::playing([bash("touch started; until [ -e go ]; do sleep 0.01; done")]),
    );
    let run = world.start(&model, &["headless", "wait"]);
    world.wait_for_file("started");
    let follower = Running::start(&mut world.command(&["replay", "--follow", "--json"]));
    wait_until("the follower shows the call", || follower.stdout().contains("tool/call"));
    world.write("go", "");
    run.wait().ok();
    assert_eq!(follower.wait().ok(), world.dsh(&["replay", "--json"]).ok());
}

#[test]
fn escape_sequences_from_a_model_stay_text() {
    let world = World::new();
    world
        .run(&Model::playing([Reply::say("\x1b]0;title\x07\x1b[2J")]), &["headless", "\x1b[31mred"])
        .ok();
    let shown = world.dsh(&["replay", "--full"]).ok() + &world.dsh(&["sessions"]).ok();
    assert!(shown.contains("␛[2J") && !shown.contains(['\x1b', '\x07']), "{shown}");
}

#[test]
fn a_long_session_resumes_the_same_with_its_checkpoint_and_without() {
    let world = World::new();
    world.write("big", "some words of text to fill a line\n".repeat(1000));
    world.play(
        &[],
        (1..10).map(|offset| Reply::call("read", json!({"file_path": "big", "offset": offset}))),
    );
    let checkpoint = world.home.join("journals").join(world.session()).join("checkpoint");
    assert!(checkpoint.exists());
    world.dsh(&["replay", "--verify"]).ok();

    let model = Model::playing([]);
    world.run(&model, &["resume", "with it"]).ok();
    std::fs::write(&checkpoint, "damaged").unwrap();
    world.run(&model, &["resume", "without it"]).ok();
    let requests = model.requests();
    assert!(requests[0].results().len() == 9 && requests[1].items.starts_with(&requests[0].items));
}
