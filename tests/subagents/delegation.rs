//! Starting, steering and hearing from subagents.

use super::*;

#[test]
fn the_calls_of_a_step_all_overlap_and_each_child_sees_only_its_prompt() {
    let (world, arrived) = (World::new(), AtomicUsize::new(0));
    let model = delegating((0..14).map(|n| child(&n.to_string())), move |name, request| {
        arrived.fetch_add(1, SeqCst);
        wait_until("all have asked", || arrived.load(SeqCst) == 14);
        answering(name, request)
    });
    assert_eq!(world.run(&model, &RUN).ok(), "done\n");
    let expected: Vec<_> =
        (0..14).map(|n| format!("Subagent {} completed.\n\nanswer-{n}", n + 1)).collect();
    assert_eq!(last_of(&model, "root").results(), expected);
    assert!(!last_of(&model, "3").user_said("task:root"));
    assert_eq!(world.sessions().len(), 1);
}

#[test]
fn the_next_request_is_the_same_whatever_order_the_calls_end_in() {
    let world = World::new();
    let reads = ["a", "b", "c"].map(|name| {
        world.write(name, name);
        ("read", json!({"file_path": name}))
    });
    let mut bodies = std::collections::HashSet::new();
    for (first, second) in [("x", "y"), ("y", "x")] {
        let (calls, answered) =
            ([&[child("x")], &reads[..], &[child("y")]].concat(), Flag::default());
        let own = answered.clone();
        let model = delegating(calls, move |name, request| {
            if name == second {
                own.wait();
            }
            answering(name, request)
        });
        let run = world.start(&model, &["headless", "task:root"]);
        let answer = format!("answer-{first}");
        wait_until("the first has settled", || {
            world.dsh(&["replay", "--json"]).stdout.contains(&answer)
        });
        answered.raise();
        run.wait().ok();
        // The server never gives two calls the same id.
        let items = last_of(&model, "root").items;
        bodies.insert(items.into_iter().map(|item| item.text).collect::<Vec<_>>());
        world.dsh(&["replay", "--verify"]).ok();
    }
    assert_eq!(bodies.len(), 1);
}

#[test]
fn a_background_child_keeps_the_run_open_and_wakes_its_parent() {
    let (world, go) = (World::new(), Flag::default());
    let own = go.clone();
    let model = delegating([background("slow")], move |name, request| {
        own.wait();
        answering(name, request)
    });
    let run = world.start(&model, &RUN);
    model.wait_for_requests(3);
    wait_until("the turn has ended", || !of_type(&world.events(), "turn/end").is_empty());
    assert_eq!(world.sessions()[0]["status"], "running");
    go.raise();
    run.wait().ok();
    assert_eq!(told(&last_of(&model, "root"), "[Do slow] Subagent 1 completed.\n\nanswer-slow"), 1);
    assert_eq!(world.sessions()[0]["status"], "idle");
}

#[test]
fn a_fork_extends_its_parents_request_and_stores_none_of_it() {
    let (world, mut rng) = (World::new(), fastrand::Rng::with_seed(1));
    let noise: String = (0..400_000).map(|_| rng.alphanumeric()).collect();
    let first = Model::playing([Reply::say(noise)]);
    world.run(&first, &["headless", "Say a lot"]).ok();
    let stored = || {
        let du = world.program("du").arg("-sb").arg(world.home.join("journals")).output().unwrap();
        String::from_utf8_lossy(&du.stdout).split('\t').next().unwrap().parse::<i64>().unwrap()
    };
    let before = stored();
    let fork = |n: u32| ("subagent_fork", child(&n.to_string()).1);
    let forks = Reply::calls((0..50).map(fork));
    let model =
        Model::start(move |request| match (task(request).as_str(), request.results().len()) {
            ("root", 0) => forks.clone(),
            (name, _) => answering(name, request),
        });
    world.run(&model, &["resume", &world.session(), "task:root"]).ok();

    let (parent, child) = (&model.requests()[0], last_of(&model, "49"));
    assert!(child.items.starts_with(&parent.items));
    assert_eq!((&child.json["tools"], child.system()), (&parent.json["tools"], parent.system()));
    assert!(stored() - before < 300_000, "{} bytes were added", stored() - before);
    let replay = world.dsh(&["replay", &format!("{}.50", world.session())]).ok();
    assert!(replay.contains("answer-49") && replay.len() < 4000, "{replay}");
}

