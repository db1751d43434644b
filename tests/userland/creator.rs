//! The preset `creator`.

use super::*;
use crate::access::terminal::Terminal;

const CREATE: [&str; 4] = ["headless", "--preset", "creator", "Make a tool"];
/// With nobody to ask, nothing less lets a plugin be loaded.
const UNATTENDED: [&str; 4] = ["--preset", "creator", "--permission", "danger-full-access"];

fn load(answer: &str) -> Reply {
    Reply::call("plugin_load", json!({"source": module("", &tool("made", answer))}))
}

fn on_demo(tool: &str) -> Reply {
    Reply::call(tool, json!({"name": "demo"}))
}

fn inspect(what: &str) -> Reply {
    Reply::call("plugin_inspect", json!({"what": what, "name": "demo"}))
}

fn resumed(world: &World, args: &[&str], replies: impl IntoIterator<Item = Reply>) -> String {
    let model = Model::playing(replies);
    world.run(&model, &[&["resume"], args, &["Again"]].concat()).ok();
    model.requests().last().unwrap().results().pop().unwrap()
}

#[test]
fn the_agent_builds_a_tool_with_approval_calls_it_rolls_it_back_and_has_it_after_a_crash() {
    let wider = module("read: ['docs']", &tool("made", "() => 'two'"));
    let model = Model::playing([
        inspect("api"),
        inspect("tree"),
        load("() => 'refused'"),
        load("() => {,}"),
        load("() => 'one'"),
        call("made"),
        Reply::call("plugin_load", json!({"source": wider})),
        call("made"),
        Reply::call("plugin_load", json!({"name": "demo", "version": 1})),
        call("made"),
        Reply::say("hm").then_hang(),
    ]);
    let world = World::new();
    let mut terminal = Terminal::start(&world, &model, &CREATE);
    for (shown, answer) in
        [("'refused'", "not that"), ("asks for no files", "1"), ("read \"docs\"", "y")]
    {
        assert_has(&terminal.until("Answer: "), &[shown, "Load the plugin demo"]);
        terminal.press(&format!("{answer}\r"));
    }
    model.wait_for_requests(11);
    drop(terminal);
    let results = model.requests()[10].results();
    let expected = [
        "interface Dsh",
        "bash (tool-bash)",
        "They say: not that",
        "plugin.ts:3",
        "version 1: tool made",
        "one",
        "version 2",
        "two",
        "version 1",
        "one",
    ];
    results.iter().zip(expected).for_each(|(result, expected)| assert_has(result, &[expected]));

    let session = world.session();
    assert_eq!(resumed(&world, &[&session], [call("made"), Reply::say("ok"), call("made")]), "one");
    assert_has(&resumed(&world, &[&session], [inspect("source")]), &["'one'"]);
    assert_has(&world.play(&["--preset", "creator"], [call("made")])[0], &["there is no tool"]);
    assert_has(
        &resumed(&world, &[&session], [on_demo("plugin_unload"), call("made")]),
        &["there is no tool"],
    );
    assert_has(&resumed(&world, &[&session], [call("made")]), &["there is no tool"]);
    world.dsh(&["replay", &session, "--verify"]).ok();
}

#[test]
fn with_nobody_to_approve_nothing_runs() {
    let world = World::new();
    let source = module("unconfined: ['touch']", "await dsh.exec(['touch', 'ran'])");
    let results = world
        .play(&["--preset", "creator"], [Reply::call("plugin_load", json!({"source": source}))]);
    assert_has(&results[0], &["needs the user's approval"]);
    assert!(!world.exists("ran"));
}

#[test]
fn an_imported_session_brings_no_approved_plugin() {
    let (world, other) = (World::new(), World::new());
    assert_eq!(world.play(&UNATTENDED, [load("() => 'one'"), call("made")])[1], "one");
    let archive = world.root.path().join("run.dsh");
    world.dsh(&["export", &world.session(), "--output", archive.to_str().unwrap()]).ok();
    let imported = other.dsh(&["import", archive.to_str().unwrap()]).ok();
    let here = [imported.trim(), "--cwd", "."];
    assert_has(&resumed(&other, &here, [call("made")]), &["there is no tool"]);
    assert_has(&resumed(&other, &here, [on_demo("plugin_load")]), &["has no plugin"]);
    assert_has(&resumed(&other, &here, [load("() => 'one'")]), &["needs the user's approval"]);
}

