//! Whatever a plugin does, and whatever is done to it, each call has one result and the run goes on.

use std::sync::{Mutex, mpsc};

use rustix::process::{Pid, Signal, kill_process};

use super::*;

/// A tool that says it has started, waits for the file `go`, and then gives `answer`.
fn waiting(answer: &str) -> String {
    let run = format!(
        "async (_, ctx) => {{
            await ctx.files.write('started', '');
            while (!(await ctx.files.list('.')).some((it) => it.name === 'go')) await new Promise((done) => setTimeout(done, 5));
            return '{answer}';
        }}"
    );
    module("write: ['.']", &tool("wait", &run))
}

#[track_caller]
fn assert_one_result_each(world: &World) {
    let events = world.events();
    assert_eq!(of_type(&events, "tool/call").len(), of_type(&events, "tool/result").len());
    world.dsh(&["replay", "--verify"]).ok();
}

#[test]
fn a_tool_that_throws_spins_hoards_or_hangs_has_one_result_and_the_next_call_works() {
    let tools = [
        tool("throws", "() => { Promise.reject(new Error('stray')); throw 'up' }"),
        tool("spins", "() => { for (;;); }"),
        tool("hoards", "() => { for (const all = []; ; ) all.push('x'.repeat(1 << 20) + all.length) }"),
        "dsh.tool({ name: 'hangs', description: '', timeoutMs: 50, run: () => new Promise(() => {}) });".into(),
        tool("works", "() => 'fine'"),
    ];
    let world = running(&module("", &tools.concat()));
    let limits =
        world.write("limits.yml", "- {id: code-runtime, config: {spinSeconds: 1, memoryMb: 32}}");
    let (release, released) = mpsc::channel::<()>();
    let released = Mutex::new(released);
    let end =
        Reply::say("done").then_wait(move || released.lock().unwrap().recv().unwrap_or_default());
    let calls = ["throws", "spins", "hoards", "hangs", "works"].map(|name| (name, json!({})));
    let model = Model::playing([Reply::calls(calls), end]);
    let run = world.start(&model, &["headless", "--patch", limits.to_str().unwrap(), "Go"]);
    model.wait_for_requests(2);
    let results = model.requests()[1].results();
    for (result, expected) in
        results.iter().zip(["up", "spinSeconds", "memoryMb", "was stopped", "fine"])
    {
        assert_has(result, &[expected]);
    }
    let listed = install::list(&world);
    assert_eq!(listed["processes"][0]["pid"], run.pid());
    let row = install::row(&listed["processes"][0]["rows"], "it");
    assert_eq!((&row["state"], &row["restarts"]), (&json!("running"), &json!(2)));
    assert_has(&row["error"].to_string(), &["memoryMb"]);
    drop(release);
    assert_has(&run.wait().stderr, &["nothing caught Error: stray"]);
    assert_one_result_each(&world);
}

#[test]
fn an_edit_in_mid_call_lets_the_call_end_and_a_bad_one_keeps_the_old_version() {
    let world = running(&waiting("first"));
    let model = Model::start(|request| match request.results().last().map(String::as_str) {
        Some("third") => Reply::say("done"),
        _ => call("wait"),
    });
    let run = world.start(&model, &TASK);
    let has_seen =
        |answer: &str| model.requests().last().unwrap().results().contains(&answer.into());
    world.wait_for_file("started");
    world.write("plugin.ts", waiting("second"));
    world.write("go", "");
    wait_until("the edit is in force", || has_seen("second"));
    world.write("plugin.ts", "\nexport default {,};");
    wait_until("the bad edit is refused", || run.stderr().contains("stays as it was"));
    assert_has(&run.stderr(), &["plugin.ts:2"]);
    model.wait_for_requests(model.requests().len() + 2);
    world.write("plugin.ts", waiting("third"));
    run.wait().ok();
    let mut results = model.requests().last().unwrap().results();
    results.dedup();
    assert_eq!(results, ["first", "second", "third"]);
    assert_one_result_each(&world);
}

#[test]
fn a_plugin_that_is_killed_in_mid_call_gives_one_result_and_comes_back() {
    let (world, model) =
        (running(&waiting("back")), Model::playing([call("wait"), bash("touch go"), call("wait")]));
    let run = world.start(&model, &TASK);
    world.wait_for_file("started");
    let [engine] = engines(run.pid())[..] else { panic!("there should be one engine") };
    kill_process(Pid::from_raw(engine as i32).unwrap(), Signal::KILL).unwrap();
    run.wait().ok();
    let results = model.requests().last().unwrap().results();
    assert_has(&results[0], &["the plugin it crashed"]);
    assert_eq!(results[2], "back");
    assert_one_result_each(&world);
}

#[test]
fn a_cancel_stops_what_a_tool_started_and_is_hooked() {
    let run = "(_, ctx) => ctx.exec(['sh', '-c', 'exec 3>lock; flock 3; touch started; sleep 60'])";
    let setup =
        tool("slow", run) + "dsh.hook('agent/cancel', (ctx) => ctx.files.write('cancelled', ''));";
    let (world, model) = (
        running(&module("commands: ['sh'], write: ['.']", &setup)),
        Model::playing([call("slow")]),
    );
    let run = world.start(&model, &TASK);
    world.wait_for_file("started");
    run.signal(Signal::INT);
    assert_eq!(run.wait().code, 130);
    assert!(world.program("flock").args(["-w", "30", "lock", "true"]).status().unwrap().success());
    assert!(world.exists("cancelled"));
    assert_one_result_each(&world);
}

#[test]
fn a_guard_that_throws_answers_wrongly_or_cannot_start_lets_no_call_by() {
    for (body, expected) in [
        ("{ throw new Error('oops') }", "the plugin demo failed in tools/pre-execute"),
        ("({ denied: 'no' })", "unknown field `denied`"),
        ("{,}", "before it could say whether it is a guard"),
    ] {
        let world = running(&module(
            "conversation: true",
            &format!("dsh.hook('tools/pre-execute', () => {body});"),
        ));
        assert_has(&world.play(&[], [bash("touch made")])[0], &[expected]);
        assert!(!world.exists("made"));
    }
}

#[test]
fn a_loop_that_gives_up_leaves_a_session_that_can_go_on() {
    let setup = "dsh.loop(async (agent) => { while ((await agent.owed()).kind !== 'calls') await agent.perform() });";
    let (world, model) =
        (running(&module("conversation: true", setup)), Model::playing([bash("touch made")]));
    world.run(&model, &TASK).fails(1, &["returned in the middle of a turn"]);
    world.patch("[]");
    assert_eq!(world.run(&model, &["resume"]).ok().trim(), "done");
    assert!(!world.exists("made"));
}

#[test]
fn with_no_plugin_mounted_no_engine_is_started_and_nothing_is_written() {
    let (world, model) = (World::new(), Model::playing([Reply::say("hm").then_hang()]));
    let run = world.start(&model, &TASK);
    model.wait_for_requests(1);
    assert!(engines(run.pid()).is_empty() && !world.home.join("plugins").exists());
    assert!(!model.requests()[0].tools().contains(&"plugin_load".into()));
    run.kill();
}