#[test]
fn a_finished_child_takes_more_work_with_its_history() {
    let world = World::new();
    let model = Model::start(|request| match (task(request).as_str(), acts(request)) {
        ("root", 0) => Reply::calls([child("a")]),
        ("root", 1) => Reply::calls([
            ("send_message", json!({"subagent_id": 1, "message": "once more"})),
            ("send_message", json!({"agent_id": "7", "message": "hello"})),
        ]),
        ("root", _) => Reply::say("done"),
        (_, acts) => Reply::say(format!("round-{acts}")),
    });
    world.run(&model, &RUN).ok();
    assert!(last_of(&model, "a").user_said("once more"));
    let last = last_of(&model, "root");
    assert_eq!(
        [told(&last, "round-0"), told(&last, "round-1"), told(&last, "no subagent 7")],
        [1; 3]
    );
}

#[test]
fn a_running_child_is_listed_steered_and_stopped_with_its_subtree() {
    let (world, leaf_asked, sent) = (World::new(), Flag::default(), Flag::default());
    let steered = Flag::default();
    let model = Model::start(move |request| match (task(request).as_str(), acts(request)) {
        ("root", 0) => Reply::calls([background("mid")]),
        ("root", 1) => {
            leaf_asked.wait();
            Reply::calls([
                ("list_agents", json!({"scope": "descendants"})),
                ("send_message", json!({"agent_id": "1", "message": "change course"})),
            ])
        }
        ("root", 3) => {
            sent.raise();
            steered.wait();
            Reply::call("interrupt_agent", json!({"agent_id": "1"}))
        }
        ("root", _) => Reply::say("done"),
        ("mid", 0) => Reply::calls([background("leaf")]),
        ("mid", _) if request.user_said("change course") => {
            steered.raise();
            Reply::say("…").then_hang()
        }
        ("mid", _) => {
            sent.wait();
            read("missing")
        }
        _ => {
            leaf_asked.raise();
            Reply::say("…").then_hang()
        }
    });
    world.run(&model, &RUN).ok();
    let last = last_of(&model, "root");
    assert_eq!(last.results()[1], "1 (running): Do mid\n2 (running, under 1): Do leaf");
    assert_eq!(last.results()[3], "Subagent 1 has been stopped.");
    let leaf = world.events_of(&format!("{}.2", world.session()));
    assert_eq!(of_type(&leaf, "turn/end")[0]["data"]["reason"]["kind"], "aborted");
}

#[test]
fn a_child_that_fails_or_panics_leaves_its_siblings_alone() {
    let world = World::new();
    world.patch("- {id: fault-injection, disabled: false, config: {faults: [{at: llm/stream, passes: [3], action: panic}]}}");
    let model = delegating([child("a"), child("bad"), child("b")], |name, request| match name {
        "bad" => Reply::error(400, json!({"error": {"message": "no such luck"}})),
        _ => answering(name, request),
    });
    world.run(&model, &RUN).ok();
    let results = last_of(&model, "root").results();
    assert!(results[0].ends_with("answer-a") && results[2].ends_with("answer-b"), "{results:?}");
    assert!(results[1].contains("Subagent 2 failed") && results[1].contains("no such luck"));
}