#[test]
fn a_saved_plugin_and_preset_serve_later_sessions_and_a_new_version_can_be_tried_over_them() {
    let world = World::new();
    let preset = json!({"name": "brief", "prompt": "Be brief.", "tools": ["made"]});
    world.play(
        &UNATTENDED,
        [load("() => 'one'"), on_demo("plugin_save"), Reply::call("preset_save", preset)],
    );
    let model = Model::playing([call("made")]);
    world.run(&model, &["headless", "--preset", "brief", "Go"]).ok();
    let last = model.requests().pop().unwrap();
    assert_eq!(
        (last.system(), last.tools(), last.results()),
        ("Be brief.".into(), vec!["made".into()], vec!["one".into()])
    );
    let results = world.play(
        &UNATTENDED,
        [load("() => 'two'"), call("made"), on_demo("plugin_unload"), call("made")],
    );
    assert_eq!([&results[1], &results[3]], ["two", "one"]);
}

#[test]
fn a_plugins_hooks_commands_and_tools_cover_its_tree_and_it_is_restarted_after_a_crash() {
    let setup = tool("made", "(_, ctx) => `subagent: ${ctx.session.subagent}`")
        + &tool("spin", "() => { console.log('here goes'); for (;;); }")
        + "dsh.command({ name: 'own', run: (args) => `got ${args}` }); dsh.prompt('Mind the gap.');
           dsh.hook('tools/execute', (_, next) => next());
           dsh.loop(async (agent) => { while (await agent.owed()) await agent.perform() });";
    let world = World::new();
    world.patch("- {id: code-runtime, config: {spinSeconds: 1}}");
    let delegate = json!({"description": "Help", "prompt": "Help out", "run_in_background": false});
    let model = Model::playing([
        Reply::call("plugin_load", json!({"source": module("conversation: true", &setup)})),
        call("spin"),
        inspect("plugins"),
        Reply::call("subagent", delegate),
        Reply::calls([("made", json!({})), ("plugin_unload", json!({"name": "demo"}))]),
    ]);
    world.run(&model, &[&["headless"], &UNATTENDED[..], &["Go"]].concat()).ok();
    let requests = model.requests();
    assert!(requests[1].user_said("Mind the gap."));
    assert_has(&requests[3].results().join("|"), &["spinSeconds", "version 1 runs", "here goes"]);
    assert_has(&requests[5].results().join("|"), &["subagent: true", "a subagent cannot"]);
    let session = world.session();
    assert_eq!(world.dsh(&["resume", &session, "/own this"]).ok().trim(), "got this");
    // Its own loop and hook are running around the call that unloads it.
    assert_has(
        &resumed(&world, &[&session], [on_demo("plugin_unload"), call("made")]),
        &["there is no tool"],
    );
}

#[test]
fn loading_and_unloading_leaves_no_process_and_no_tool() {
    const CYCLES: usize = 25;
    let cycle =
        [("plugin_load", json!({"name": "demo"})), ("plugin_unload", json!({"name": "demo"}))];
    let cycles = Reply::calls(cycle.into_iter().cycle().take(2 * CYCLES));
    let (world, model) =
        (World::new(), Model::playing([load("() => 1"), cycles, Reply::say("hm").then_hang()]));
    let run = world.start(&model, &[&["headless"], &UNATTENDED[..], &["Go"]].concat());
    model.wait_for_requests(3);
    let requests = model.requests();
    assert_eq!(requests[2].results().iter().filter(|it| *it == "Unloaded demo.").count(), CYCLES);
    assert_eq!(requests[2].tools(), requests[0].tools());
    wait_until("every engine is gone", || engines(run.pid()).is_empty());
    run.kill();
}
