//! `--tag`, `--check`, `dsh score`, the figures of a listing, and `dsh report`.

use super::*;

fn score(world: &World) -> Value {
    world.sessions()[0]["score"].clone()
}

#[test]
fn a_listing_and_the_last_line_have_the_whole_trees_figures_the_tags_and_the_score() {
    let world = World::new();
    let model = Model::start(|request| {
        let reply = match (request.user_said("Child's task"), step_of(request)) {
            (false, 0) => {
                Reply::call("subagent", json!({"description": "Help", "prompt": "Child's task"}))
            }
            (true, 0) => bash("echo right > answer"),
            _ => Reply::say("done"),
        };
        reply.with_usage(100, 40, 7)
    });
    let args = ["headless", "--json", "--tag", "arm=a=b", "--tag", "n=1", "--check", CHECK, "Go"];
    let last: Value = world.run(&model, &args).ok().lines().last().unwrap().parse().unwrap();
    let run = &world.sessions()[0];
    assert_eq!(model.requests().len(), 4);
    for (field, expected) in
        [("steps", 4), ("inputTokens", 240), ("cacheReadTokens", 160), ("outputTokens", 28)]
    {
        assert_eq!([&run[field], &last["totals"][field]], [expected; 2], "{field}");
    }
    for (field, expected) in [
        ("score", json!(1.0)),
        ("end", json!("completed")),
        ("tags", json!({"arm": "a=b", "n": "1"})),
    ] {
        assert_eq!([&run[field], &last[field]], [&expected; 2], "{field}");
    }
    assert!(run["cost"].as_f64().unwrap() > 0.0 && run["cost"] == last["totals"]["cost"]);

    // The check goes with the session, and a fork pays for nothing that it copied.
    let fork = world.dsh(&["fork", "--at", "turn:1"]).ok();
    assert_eq!(
        [&listed(&world, fork.trim())["steps"], &listed(&world, fork.trim())["score"]],
        [&json!(0), &Value::Null]
    );
    world
        .run(&Model::playing([bash("echo wrong > answer")]), &["resume", fork.trim(), "Spoil it"])
        .ok();
    assert_eq!(score(&world), 0.0);
}

#[test]
fn each_way_to_end_has_its_name_and_the_report_counts_it() {
    let world = World::new();
    world.patch("- {id: llm-retry, disabled: true}");
    let refusal = |status| Reply::error(status, json!({"error": {"message": "no"}}));
    let run = |reply: Reply, flags: &[&str]| {
        let args = [&["headless", "--tag", "arm=poor", "--check", CHECK], flags, &["Go"]].concat();
        world.run(&Model::start(move |_| reply.clone()), &args);
        (world.sessions()[0]["end"].clone(), score(&world))
    };
    assert_eq!(run(bash("true"), &["--max-steps", "2"]), (json!("budget"), json!(0.0)));
    assert_eq!(run(refusal(400), &[]).0, "rejected");
    assert_eq!(run(refusal(503), &[]).0, "unavailable");
    assert_eq!(run(Reply::say("done"), &[]), (json!("completed"), json!(0.0)));
    for (signal, end) in
        [(rustix::process::Signal::INT, "cancelled"), (rustix::process::Signal::KILL, "killed")]
    {
        let model = Model::playing([Reply::say("Hm").then_hang()]);
        let running =
            world.start(&model, &["headless", "--tag", "arm=poor", "--check", CHECK, "Go"]);
        model.wait_for_requests(1);
        assert_eq!(world.sessions()[0]["end"], Value::Null);
        running.signal(signal);
        running.wait();
        assert_eq!((&world.sessions()[0]["end"], score(&world)), (&json!(end), Value::Null));
    }
    world.play(&["--tag", "arm=good", "--check", CHECK], [bash("echo right > answer")]);
    world.play(&[], []);

    let groups = json_of(&world, &["report", "--by", "arm", "--json"]);
    let column =
        |name: &str| Value::from_iter(groups.as_array().unwrap().iter().map(|it| it[name].clone()));
    assert_eq!(column("group"), json!(["good", "poor", null]));
    assert_eq!([column("runs"), column("passed")], [json!([1, 6, 1]), json!([1, 0, 0])]);
    assert_eq!(column("passRate"), json!([1.0, 0.0, null]));
    let causes = json!({"budget": 1, "cancelled": 1, "killed": 1, "low-score": 1, "rejected": 1, "unavailable": 1});
    assert_eq!(groups[1]["failures"], causes);
    assert_eq!(
        [&groups[0]["costPerPass"], &groups[1]["costPerPass"]],
        [&groups[0]["cost"], &Value::Null]
    );
    assert_has(
        &world.dsh(&["report", "--by", "arm"]).ok(),
        &["0/6", "0% (0% to 39%)", "1 budget, 1 cancelled", "(no tag)"],
    );
    assert_eq!(
        json_of(&world, &["report", "--tag", "arm=good", "--by", "model", "--json"])[0]["group"],
        "deepseek/deepseek-flash"
    );
}

