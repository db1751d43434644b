//! A link that cannot be made, drops, or falls silent.

use rustix::process::Signal;

use super::*;

const LONG: &str = "echo ran >> runs; echo partial; flock lock sleep 600";

fn last_results(model: &Model) -> Vec<String> {
    model.requests().pop().unwrap().results()
}

#[test]
fn a_drop_gives_an_unknown_outcome_ends_everything_and_reconnects() {
    let (world, machine) = world_and_machine();
    let model = Model::playing([
        Reply::call("bash", json!({"command": "flock job sleep 600", "run_in_background": true})),
        bash(LONG),
        bash("flock lock flock job cat runs"),
        Reply::call("job_list", json!({})),
    ]);
    let running = start(&world, &model, &[]);
    machine.wait_for_lock("lock", true);
    machine.cut();
    let ended = running.wait();
    assert_has(&ended.stderr, &["the link to the workspace's machine dropped"]);
    ended.ok();
    let results = last_results(&model);
    assert_has(&results[1], &["outcome is unknown"]);
    assert_eq!(results[2], "ran\n");
    assert_has(&results[3], &["lost"]);
    assert_eq!(machine.logins(), 2);
}

#[test]
fn both_ends_give_up_a_link_that_has_fallen_silent() {
    let (world, machine) = world_and_machine();
    world.patch("- {id: remote, config: {silenceMs: 4000}}");
    let model = Model::playing([bash(LONG), bash("flock lock cat runs")]);
    let running = start(&world, &model, &[]);
    machine.wait_for_lock("lock", true);
    machine.fall_silent();
    let ended = running.wait();
    assert_has(&ended.stderr, &["it was silent for 4s"]);
    ended.ok();
    let results = last_results(&model);
    assert_has(&results[0], &["outcome is unknown"]);
    assert_eq!(results[1], "ran\n");
}

#[test]
fn a_step_waits_for_the_machine_and_asks_the_model_nothing_meanwhile() {
    let (world, machine) = world_and_machine();
    let model = Model::playing([bash(LONG), bash("cat runs")]);
    let running = start(&world, &model, &[]);
    machine.wait_for_lock("lock", true);
    machine.refuse_logins(true);
    machine.cut();
    wait_until("it waits", || running.stderr().contains("waiting for the machine"));
    machine.wait_for_lock("lock", false);
    assert_eq!(model.requests().len(), 1);
    machine.refuse_logins(false);
    running.wait().ok();
    assert_eq!(last_results(&model)[1], "ran\n");
}

#[test]
fn a_machine_that_stays_away_stops_the_turn_and_a_resume_goes_on() {
    let (world, machine) = world_and_machine();
    world.patch("- {id: remote, config: {reconnectMs: 0}}");
    let model = Model::playing([bash(LONG), bash("cat runs")]);
    let running = start(&world, &model, &[]);
    machine.wait_for_lock("lock", true);
    machine.refuse_logins(true);
    machine.cut();
    running.wait().fails(1, &["cannot reach a worker", "ssh -T box dsh --worker"]);
    machine.refuse_logins(false);
    world.run(&model, &["resume", &session(&world)]).ok();
    assert_eq!(last_results(&model)[1], "ran\n");
}

#[test]
fn nothing_outlives_a_harness_that_is_interrupted_or_killed() {
    let (world, machine) = world_and_machine();
    for signal in [Signal::INT, Signal::KILL] {
        let model = Model::playing([bash(&format!("setsid flock child sleep 600 & {LONG}"))]);
        let running = start(&world, &model, &["--durable"]);
        ["lock", "child"].iter().for_each(|lock| machine.wait_for_lock(lock, true));
        running.signal(signal);
        assert_eq!(running.wait().code, 128 + signal.as_raw());
        ["lock", "child"].iter().for_each(|lock| machine.wait_for_lock(lock, false));
    }
    let model = Model::playing([bash("touch picked-up")]);
    world.run(&model, &["resume", "--all"]).ok();
    assert_has(&last_results(&model)[0], &["outcome of this call is unknown"]);
    assert_eq!([machine.read("runs"), machine.read("picked-up")], ["ran\nran\n", ""]);
}

#[test]
fn a_login_banner_is_passed_over() {
    let (world, machine) = world_and_machine();
    machine.write(
        machine.home.join(".profile"),
        "printf 'Welcome!\\ndsh worker 9\\nno newline'; echo hm >&2",
    );
    assert_eq!(play(&world, [bash("echo fine")]), ["fine\n"]);
    let doctor = || world.dsh(&["doctor", "--remote", "box"]);
    assert_has(&doctor().ok(), &[&format!("the worker starts in {}", machine.home.display())]);
    machine.replace_dsh("exit 9");
    let failed = doctor();
    assert!(failed.code == 1 && failed.stdout.contains("status: 9"), "{failed:?}");
}

#[test]
fn a_link_that_cannot_be_made_says_why_and_starts_no_session() {
    let (world, machine) = world_and_machine();
    let model = Model::playing([]);
    let run =
        |flags: &[&str]| world.run(&model, &[&["headless"], flags, &["Do the task"]].concat());
    run(&["--remote", "box", "--cwd", "nowhere"])
        .fails(1, &["cannot use nowhere as the workspace"]);
    run(&["--remote", "ssh box /no/dsh --worker"]).fails(1, &["status: 127", "/no/dsh", "PATH"]);
    run(&["--remote", "ssh -n box"]).fails(1, &["must pass stdin and stdout on"]);
    run(&["--remote", "no-such-carrier box"]).fails(1, &["no-such-carrier", "No such file"]);
    run(&["--remote", "ssh 'box"]).fails(2, &["quote that is not closed"]);
    run(&["--remote", " "]).fails(2, &["give an ssh host"]);
    machine.replace_dsh(r"printf '\0dsh worker 0.0.9/1\n'; cat");
    run(&REMOTE)
        .fails(1, &["version 0.0.9/1", env!("CARGO_PKG_VERSION"), "install the same version"]);
    machine.replace_dsh("yes");
    run(&REMOTE).fails(1, &["no greeting of a dsh worker"]);
    machine.replace_dsh("echo 'Your account has expired'; exit 1");
    run(&REMOTE).fails(1, &["Your account has expired"]);
    assert!(model.requests().is_empty());
    assert_eq!(world.dsh(&["sessions", "--all", "--json"]).ok().trim(), "[]");
}
