//! `--durable`, and `dsh resume --all`.

use rustix::process::Signal;

use super::*;

const QUICK_RETRIES: &str =
    "- {id: llm-retry, config: {initialDelayMs: 1, maxDelayMs: 2, maxRetries: 1}}";

/// Starts a run, sends it the signal in the middle of its answer, and gives its id.
fn cut_off(world: &World, args: &[&str], signal: Signal) -> String {
    let model = Model::playing([Reply::say("…").then_hang()]);
    let run = world.start(&model, args);
    model.wait_for_requests(1);
    run.signal(signal);
    run.wait();
    world.session()
}

fn counter(steps: usize) -> Model {
    Model::start(move |request| match request.results().len() < steps {
        true => bash("echo 1 >> count"),
        false => Reply::say("done"),
    })
}

fn kill_at_call(world: &World, pass: u32) {
    let fault = json!({"at": "tools/pre-execute", "passes": [pass], "action": "kill"});
    let row = json!({"id": "fault-injection", "disabled": false, "config": {"faults": [fault]}});
    world.patch(&format!("- {row}"));
}

#[test]
fn only_durable_runs_that_were_cut_off_are_picked_up_from_any_folder() {
    let (world, durable) = (World::new(), ["headless", "--durable", "Work"]);
    let plain = cut_off(&world, &["headless", "Work"], Signal::KILL);
    let crashed = cut_off(&world, &durable, Signal::KILL);
    let shut_down = cut_off(&world, &durable, Signal::TERM);
    let cancelled = cut_off(&world, &durable, Signal::INT);
    let request = of_type(&world.events_of(&crashed), "llm/request")[0]["seq"].to_string();
    let fork = world.dsh(&["fork", &crashed, "--at", &request]).ok();
    world.run(&Model::playing([]), &durable).ok();
    let busy = Model::playing([Reply::say("…").then_hang()]);
    let _running = world.start(&busy, &durable);
    busy.wait_for_requests(1);

    let model = Model::playing([]);
    for looks in [&["sessions"][..], &["replay", &crashed], &["gc"]] {
        world.run(&model, looks).ok();
    }
    assert!(model.requests().is_empty());
    let mut elsewhere = world.command(&["resume", "--all"]);
    elsewhere.current_dir(&world.user).env("DEEPSEEK_BASE_URL", model.url());
    let printed = Running::start(&mut elsewhere).wait().ok();
    for id in [&crashed, &shut_down] {
        assert!(printed.contains(&format!("{id}: done")), "{printed}");
        assert_eq!(of_type(&world.events_of(id), "turn/start").len(), 1);
    }
    for id in [&plain, &cancelled, fork.trim()] {
        assert_eq!(listed(&world, id)["status"], "interrupted");
    }
    world.run(&model, &["resume", "--all"]).fails(0, &["no durable run"]);
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn pick_up_stops_after_three_crashes_at_one_step_and_a_resume_by_hand_still_tries() {
    let (world, model) = (World::new(), counter(1));
    kill_at_call(&world, 1);
    assert_eq!(world.run(&model, &["headless", "--durable", "Count"]).code, 137);
    for _ in 0..2 {
        let by_hand = format!("dsh resume {}", world.session());
        world.run(&model, &["resume", "--all"]).fails(1, &["crashed 3 times at step 1", &by_hand]);
        assert_eq!(of_type(&world.events(), "session/pick-up").len(), 2);
    }
    assert_eq!(world.run(&model, &["resume"]).code, 137);
    world.patch("");
    assert_eq!(world.run(&model, &["resume"]).ok(), "done\n");
    assert_eq!(world.read("count"), "1\n");
}

#[test]
fn crashes_at_different_steps_do_not_add_up() {
    let (world, model) = (World::new(), counter(5));
    kill_at_call(&world, 2);
    assert_eq!(world.run(&model, &["headless", "--durable", "Count"]).code, 137);
    assert!(world.run(&model, &["resume", "--all"]).ok().ends_with(": done\n"));
    assert_eq!(world.read("count"), "1\n".repeat(5));
    assert_eq!(of_type(&world.events(), "session/pick-up").len(), 4);
}

#[test]
fn shutdowns_are_passed_on_to_the_runs_and_are_not_crashes() {
    let world = World::new();
    cut_off(&world, &["headless", "--durable", "Work"], Signal::TERM);
    for _ in 0..4 {
        cut_off(&world, &["resume", "--all"], Signal::TERM);
    }
    assert!(world.run(&Model::playing([]), &["resume", "--all"]).ok().ends_with(": done\n"));
}

#[test]
fn a_run_whose_workspace_is_gone_is_named_and_not_picked_up() {
    let mut world = World::new();
    let id = cut_off(&world, &["headless", "--durable", "Work"], Signal::KILL);
    let gone = std::mem::replace(&mut world.workspace, world.user.clone());
    fs::remove_dir_all(&gone).unwrap();
    world.dsh(&["resume", "--all"]).fails(1, &[&id, gone.to_str().unwrap(), "--cwd"]);
    world.dsh(&["resume", "--all", "--json"]).fails(2, &["its own settings"]);
}

#[test]
fn a_durable_run_waits_out_outages_and_rate_limits_but_not_a_bad_key() {
    let world = World::new();
    world.patch(QUICK_RETRIES);
    let outage = || Model::playing((0..30).map(|n| Reply::error([503, 429, 500][n % 3], "later")));
    world.run(&outage(), &["headless", "Work"]).fails(1, &["gave up"]);
    assert_eq!(world.run(&outage(), &["headless", "--durable", "Work"]).ok(), "done\n");
    assert_eq!(of_type(&world.events(), "llm/retry").len(), 30);
    world.run(&outage(), &["resume", "Go on", "--durable=false"]).fails(1, &["gave up"]);

    let refusing = Model::start(|_| Reply::error(401, "who are you?"));
    assert_eq!(world.run(&refusing, &["headless", "--durable", "Work"]).code, 1);
    world.run(&refusing, &["resume", "--all"]).ok();
    assert_eq!(refusing.requests().len(), 1);
}
