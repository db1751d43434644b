//! Turns, steps and calls.

use rustix::process::Signal;

use super::*;

#[test]
fn a_task_fixes_a_real_project() {
    let (world, model) = fixed_project();
    assert_eq!(world.read("add.sh"), "add() { echo $(($1 + $2)); }\n");
    let results = model.requests().last().unwrap().results();
    assert!(results[0].contains("FAIL") && results[5].contains("PASS"), "{results:?}");
    let session = &world.sessions()[0];
    assert_eq!(
        (&session["title"], &session["status"]),
        (&json!("fix the failing test"), &json!("idle"))
    );
    assert_eq!(session["cwd"], json!(world.workspace));
}

#[test]
fn parallel_calls_overlap_and_their_results_keep_the_models_order() {
    let world = World::new();
    for n in 0..200 {
        world.write(format!("many/{n}.txt"), "filler\n".repeat(200));
    }
    world.write("many/last.txt", "needle\n");
    world.write("quick.txt", "hare\n");
    let calls = [
        ("grep", json!({"pattern": "needle"})),
        ("read", json!({"file_path": "quick.txt"})),
        ("nonesuch", json!({})),
    ];
    let results = world.play(&[], [Reply::calls(calls)]);
    assert!(
        results[0].contains("needle")
            && results[1].contains("hare")
            && results[2].contains("no tool"),
        "{results:?}"
    );
    let events = world.events();
    assert!(
        of_type(&events, "tool/call")[1]["seq"].as_u64()
            < of_type(&events, "tool/result")[0]["seq"].as_u64()
    );
}

#[test]
fn a_call_that_can_change_things_waits_for_those_before_it_and_holds_up_those_after() {
    let world = World::new();
    world.write("f", "before\n");
    let (read, change) = (
        ("read", json!({"file_path": "f"})),
        ("bash", json!({"command": "echo after > f", "description": "Change it"})),
    );
    let results = world.play(&[], [Reply::calls([read.clone(), change, read])]);
    assert!(results[0].contains("before") && results[2].contains("after"), "{results:?}");
}

#[test]
fn unknown_tools_and_bad_arguments_go_back_to_the_model() {
    let replies = [
        Reply::call("teleport", json!({})),
        Reply::call_with_text("read", "{\"file_path\": "),
        Reply::call_with_text("read", "[1]"),
        Reply::call("read", json!({"file_path": 7})),
        Reply::call("read", json!({})),
    ];
    let results = World::new().play(&[], replies);
    for (result, cause) in results.iter().zip([
        "no tool \"teleport\"",
        "not valid JSON",
        "JSON object",
        "file_path must be a string, not 7",
        "file_path is missing",
    ]) {
        assert!(result.starts_with("Error: ") && result.contains(cause), "{result}");
    }
    assert_eq!(results.len(), 5);
}

#[test]
fn a_later_turn_extends_the_history_and_a_bare_resume_only_repeats_the_answer() {
    let (world, model) = (World::new(), Model::playing([Reply::say("one"), Reply::say("two")]));
    world.run(&model, &["headless", "first"]).ok();
    assert_eq!(world.run(&model, &["resume", &world.session()[..4], "second"]).ok(), "two\n");
    assert_eq!(world.run(&model, &["resume"]).ok(), "two\n");
    let requests = model.requests();
    assert_eq!(requests.len(), 2);
    assert!(requests[1].items.starts_with(&requests[0].items) && requests[1].user_said("second"));
    assert_eq!(of_type(&world.events(), "turn/end").len(), 2);
}

#[test]
fn the_task_can_come_from_stdin() {
    let (world, model) = (World::new(), Model::playing([]));
    let task =
        std::fs::File::open(world.write("task.txt", "\u{feff}résumé the notes\r\n")).unwrap();
    Running::start(
        world.command(&["headless", "-"]).env("DEEPSEEK_BASE_URL", model.url()).stdin(task),
    )
    .wait()
    .ok();
    assert!(model.requests()[0].user_said("résumé the notes"));
}

#[test]
fn ctrl_c_in_a_command_answers_every_call_and_resume_goes_on() {
    let world = World::new();
    let calls = ["touch started; sleep 600", "touch second"]
        .map(|command| ("bash", json!({"command": command, "description": "Run"})));
    let model = Model::playing([Reply::calls(calls)]);
    let run = world.start(&model, &["headless", "go"]);
    world.wait_for_file("started");
    run.signal(Signal::INT);
    run.wait().fails(130, &["dsh resume"]);
    assert_eq!(of_type(&world.events(), "turn/end")[0]["data"]["reason"]["kind"], "aborted");

    assert_eq!(world.run(&model, &["resume"]).ok(), "done\n");
    let results = model.requests()[1].results();
    assert!(
        results[0].contains("while this call ran")
            && results[1].contains("before this call started"),
        "{results:?}"
    );
    assert!(!world.exists("second"));
}

#[test]
fn ctrl_c_gets_through_a_stream_that_hangs() {
    let (world, model) = (World::new(), Model::playing([Reply::say("half a thought").then_hang()]));
    let run = world.start(&model, &["headless", "go"]);
    model.wait_for_requests(1);
    run.signal(Signal::INT);
    run.wait().fails(130, &[]);
}

#[test]
fn json_output_is_one_object_a_line() {
    let world = broken_project();
    let out = world.run(&fixer(), &["headless", "--json", "fix it"]).ok();
    let lines: Vec<Value> = out.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(lines[0]["sessionId"], json!(world.session()));
    assert_eq!((of_type(&lines, "tool_call").len(), of_type(&lines, "tool_result").len()), (6, 6));
    let mut last = lines.last().unwrap().clone();
    assert!(last.as_object_mut().unwrap().remove("totals").is_some());
    assert_eq!(
        last,
        json!({"type": "final", "text": "Fixed.", "end": "completed", "score": null, "tags": {}})
    );
}

#[test]
fn sixteen_runs_share_one_fresh_home() {
    let (world, model) = (World::new(), Model::playing([]));
    std::fs::remove_dir(&world.home).unwrap();
    let runs: Vec<_> =
        (0..16).map(|n| world.start(&model, &["headless", &format!("task {n}")])).collect();
    runs.into_iter().for_each(|run| assert_eq!(run.wait().ok(), "done\n"));
    assert_eq!(world.sessions().len(), 16);
}
