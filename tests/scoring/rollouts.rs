//! `dsh bisect --rollouts`.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use dsh_debugger::bisect::fall::{Finding, judge};
use dsh_events::{CurvePoint, Seq};

use super::*;

/// The first time, it takes a wrong idea in step 4, which changes no file and shows only in step 7.
fn doomed(world: &World) -> Model {
    let has_erred = AtomicBool::new(false);
    let model = Model::start(move |request| match step_of(request) {
        3 if !has_erred.swap(true, Relaxed) => bash("echo a wrong idea"),
        6 if request.results()[3].contains("wrong") => bash("echo wrong > answer"),
        6 => bash("echo right > answer"),
        7 => Reply::say("done"),
        step => bash(&format!("echo {step} >> steps")),
    });
    world.run(&model, &["headless", "Go"]).ok();
    model
}

#[test]
fn it_finds_the_step_that_doomed_the_run_and_leaves_only_the_curve() {
    let world = World::new();
    let (model, id) = (doomed(&world), world.session());
    let ended = world.run(&model, &["bisect", "--rollouts", "3", "--json", "--", CHECK]);
    assert!(ended.stderr.starts_with("dsh: this is likely to take 13 rollouts"), "{ended:?}");
    let found: Value = ended.ok().parse().unwrap();
    let events = world.events_of(&id);
    assert_eq!(
        [&found["step"], &found["seq"]],
        [&json!(4), &of_type(&events, "assistant/message")[3]["seq"]]
    );
    assert!(found["confidence"].as_f64() > Some(0.9), "{found}");
    let curve = found["curve"].as_array().unwrap().iter();
    let curve = Value::from_iter(curve.map(|it| json!([it["step"], it["passed"], it["runs"]])));
    assert_eq!(curve, json!([[0, 3, 3], [2, 3, 3], [3, 3, 3], [4, 0, 3], [8, 0, 1]]));
    assert_eq!([world.read("answer"), world.read("steps")], ["wrong\n", "0\n1\n2\n4\n5\n"]);
    let all = json_of(&world, &["sessions", "--all", "--json"]);
    assert_eq!(
        (all.as_array().unwrap().len(), &all[0]["steps"], copies(&world)),
        (1, &json!(8), 0)
    );
    assert_has(&world.dsh(&["replay"]).ok(), &["after step 4", "0 of 3 pass", "the fall"]);

    let shown = world
        .run(
            &model,
            &["bisect", "--rollouts", "1", "--keep", "--", "grep", "-qx", "right", "answer"],
        )
        .ok();
    assert_has(
        &shown,
        &["falls at step 4 of 8", "echo a wrong idea", &format!("--at {}", found["forkAt"])],
    );
    assert_eq!((world.sessions().len(), world.session()), (6, id));
}

#[test]
fn it_keeps_to_its_budget_and_says_when_there_is_nothing_to_find() {
    let world = World::new();
    let model = doomed(&world);
    let bisect = |flags: &[&str], command| {
        world.run(&model, &[&["bisect", "--rollouts", "2"], flags, &["--", command]].concat())
    };
    bisect(&["--dry-run"], CHECK).fails(0, &["tokens and $"]);
    bisect(&[], "true").fails(1, &["no step doomed it"]);
    assert_eq!(model.requests().len(), 8);
    let ended = bisect(&["--max-steps", "20"], CHECK);
    ended.fails(1, &["the budget is spent: 20 steps", "search has stopped"]);
    assert_has(&ended.stdout, &["from the start", "2 of 2 pass"]);
    assert_eq!((model.requests().len(), world.sessions().len(), copies(&world)), (28, 1, 0));
    bisect(&[], "false").fails(1, &["no step is to blame"]);
    world.dsh(&["bisect", "--rollouts", "2", "--", CHECK]).fails(1, &["could not be finished"]);
    world.dsh(&["bisect", "--rollouts", "0", "--", CHECK]).fails(2, &["--rollouts"]);
    world.dsh(&["bisect", "--max-cost", "1", "--", CHECK]).fails(2, &["only --rollouts"]);
}

#[test]
fn a_search_clears_away_the_copies_of_one_that_was_killed() {
    let world = World::new();
    let (model, stalled) = (doomed(&world), Model::playing([Reply::say("Hm").then_hang()]));
    let search = ["bisect", "--rollouts", "1", "--", CHECK];
    let running = world.start(&stalled, &search);
    stalled.wait_for_requests(1);
    running.kill();
    assert_eq!(copies(&world), 1);
    world.run(&model, &search).ok();
    let all = json_of(&world, &["sessions", "--all", "--json"]);
    assert_eq!((all.as_array().unwrap().len(), copies(&world)), (1, 0));
}

/// On made-up runs with noisy rates, it is right about as often as it says.
#[test]
fn its_confidence_is_earned() {
    let mut random = fastrand::Rng::with_seed(7);
    let (mut found, mut right, mut claimed, mut probes) = (0.0, 0.0, 0.0, 0);
    for _ in 0..2000 {
        let (steps, rates) = (random.u32(2..40), [random.f64(), random.f64()]);
        let (fall, high, low) =
            (random.u32(1..=steps), rates[0].max(rates[1]), rates[0].min(rates[1]));
        let mut measure = |step| {
            let rate = if step < fall { high } else { low };
            CurvePoint {
                step,
                seq: Seq::FIRST,
                runs: 6,
                passed: (0..6).filter(|_| random.f64() < rate).count() as u32,
            }
        };
        let mut points = vec![measure(0), measure(steps)];
        loop {
            match judge(&points, steps) {
                Finding::Measure(step) => {
                    assert!(points.iter().all(|point| point.step != step));
                    points.insert(points.partition_point(|point| point.step < step), measure(step));
                }
                Finding::Fall(step, chance) => {
                    (found, right, claimed) =
                        (found + 1.0, right + f64::from(step == fall), claimed + chance);
                    break;
                }
                Finding::Flat => break,
            }
        }
        probes += points.len();
    }
    assert!(
        found > 1000.0 && ((right - claimed) / found).abs() < 0.05,
        "{right} right and {claimed} claimed of {found}"
    );
    assert!(probes < 2000 * 10, "{probes}");
}