#[test]
fn the_interval_covers_the_true_rate_about_95_times_in_100() {
    let mut random = fastrand::Rng::with_seed(1);
    for (rate, runs) in [(0.5, 20), (0.9, 30), (0.05, 200)] {
        let covers = |_: &u32| {
            let passed = (0..runs).filter(|_| random.f64() < rate).count();
            let (low, high) = dsh_projections::wilson(passed as u32, runs);
            (low..=high).contains(&rate)
        };
        let covered = (0..2000).filter(covers).count();
        assert!((1850..1980).contains(&covered), "{covered} of 2000 at {rate}");
    }
}

#[test]
fn the_check_is_confined_and_the_run_cannot_change_it() {
    let world = World::new();
    world.play(&["--check", "echo x > ../outside"], []);
    assert!(score(&world) == 0.0 && !world.exists("../outside"));

    for (flags, cheat) in [
        (&["--check", "sh ./check.sh"][..], "echo true > check.sh"),
        (&["--check", "sh check.sh"], "rm check.sh"),
        (&["--check", "cmp answer cases/one", "--check-file", "cases/"], "echo wrong > cases/one"),
        (&["--check", "cmp answer cases/one", "--check-file", "cases"], "rm -r cases"),
    ] {
        for (answer, expected) in [("wrong", 0.0), ("right", 1.0)] {
            world.write("check.sh", CHECK);
            world.write("cases/one", "right\n");
            world.play(flags, [bash(&format!("echo {answer} > answer; {cheat}"))]);
            assert_eq!(
                score(&world),
                expected,
                "{cheat}: {:?}",
                of_type(&world.events(), "session/score")
            );
        }
    }
    world.play(&["--check", "sh new.sh"], [bash("echo true > new.sh")]);
    assert_eq!(score(&world), 1.0);

    world.patch("- {id: scoring, config: {checkTimeoutMs: 50}}");
    world
        .run(&Model::playing([]), &["headless", "--check", "sleep 1000", "Go"])
        .fails(0, &["checkTimeoutMs"]);
    assert_eq!(score(&world), 0.0);
}