#[test]
fn an_answer_is_corrected_until_it_fits_its_schema_or_fails() {
    let world = World::new();
    let schema = json!({"schema": {"type": "object", "required": ["n"], "properties": {"n": {"type": "integer"}}}});
    let outside = format!("file://{}", world.write("schema.json", "{}").display());
    let calls = [
        child_with("learns", schema.clone()),
        child_with("stubborn", schema),
        child_with("never", json!({"schema": {"type": "integr"}})),
        child_with("never", json!({"schema": {"$ref": outside}})),
    ];
    let model = delegating(calls, |name, request| match (name, acts(request)) {
        ("learns", 1) => Reply::say("Here it is:\n```json\n{\"n\": 3}\n```"),
        _ => Reply::say(r#"{"n": "three"}"#),
    });
    world.run(&model, &RUN).ok();
    let results = last_of(&model, "root").results();
    assert_eq!(results[0], "Subagent 1 completed.\n\n{\"n\":3}");
    assert!(
        results[1].contains("does not fit") && results[1].contains("want integer"),
        "{results:?}"
    );
    assert!(results[2..].iter().all(|result| result.contains("the schema is not valid")));
    assert_eq!((requests_of(&model, "stubborn").len(), requests_of(&model, "never").len()), (3, 0));
}

#[test]
fn an_isolated_child_hands_back_a_diff_that_applies() {
    let world = World::new();
    world.write("kept", "one\n");
    let isolated = |name| child_with(name, json!({"isolated": true}));
    let model = Model::start(move |request| match (task(request).as_str(), acts(request)) {
        ("root", 0) => Reply::calls([isolated("editor"), isolated("idler")]),
        ("root", 2) => {
            let result = &request.results()[0];
            let patch = result.split_once(" is in ").unwrap().1.split_once(';').unwrap().0;
            bash(&format!("cp kept before && git apply {patch}"))
        }
        ("editor", 0) => bash("echo two >> kept; echo new > added"),
        _ => Reply::say("done"),
    });
    world.run(&model, &RUN).ok();
    let results = last_of(&model, "root").results();
    assert!(results[0].contains("+two") && results[1].contains("changed no file"), "{results:?}");
    assert_eq!(
        ["before", "kept", "added"].map(|it| world.read(it)),
        ["one\n", "one\ntwo\n", "new\n"]
    );
    let copy = |n| {
        let events = world.events_of(&format!("{}.{n}", world.session()));
        world.exists(of_type(&events, "workspace/move")[0]["data"]["cwd"].as_str().unwrap())
    };
    assert_eq!((copy(1), copy(2)), (true, false));
}

#[test]
fn a_diff_carries_modes_links_and_binary_files_and_names_what_would_show_a_key() {
    let world = World::new();
    world.write("run", "one\n");
    world.write("key", format!("{API_KEY}\n"));
    let work = "echo two >> run; chmod 755 run; ln -s run link; touch empty; cp key copied; printf '\\377' > bytes";
    let model = Model::start(move |request| match (task(request).as_str(), acts(request)) {
        ("root", 0) => Reply::calls([child_with("editor", json!({"isolated": true}))]),
        ("root", 1) => {
            let result = &request.results()[0];
            let patch = result.split_once(" is in ").unwrap().1.split_once(';').unwrap().0;
            bash(&format!("git apply {patch}"))
        }
        ("editor", 0) => bash(work),
        _ => Reply::say("done"),
    });
    world.run(&model, &RUN).ok();
    assert_has(
        &last_of(&model, "root").results()[0],
        &["\"copied\" was added, and is not in the patch"],
    );
    assert_eq!([world.read("link"), world.read("empty")], ["one\ntwo\n", ""]);
    assert_eq!(std::fs::read(world.workspace.join("bytes")).unwrap(), [0xff]);
    assert!(world.program("test").args(["-x", "run"]).status().unwrap().success());
    assert!(!world.exists("copied"));
}

#[test]
fn a_childs_background_command_ends_with_it() {
    let world = World::new();
    let model = delegating([child("a")], |_, request| match acts(request) {
        0 => Reply::call(
            "bash",
            json!({"command": "sleep 600", "description": "Wait", "run_in_background": true}),
        ),
        _ => Reply::say("started"),
    });
    world.run(&model, &RUN).ok();
    let events = world.events_of(&format!("{}.1", world.session()));
    assert_eq!(of_type(&events, "job/settled")[0]["data"]["status"], "killed");
}
