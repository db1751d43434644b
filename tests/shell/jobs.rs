//! Background jobs: their output, their end, and what happens when the process ends first.

use super::*;

fn start(command: &str) -> Reply {
    Reply::call("bash", json!({"command": command, "run_in_background": true, "timeoutMs": 1}))
}

fn wait(id: &str) -> Reply {
    Reply::call("job_output", json!({"job_id": id, "wait": true}))
}

fn kill(id: &str) -> Reply {
    Reply::call("job_kill", json!({"job_id": id, "reason": "It is not needed"}))
}

fn list() -> Reply {
    Reply::call("job_list", json!({}))
}

#[test]
fn output_is_given_once_and_an_end_that_was_read_is_not_announced() {
    let world = World::new();
    let model = Model::playing([
        start(&format!("echo one; touch said; {}; echo two >&2; exit 4", awaiting("go"))),
        bash(&awaiting("said")),
        Reply::call("job_output", json!({"job_id": "bash-1", "wait": true, "timeout_ms": 20})),
        Reply::calls([
            ("bash", json!({"command": "touch go"})),
            ("job_output", json!({"job_id": "bash-1", "wait": true})),
        ]),
        wait("bash-1"),
        wait("bash-7"),
    ]);
    world.run(&model, &["headless", "Do the task"]).ok();
    let last = model.requests().pop().unwrap();
    let results = last.results();
    assert_has(&results[0], &["Started job bash-1"]);
    assert_eq!(results[2], "one\n[status: running]");
    assert_eq!(results[4], "[stderr]\ntwo\n[status: failed, exit code 4]");
    assert_eq!(results[5], "(no output)\n[status: failed, exit code 4]");
    assert_has(&results[6], &["no job bash-7", "job_list"]);
    assert!(!last.user_text().contains("bash-1"));
    assert_eq!(settlements(&world), ["failed"]);
}

#[test]
fn an_unread_end_is_announced_once_and_its_output_survives_the_process() {
    let world = World::new();
    let model = Model::start(|request| match request.results().len() {
        0 => start("echo result"),
        _ if request.user_said("has ended") => Reply::say("done"),
        _ => bash("sleep 0.01"),
    });
    world.run(&model, &["headless", "Do the task"]).ok();

    let model = Model::playing([wait("bash-1")]);
    world.run(&model, &["resume", &world.session(), "Go on"]).ok();
    let last = model.requests().pop().unwrap();
    let notice = "Job bash-1 (echo result) has ended: completed, exit code 0";
    assert_eq!(last.user_text().matches(notice).count(), 1);
    assert_eq!(last.results().last().unwrap(), "result\n[status: completed, exit code 0]");
}

#[test]
fn killing_a_job_ends_its_tree_and_makes_room_for_another() {
    let world = world_with("jobs", "{maxJobs: 1}");
    let replies = [
        start(&format!("setsid {} >&- 2>&- & wait", holder("a"))),
        bash(&awaiting("a.held")),
        start("touch second"),
        list(),
        kill("bash-1"),
        wait("bash-1"),
        probe("a"),
        kill("bash-1"),
        start("true"),
    ];
    let results = world.play(&[], replies);
    assert_has(&results[2], &["Error", "limit"]);
    assert!(!world.exists("second"));
    assert!(results[3].starts_with("bash-1 [running] setsid"), "{}", results[3]);
    assert_eq!(results[4], "bash-1: cancellation-requested");
    assert_has(&results[5], &["[status: killed"]);
    assert_eq!(results[6..8], ["free\n", "bash-1: already-finished"]);
    assert_has(&results[8], &["bash-2"]);
}

#[test]
fn a_headless_run_warns_once_of_a_running_job_and_then_ends_with_it() {
    let world = World::new();
    let model = Model::playing([
        start(&holder("a")),
        bash(&awaiting("a.held")),
        Reply::say("early"),
        Reply::say("final"),
    ]);
    let ended = world.run(&model, &["headless", "Do the task"]);
    assert_has(&ended.stderr, &["killed when this run ends: bash-1"]);
    assert_eq!(ended.ok(), "final\n");
    let requests = model.requests();
    assert_eq!(requests.len(), 4);
    assert!(requests[3].user_said("Still running: bash-1"));
    wait_until_free(&world, "a");
}