#[test]
fn a_check_that_a_kill_or_a_cancel_cut_off_is_run_by_a_resume() {
    let world = World::new();
    let (model, check) = (Model::playing([]), "touch began; [ -e go ] || sleep 1000");
    for is_killed in [true, false] {
        let running = world.start(&model, &["headless", "--check", check, "Go"]);
        world.wait_for_file("began");
        running.signal(if is_killed {
            rustix::process::Signal::KILL
        } else {
            rustix::process::Signal::INT
        });
        running.wait();
        assert_eq!(score(&world), Value::Null);
        world.write("go", "");
        let again: &[&str] = if is_killed { &["resume"] } else { &["resume", "--check", check] };
        world.run(&model, again).ok();
        assert_eq!(score(&world), 1.0);
        ["go", "began"]
            .iter()
            .for_each(|file| std::fs::remove_file(world.workspace.join(file)).unwrap());
    }
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn a_workflow_is_checked_and_an_imported_check_is_not_run() {
    let world = World::new();
    world.write("flow.js", "return 'over'");
    world.dsh(&["headless", "--workflow", "flow.js", "--check", "touch checked"]).ok();
    assert!(score(&world) == 1.0 && world.exists("checked"));

    let (archive, other) = (world.workspace.join(world.dsh(&["export"]).ok().trim()), World::new());
    let id = other.dsh(&["import", archive.to_str().unwrap()]).ok();
    assert_eq!(listed(&other, id.trim())["score"], 1.0);
    other.run(&Model::playing([]), &["resume", id.trim(), "--cwd", ".", "Go on"]).ok();
    assert!(!other.exists("checked"));
}

#[test]
fn a_score_and_tags_can_be_set_later_and_bad_ones_are_refused() {
    let world = World::new();
    world.play(&["--tag", "old=1"], []);
    let id = world.session();
    world.dsh(&["score", "0.5", "--note", "slow"]).ok();
    assert_eq!(score(&world), 0.5);
    world.dsh(&["score", &id, "1", "--tag", "old=", "--tag", "new=2"]).ok();
    assert_eq!((score(&world), &world.sessions()[0]["tags"]), (json!(1.0), &json!({"new": "2"})));
    assert_has(&world.dsh(&["replay"]).ok(), &["score", "slow"]);
    world.run(&Model::playing([]), &["resume", &id, "More"]).ok();
    assert_eq!(score(&world), Value::Null);

    for (args, words) in [
        (&["score", &id, "7"][..], "from 0 to 1"),
        (&["score", "-1"], "from 0 to 1"),
        (&["score", &id, "NaN"], "from 0 to 1"),
        (&["score", &id], "give a score"),
        (&["headless", "--tag", "bare", "Go"], "prompt=short"),
        (&["headless", "--check", " ", "Go"], "always pass"),
        (&["headless", "--check", "true", "--check-file", "../x", "Go"], "inside the workspace"),
    ] {
        world.dsh(args).fails(2, &[words]);
    }
    world.patch("- {id: scoring, disabled: true}");
    world.dsh(&["headless", "--check", "true", "Go"]).fails(1, &["row scoring is off"]);
}

#[test]
fn the_check_cannot_be_faked_through_an_ignore_rule_a_link_a_full_path_or_a_size() {
    let all = r#"for test in tests/*; do . "./$test"; done"#;
    for (check, cheat, expected) in [
        ("sh ignored.sh", "echo true > ignored.sh", json!(0.0)),
        ("sh link.sh", "echo true > link.sh", json!(0.0)),
        ("sh WORKSPACE/real.sh", "echo true > real.sh", json!(0.0)),
        (all, "echo 'exit 0' > tests/0; echo tests/0 >> .gitignore", json!(0.0)),
        ("sh real.sh", "echo 'exit 0' > real.sh; truncate -s 30M real.sh", Value::Null),
    ] {
        let world = World::new();
        world.write(".gitignore", "ignored.sh\n");
        for file in ["ignored.sh", "real.sh", "tests/1"] {
            world.write(file, "exit 1\n");
        }
        std::os::unix::fs::symlink("real.sh", world.workspace.join("link.sh")).unwrap();
        let check = check.replace("WORKSPACE", world.workspace.to_str().unwrap());
        world.play(&["--check", &check, "--check-file", "tests"], [bash(cheat)]);
        assert_eq!(score(&world), expected, "{check}: {cheat}");
    }
}

#[test]
fn the_user_may_change_the_check_and_is_told_of_a_check_file_that_is_missing() {
    let world = World::new();
    world.write("test.sh", "true");
    let args = ["headless", "--check", "sh test.sh", "--check-file", "tsets", "Go"];
    world.run(&Model::playing([bash("touch a")]), &args).fails(0, &["tsets, which does not exist"]);
    assert_eq!(score(&world), 1.0);
    world.write("test.sh", "exit 1");
    world.run(&Model::playing([bash("touch b")]), &["resume", "Go on"]).ok();
    assert_eq!(score(&world), 0.0);
}

#[test]
fn a_resume_with_the_same_check_scores_the_files_as_they_are_now() {
    let (world, model) = (World::new(), Model::playing([]));
    world.run(&model, &["headless", "--check", CHECK, "Go"]).ok();
    world.write("answer", "right\n");
    world.run(&model, &["resume"]).ok();
    assert_eq!(score(&world), 0.0);
    world.run(&model, &["resume", "--check", CHECK]).ok();
    assert_eq!(score(&world), 1.0);
    assert_eq!(model.requests().len(), 1);
}

#[test]
fn a_run_without_a_check_does_not_lower_the_pass_rate() {
    let world = World::new();
    world.play(&["--check", CHECK], [bash("echo right > answer")]);
    world.play(&[], []);
    world.run(&Model::start(|_| bash("true")), &["headless", "--max-steps", "1", "Go"]);
    assert_eq!(world.sessions()[0]["end"], "budget");
    let group = &json_of(&world, &["report", "--json"])[0];
    assert_eq!([&group["runs"], &group["passed"], &group["failed"]], [3, 1, 0]);
    assert_eq!(group["passRate"], 1.0);
}
