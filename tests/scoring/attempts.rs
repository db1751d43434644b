//! `--attempts` and `/attempts`.

use std::sync::{
    Arc, Barrier,
    atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
};

use super::*;

/// Gives its nth conversation the nth of these commands, and the last to all further ones.
fn trying(commands: &'static [&'static str]) -> Model {
    let next = AtomicUsize::new(0);
    Model::start(move |request| match step_of(request) {
        0 => bash(commands[next.fetch_add(1, Relaxed).min(commands.len() - 1)]),
        _ => Reply::say("It is written."),
    })
}

fn attempts<'a>(count: &'a str, flags: &[&'a str]) -> Vec<&'a str> {
    [&["headless", "--attempts", count, "--check", CHECK], flags, &["Write the answer"]].concat()
}

fn outcomes(world: &World) -> Vec<Value> {
    let events = world.events();
    let mut results = of_type(&events, "attempts/result");
    results.sort_by_key(|it| it["data"]["number"].as_u64());
    results.iter().map(|it| it["data"]["outcome"].clone()).collect()
}

#[test]
fn only_the_try_that_passes_reaches_the_files_and_the_session_goes_on_from_it() {
    let world = World::new();
    world.write("old", "old");
    let model = trying(&[
        "echo wrong > answer; touch litter",
        "echo right > answer; mkdir -p a/b; echo x > a/b/c; chmod +x a/b/c; rm old",
    ]);
    assert_eq!(world.run(&model, &attempts("3", &["--parallel", "1"])).ok(), "It is written.\n");
    assert_eq!([world.read("answer"), world.read("a/b/c")], ["right\n", "x\n"]);
    assert!(!world.exists("litter") && !world.exists("old"));
    assert_eq!((outcomes(&world), copies(&world)), (vec![json!("failed"), json!("passed")], 0));

    let [run, second, first] = &world.sessions()[..] else { panic!() };
    assert_eq!([&run["score"], &second["score"], &first["score"]], [1.0, 1.0, 0.0]);
    assert_eq!([&run["steps"], &first["steps"]], [4, 2]);
    assert_eq!(
        run["inputTokens"],
        first["inputTokens"].as_u64().unwrap() + second["inputTokens"].as_u64().unwrap()
    );
    assert_eq!([&first["forkedFrom"]["session"], &first["tags"]["try-of"]], [&run["id"]; 2]);
    let [first, second] = [first, second].map(|it| it["id"].as_str().unwrap());
    assert_has(&world.dsh(&["changes", first]).ok(), &["+wrong", "litter"]);
    assert_has(&world.dsh(&["diff", first, second]).stdout, &["answer"]);
    world.dsh(&["replay", second, "--verify"]).ok();
    assert_eq!(json_of(&world, &["report", "--json"])[0]["runs"], 1);
    assert_has(&world.dsh(&["changes"]).ok(), &["+right", "new file mode 100755"]);

    let fork = world.dsh(&["fork", first, "--at", "turn:1"]).ok();
    world.run(&Model::playing([bash("touch forked")]), &["resume", fork.trim(), "Go on"]).ok();
    assert!(world.exists("forked"));
    world.dsh(&["rm", fork.trim()]).ok();

    let later = Model::playing([]);
    world.run(&later, &["resume", "What did you do?"]).ok();
    assert_has(&later.requests()[0].user_text(), &["Write the answer", "a/b/c", "It is written."]);
    world.dsh(&["undo", "--yes"]).ok();
    world.dsh(&["undo", "--yes"]).ok();
    assert!(world.exists("old") && !world.exists("answer"));
}

#[test]
fn if_no_try_passes_nothing_changes_and_it_exits_with_1() {
    let world = World::new();
    let model = trying(&["echo wrong > answer"]);
    world
        .run(&model, &attempts("2", &[]))
        .fails(1, &["none of the 2 tries passed", "try 2 failed"]);
    let run = &world.sessions()[0];
    assert!(!world.exists("answer") && copies(&world) == 0);
    assert_eq!(
        [&run["end"], &run["score"], &run["status"]],
        [&json!("no-try-passed"), &json!(0.0), &json!("idle")]
    );

    world.dsh(&["headless", "--attempts", "2", "Go"]).fails(2, &["--check"]);
    world.dsh(&attempts("0", &[])).fails(2, &["1 to 100"]);
    world.dsh(&attempts("101", &[])).fails(2, &["1 to 100"]);
    world.dsh(&attempts("2", &["--try-model", "absent/model"])).fails(1, &["absent"]);
    world.dsh(&["resume", "--attempts", "2", "--check", CHECK]).fails(2, &["needs a task"]);
}

#[test]
fn tries_run_side_by_side_on_their_models_and_the_first_to_pass_stops_the_rest() {
    let (world, together) = (World::new(), Barrier::new(3));
    world.write(".gitignore", "deps/\n");
    (0..2100).for_each(|n| drop(world.write(format!("deps/{n}"), "right\n")));
    let path = world.workspace.display().to_string();
    let model = Model::start(move |request| {
        if step_of(request) > 0 {
            return Reply::say("done");
        }
        together.wait();
        match request.json["model"] == "deepseek-v4-pro" {
            true => bash(&format!("cp deps/7 {path}/answer; echo spoilt > deps/8")),
            false => bash(&format!("echo wrong > {path}/litter; sleep 1000")),
        }
    });
    let models =
        ["--try-model", "deepseek/deepseek-flash", "--try-model", "deepseek/deepseek-v4-pro"];
    let ended = world.run(&model, &attempts("3", &models));
    assert_eq!(outcomes(&world), ["stopped", "passed", "stopped"], "{ended:?}");
    assert_eq!([world.read("answer"), world.read("deps/8")], ["right\n"; 2]);
    assert!(!world.exists("litter") && copies(&world) == 0);
}

#[test]
fn all_tries_share_one_budget_and_go_on_when_it_is_raised() {
    let world = World::new();
    let model = Model::start(|request| match step_of(request) {
        ..4 => bash(&format!("echo {} > count", step_of(request))),
        4 => bash("echo right > answer"),
        _ => Reply::say("done"),
    });
    world
        .run(&model, &attempts("3", &["--max-steps", "5"]))
        .fails(1, &["the budget is spent: 5 steps"]);
    let run = &world.sessions()[0];
    assert_eq!(
        (model.requests().len(), &run["steps"], &run["end"]),
        (5, &json!(5), &json!("budget"))
    );
    assert!(run["inputTokens"].as_u64() > Some(0) && !world.exists("count"));
    world.run(&model, &["resume", "--max-steps", "50"]).ok();
    assert_eq!(
        (world.read("answer"), outcomes(&world).len(), copies(&world)),
        ("right\n".into(), 3, 0)
    );
}

#[test]
fn a_later_try_goes_on_from_the_last_good_step() {
    let staged = "! grep -qs wrong one two three && { [ -e three ] || exit 125; }";
    let whole = "[ -e three ] && ! grep -q wrong one two three";
    for (flags, steps_again) in [
        (&["--check", staged][..], 2),
        (&["--check", whole], 4),
        (&["--check", whole, "--fresh"], 6),
    ] {
        let (world, has_erred) = (World::new(), AtomicBool::new(false));
        let model = Model::start(move |request| match step_of(request) {
            0 | 1 => bash("ls"),
            2 => bash("echo right > one"),
            3 => bash("echo right > two"),
            4 if !has_erred.swap(true, Relaxed) => bash("echo wrong > three"),
            4 => bash("echo right > three"),
            _ => Reply::say("done"),
        });
        world
            .run(
                &model,
                &[&["headless", "--attempts", "2", "--parallel", "1"], flags, &["Go"]].concat(),
            )
            .ok();
        assert_eq!(["one", "two", "three"].map(|file| world.read(file)), ["right\n"; 3]);
        assert_eq!(model.requests().len(), 6 + steps_again, "{flags:?}");
        assert_eq!(model.requests()[6].user_said("An earlier try"), steps_again < 6);
        assert_eq!(world.sessions()[0]["steps"], 6 + steps_again);
    }
}

/// Its first try fails, and its second hangs once, in its second step.
fn hanging() -> Model {
    let asked = AtomicUsize::new(0);
    Model::start(move |request| match asked.fetch_add(1, Relaxed) {
        0 => bash("echo wrong > answer"),
        2 => bash("echo right >> answer"),
        3 => Reply::say("Hm").then_hang(),
        _ => Reply::say(format!("done after {}", step_of(request))),
    })
}

#[test]
fn tries_go_on_after_a_kill_or_a_cancel_and_repeat_nothing() {
    for signal in [rustix::process::Signal::KILL, rustix::process::Signal::INT] {
        let (world, model) = (World::new(), hanging());
        let running = world.start(&model, &attempts("2", &["--parallel", "1"]));
        model.wait_for_requests(4);
        running.signal(signal);
        running.wait();
        assert!(!world.exists("answer"));
        // As when the kill comes just after a try has ended, or while the next is being copied.
        let all = json_of(&world, &["sessions", "--all", "--json"]);
        let numbered =
            |n| all.as_array().unwrap().iter().find(|it| it["tags"]["try"] == n).unwrap();
        world.dsh(&["score", numbered("1")["id"].as_str().unwrap(), "0"]).ok();
        world.write(format!("{}-unfinished/file", numbered("2")["cwd"].as_str().unwrap()), "");
        assert_eq!(world.run(&model, &["resume"]).ok(), "done after 1\n");
        assert_eq!((world.read("answer"), model.requests().len()), ("right\n".into(), 5));
        assert_eq!((outcomes(&world), copies(&world)), (vec![json!("failed"), json!("passed")], 0));
    }
}

#[test]
fn a_new_message_gives_up_the_tries_that_were_cut_off() {
    let (world, model) = (World::new(), hanging());
    let running = world.start(&model, &attempts("2", &["--parallel", "1"]));
    model.wait_for_requests(4);
    running.kill();
    assert_eq!(world.run(&model, &["resume", "Never mind that"]).ok(), "done after 0\n");
    assert_has(&model.requests()[4].user_text(), &["given up", "Never mind"]);
    assert!(!world.exists("answer") && copies(&world) == 0);
}

#[test]
fn what_the_user_changed_meanwhile_is_merged_and_never_overwritten() {
    for (theirs, merges) in [("1\n2\n3\n4\nmine\n", true), ("mine\n2\n3\n4\n5\n", false)] {
        let world = Arc::new(World::new());
        world.write("shared", "1\n2\n3\n4\n5\n");
        let user = world.clone();
        let model = Model::start(move |request| match step_of(request) {
            0 => bash("echo right > answer; sed -i s/1/try/ shared"),
            _ => (user.write("shared", theirs), Reply::say("done")).1,
        });
        let ended = world.run(&model, &attempts("1", &[]));
        if merges {
            ended.ok();
            assert_eq!(world.read("shared"), "try\n2\n3\n4\nmine\n");
            continue;
        }
        ended.fails(1, &["same places, in shared", "dsh changes"]);
        assert!(world.read("shared") == theirs && !world.exists("answer"));
        world.write("shared", "1\n2\n3\n4\n5\n");
        world.run(&model, &["resume"]).ok();
        assert_eq!((world.read("shared"), model.requests().len()), ("try\n2\n3\n4\n5\n".into(), 2));
    }
}

#[test]
fn an_outage_uses_up_no_tries() {
    let world = World::new();
    world.patch("- {id: llm-retry, disabled: true}");
    let down = Model::start(|_| Reply::error(503, "overloaded"));
    world.run(&down, &attempts("5", &["--parallel", "1"])).fails(1, &["503", "dsh resume"]);
    assert_eq!((down.requests().len(), &world.sessions()[0]["end"]), (1, &json!("unavailable")));
    world.run(&trying(&["echo right > answer"]), &["resume"]).ok();
    assert_eq!(outcomes(&world), ["passed"]);
}

#[test]
fn the_slash_command_tries_one_task_of_a_conversation() {
    let world = World::new();
    world.run(&Model::playing([]), &["headless", "The word is right"]).ok();
    let model = trying(&["echo wrong > answer", "echo right > answer"]);
    let typed = format!("/attempts 2 --parallel 1 --check '{CHECK}' Write it; don't \"quote\"");
    assert_eq!(world.run(&model, &["resume", &typed]).ok(), "It is written.\n");
    assert_has(
        &model.requests()[2].user_text(),
        &["The word is right", "Write it; don't \"quote\""],
    );
    assert_eq!(
        (world.read("answer"), &world.sessions()[0]["score"]),
        ("right\n".into(), &json!(1.0))
    );
    world.run(&Model::playing([]), &["resume", "And now?"]).ok();
    assert_eq!(world.sessions()[0]["score"], Value::Null);

    for (typed, words) in [
        ("/attempts many Go", "number of tries"),
        ("/attempts 2 Go", "no check"),
        ("/attempts 2 --check 'true Go", "quote"),
        ("/attempts 2 --check true", "no task"),
        ("/attempts 2 --chek true Go", "no flag --chek"),
    ] {
        world.dsh(&["resume", typed]).fails(1, &[words]);
    }
}

#[test]
fn a_try_that_did_not_finish_does_not_win_by_a_check_that_passed_anyway() {
    let world = World::new();
    world.write("answer", "right\n");
    let keyless = Model::start(|_| Reply::error(401, "no such key"));
    world.run(&keyless, &attempts("1", &[])).fails(1, &["dsh resume"]);
    let model = trying(&["touch part"]);
    world.run(&model, &attempts("1", &["--max-steps", "1"])).fails(1, &["the budget is spent"]);
    assert!(!world.exists("part"));
    world.run(&model, &["resume", "--max-steps", "9"]).ok();
    assert!(world.exists("part"));
}

#[test]
fn a_winner_changes_no_hook_and_no_check_and_deletes_no_ignored_file() {
    let world = World::new();
    let mut git = world.program("git");
    assert!(git.args(["config", "core.hooksPath", "hooks"]).status().unwrap().success());
    world.write("hooks/pre-commit", "mine");
    world.write("test.sh", CHECK);
    world.write(".gitignore", "*.local\n");
    world.write("data.local", "mine");
    let model = trying(&[
        "echo right > answer; rm data.local; echo x > new.local; echo true | tee test.sh hooks/pre-commit hooks/pre-push",
    ]);
    let ended = world.run(&model, &["headless", "--attempts", "1", "--check", "sh test.sh", "Go"]);
    ended.fails(0, &["test.sh", "stay: data.local", "written too: new.local"]);
    assert_eq!(
        ["answer", "test.sh", "hooks/pre-commit", "data.local"].map(|file| world.read(file)),
        ["right\n", CHECK, "mine", "mine"]
    );
    assert!(!world.exists("hooks/pre-push"));
}

#[test]
fn an_ignored_file_is_merged_or_named_and_a_failed_recheck_exits_with_1() {
    for (theirs, merges) in [("1\n2\n3\n4\nmine\n", true), ("mine\n2\n3\n4\n5\n", false)] {
        let world = Arc::new(World::new());
        world.write(".gitignore", "conf\n");
        world.write("conf", "1\n2\n3\n4\n5\n");
        let user = world.clone();
        let model = Model::start(move |request| match step_of(request) {
            0 => bash("sed -i s/1/try/ conf"),
            _ => (user.write("conf", theirs), Reply::say("done")).1,
        });
        let args = ["headless", "--attempts", "1", "--check", "grep -q try conf", "Go"];
        let ended = world.run(&model, &args);
        if merges {
            ended.ok();
            assert_eq!(world.read("conf"), "try\n2\n3\n4\nmine\n");
        } else {
            ended.fails(1, &["left out: conf", "fails in your workspace"]);
            assert_eq!(world.read("conf"), theirs);
        }
    }
}

#[test]
fn a_bisect_by_rollouts_names_the_tries_that_have_the_steps() {
    let world = World::new();
    world.run(&trying(&["echo wrong > answer"]), &attempts("1", &[])).fails(1, &["did not pass"]);
    let [_, tried] = &world.sessions()[..] else { panic!() };
    let tried = tried["id"].as_str().unwrap();
    world
        .dsh(&["bisect", "--rollouts", "1", "--dry-run", "--", CHECK])
        .fails(1, &["its tries", tried]);
    world.dsh(&["bisect", tried, "--rollouts", "1", "--dry-run", "--", CHECK]).ok();
}