#[test]
fn a_job_that_died_with_the_process_is_reported_lost_once_and_not_rerun() {
    let world = World::new();
    let model = Model::playing([
        start(&format!("echo once >> count; {}", holder("a"))),
        Reply::call("job_output", json!({"job_id": "bash-1", "wait": true, "timeout_ms": 600000})),
    ]);
    let run = world.start(&model, &["headless", "Do the task"]);
    world.wait_for_file("a.held");
    wait_until("the wait is recorded", || of_type(&world.events(), "tool/call").len() == 2);
    run.kill();
    wait_until_free(&world, "a");
    let session = world.session();

    let model = Model::playing([start("true"), wait("bash-2"), list()]);
    world.run(&model, &["resume", &session]).ok();
    let results = model.requests().pop().unwrap().results();
    assert_has(&results[1], &["[status: lost]"]);
    assert_has(&results[4], &["bash-1 [lost]", "bash-2 [completed"]);
    assert_eq!(settlements(&world), ["lost", "completed"]);
    assert_eq!(world.read("count"), "once\n");

    // A fork has none of its parent's processes, and is told so without asking.
    let at = of_type(&world.events(), "step/end")[0]["seq"].to_string();
    let fork = world.dsh(&["fork", &session, "--at", &at]).ok();
    let model = Model::playing([list()]);
    world.run(&model, &["resume", fork.trim()]).ok();
    for request in model.requests() {
        assert_eq!(request.user_text().matches("is lost").count(), 1);
    }
}

#[test]
fn patching_the_row_does_not_lose_the_warning_of_a_headless_run() {
    let model = Model::playing([start("sleep 300")]);
    world_with("jobs", "{maxJobs: 2}").run(&model, &["headless", "Do the task"]).ok();
    assert!(model.requests().last().unwrap().user_said("Still running: bash-1"));
}

/// Leaves a job and a loose child running, and then has the user type a command.
fn typing_beside_processes(command: &str, then: Reply) -> (World, Vec<String>, String) {
    let fault = format!("{{at: agent/pre-step, passes: [4], action: {{type: {command}}}}}");
    let world = world_with("fault-injection", &format!("{{faults: [{fault}]}}"));
    let model = Model::playing([
        start(&holder("a")),
        bash(&format!("setsid {} >&- 2>&- &", holder("b"))),
        bash(&format!("{}; {}", awaiting("a.held"), awaiting("b.held"))),
        then,
    ]);
    let ended = world.run(&model, &["headless", "--allow-network", "Do the task"]);
    let last = model.requests().pop().unwrap();
    assert_eq!(ended.stderr.contains("was killed"), last.user_said("was killed"));
    (world, last.results(), ended.stderr)
}

#[test]
fn narrowing_the_permission_kills_what_runs_with_more() {
    for command in ["/plan", "/permission read-only", "/permission no-network"] {
        let both = bash("flock -w 20 3 3<a && flock -w 20 3 3<b && echo free");
        let (world, results, said) = typing_beside_processes(command, both);
        assert_eq!(results[3], "free\n", "{command}");
        assert_has(&said, &["killed: flock a", "killed: setsid flock b"]);
        assert_eq!(settlements(&world), ["killed", "killed"]);
    }
}

#[test]
fn widening_the_permission_kills_nothing() {
    let (_, results, said) = typing_beside_processes("/permission danger-full-access", probe("a"));
    assert_eq!(results[3], "held\n");
    assert!(!said.contains("was killed"), "{said}");
}

#[test]
fn job_output_waits_for_a_text_and_says_when_it_has_not_come() {
    let until = |text: &str, ms: u64| {
        Reply::call("job_output", json!({"job_id": "bash-1", "until": text, "timeout_ms": ms}))
    };
    let server =
        "echo starting; sleep 0.3; printf 'listen'; sleep 0.2; echo 'ing on 80'; sleep 600";
    let start = Reply::call("bash", json!({"command": server, "run_in_background": true}));
    let kill = Reply::call("job_kill", json!({"job_id": "bash-1"}));
    let replies = [
        start,
        until("listening on 80", 600_000),
        until("ready", 100),
        kill,
        until("ready", 600_000),
    ];
    let results = World::new().play(&[], replies);
    assert_eq!(results[1], "starting\nlistening on 80\n[status: running]");
    assert_has(&results[2], &["it has not printed \"ready\"", "status: running"]);
    assert_has(&results[4], &["it has not printed \"ready\"", "status: killed"]);
}

#[test]
fn what_a_job_leaves_running_is_recorded_for_the_user_and_not_listed_to_the_model() {
    let world = World::new();
    let model = Model::playing([start("sleep 600 >/dev/null 2>&1 &"), wait("bash-1"), list()]);
    world.run(&model, &["headless", "Do the task"]).ok();
    let events = world.events();
    let registered = of_type(&events, "job/registered");
    let ids: Vec<_> = registered.iter().map(|it| it["data"]["id"].as_str().unwrap()).collect();
    assert_eq!(ids, ["bash-1", "child-1"]);
    let listed = model.requests().pop().unwrap().results().pop().unwrap();
    assert_has(&listed, &["bash-1 [completed, exit code 0]"]);
    assert!(!listed.contains("child-1"), "{listed}");
}
