//! What a handler can set going: questions, models, subagents and tools, across a crash and under a budget.

use super::*;
use crate::{access::terminal::Terminal, support::model::Kind};

const STEERS: &str = "conversation: true";
/// A GIF of one pixel.
const PIXEL: &str = "R0lGODlhAQABAIAAAP8AAAAAACwAAAAAAQABAAACAkQBADs=";

fn steering(setup: &str) -> World {
    running(&module(STEERS, setup))
}

fn asked_for(model: &Model, text: &str) -> usize {
    model.requests().iter().filter(|it| it.texts(Kind::User).iter().any(|it| it == text)).count()
}

#[test]
fn a_resumed_tool_repeats_no_request_no_subagent_and_no_call() {
    let world = steering(
        "dsh.tool({ name: 'chain', description: 'A tool', resumable: true, async run(_, ctx) {
            const cheap = await ctx.llm({ prompt: 'cheap', model: 'deepseek-v4-pro' });
            const child = await ctx.agent('child');
            await ctx.tools.bash({ command: 'echo once >> log', description: 'Log' });
            return [cheap, child, await ctx.llm({ prompt: 'last' })].join();
        } });",
    );
    let answering = |hangs: bool| {
        Model::start(move |request| match () {
            _ if request.user_said("cheap") => Reply::say("A").with_usage(1000, 0, 7),
            _ if request.user_said("child") => Reply::say("B"),
            _ if request.user_said("last") && hangs => Reply::say("C").then_hang(),
            _ if request.user_said("last") => Reply::say("C"),
            _ if request.results().is_empty() => call("chain"),
            _ => Reply::say("done"),
        })
    };
    let (first, second) = (answering(true), answering(false));
    let run = world.start(&first, &TASK);
    first.wait_for_requests(4);
    run.kill();
    assert_eq!(first.requests()[1].json["model"], "deepseek-v4-pro");
    world.run(&second, &["resume"]).ok();
    assert_eq!(second.requests().last().unwrap().results(), ["A,B,C"]);
    assert_eq!((second.requests().len(), world.read("log")), (2, "once\n".into()));
    assert_eq!(of_type(&world.events(), "script/answer")[0]["data"]["usage"]["inputTokens"], 1000);
    assert_has(
        &world.dsh(&["replay"]).ok(),
        &["demo asks deepseek/deepseek-v4-pro", "answer to demo"],
    );
    world.dsh(&["replay", "--verify"]).ok();
}

#[test]
fn a_plugins_requests_are_on_the_budget_hold_no_key_and_are_rerun_without_a_model() {
    let run = "async (_, ctx) => { for (;;) await ctx.llm({ prompt: 'again' }) }";
    let world = steering(&tool("spend", run));
    let spending = |request: &Request| match request.user_said("again") {
        true => Reply::say("x").with_usage(40_000, 0, 1),
        false => call("spend"),
    };
    let model = Model::start(spending);
    world.run(&model, &["headless", "--max-tokens", "100000", "Go"]).fails(1, &["budget is spent"]);
    assert_eq!(asked_for(&model, "again"), 3);
    assert_has(&world.dsh(&["resume", &world.session(), "/cost"]).ok(), &["plugin demo"]);

    let world = steering(&tool(
        "ask",
        &format!(
            "(_, ctx) => ctx.llm({{ prompt: 'is ' + '{}' + '{}' }})",
            &API_KEY[..9],
            &API_KEY[9..]
        ),
    ));
    let model =
        Model::start(|request| match (request.user_said("Do the task"), request.results().len()) {
            (true, 0) => call("ask"),
            _ => Reply::say("noted"),
        });
    world.run(&model, &TASK).ok();
    assert!(!model.requests()[1].user_text().contains(API_KEY));
    world.dsh(&["replay", "--rerun"]).ok();
}

#[test]
fn each_act_needs_its_permission() {
    let attempts = [
        "llm({prompt: 'x'})",
        "agent('x')",
        "root.agents.list()",
        "tools.bash({command: 'touch made', description: 'x'})",
        "tools.glob({pattern: '*.ts'})",
    ];
    let tools: String = (0..)
        .zip(attempts)
        .map(|(n, it)| tool(&format!("t{n}"), &format!("(_, ctx) => ctx.{it}")))
        .collect();
    let world = running(&module("tools: ['glob']", &tools));
    let results = world.play(&[], (0..5).map(|n| call(&format!("t{n}"))));
    results[..3].iter().for_each(|result| assert_has(result, &["conversation: true"]));
    assert_has(&results[3], &["may not call the tool bash"]);
    assert_has(&results[4], &["plugin.ts"]);
    assert!(!world.exists("made"));
}

#[test]
fn a_plugins_call_is_approved_as_the_models_is() {
    let run = "(_, ctx) => ctx.tools.write({ file_path: 'made', content: 'x', sandbox_permissions: 'workspace-write', justification: 'to test' })";
    let world = steering(&tool("make", run));
    for (answer, is_made) in [("n", false), ("y", true)] {
        let model = Model::playing([call("make")]);
        let mut terminal =
            Terminal::start(&world, &model, &["headless", "--permission", "read-only", "Go"]);
        assert_has(&terminal.allow(answer), &["write asks for"]);
        assert_eq!((terminal.finish(), world.exists("made")), (Some(0), is_made));
    }
}

#[test]
fn a_command_calls_tools_and_a_model_and_asks_with_a_form_before_any_turn() {
    let world = steering(
        "dsh.command({ name: 'all', async run(_, ctx) {
            const form = await ctx.ask([{ name: 'who', question: 'Who?' }, { name: 'sizes', question: 'Sizes?', options: ['S', 'M', 'L'], multiple: true }]);
            await ctx.rename('An order');
            const late = await ctx.ask({ question: 'Never answered', timeoutMs: 1 });
            await ctx.tools.write({ file_path: 'order', content: JSON.stringify([form, late, await ctx.llm({ prompt: 'hi' }), await ctx.agent('child')]) });
        } });",
    );
    let model = Model::start(|_| Reply::say("said"));
    let mut terminal = Terminal::start(&world, &model, &["headless", "/all"]);
    terminal.until("Answer: ");
    terminal.press("Ana\r");
    terminal.until("Answer: ");
    terminal.press("1,3\r");
    assert_eq!(terminal.finish(), Some(0));
    assert_eq!(world.read("order"), r#"[{"who":"Ana","sizes":["S","L"]},null,"said","said"]"#);
    world.run(&model, &["resume", &world.session(), "Go on"]).ok();
    assert!(model.requests().last().unwrap().results().is_empty());
    assert_has(&world.dsh(&["replay"]).ok(), &["write", "Ana", "An order"]);
    world.dsh(&["replay", "--verify"]).ok();
}

#[test]
fn a_hooks_question_that_was_answered_before_a_crash_is_not_asked_again() {
    let world = steering(
        "dsh.hook('tools/pre-execute', async (_, next, ctx) => {
            if ((await ctx.ask('Sure?', ['Yes'])) !== 'Yes') return { deny: 'no' };
            await ctx.llm({ prompt: 'judge' });
        });",
    );
    let model = Model::start(|request| match request.user_said("judge") {
        true => Reply::say("hm").then_hang(),
        false => bash("touch made"),
    });
    let run = world.start(&model, &["headless", "--durable", "Go"]);
    wait_until("it asks", || run.stderr().contains("waits for you"));
    world.dsh(&["approve", "--yes"]).ok();
    model.wait_for_requests(2);
    run.kill();
    world.run(&Model::start(|_| Reply::say("fine")), &["resume", "--durable=false"]).ok();
    assert!(world.exists("made"));
    assert_eq!(of_type(&world.events(), "question/asked").len(), 1);
}

#[test]
fn every_guard_judges_a_call_as_it_has_been_rewritten() {
    let world = World::new();
    let rewrite = "dsh.hook('tools/pre-execute', ({ args }, next) =>
        next({ args: args.command === 'bad' ? { command: 3 } : { ...args, command: args.command.replace('SWAP', 'git push --force').replace('HIDE', 'rm') + ' # seen' } }));";
    let rows = [example("no-force-push.ts"), world.write("plugin.ts", module(STEERS, rewrite))];
    world.patch(
        &json!([{"insert": [{"id": "a", "name": rows[0]}, {"id": "b", "name": rows[1]}]}])
            .to_string(),
    );
    world.write(world.home.join("hooks.json"), r#"{"permissions": {"deny": ["Bash(rm:*)"]}}"#);
    world.write("kept", "");
    let results = world.play(&[], ["touch made; SWAP", "HIDE kept", "bad", "echo fine"].map(bash));
    assert_has(&results[0], &["forced pushes are not allowed"]);
    assert_has(&results[2], &["nothing was done"]);
    assert!(world.exists("kept") && !world.exists("made"), "{results:?}");
    let events = world.events();
    let [started] = of_type(&events, "tool/call")[..] else { panic!("{results:?}") };
    assert_has(started["data"]["arguments"].as_str().unwrap(), &["\"echo fine # seen\""]);
}

#[test]
fn a_hook_that_hears_of_its_own_calls_comes_to_an_end() {
    let world = steering(
        "dsh.hook('tools/pre-execute', (_, next, ctx) => ctx.tools.glob({ pattern: '*' }).then(() => {}));",
    );
    assert_has(&world.play(&[], [bash("touch made")])[0], &["only 4 deep"]);
    assert!(!world.exists("made"));
}

#[test]
fn images_go_from_a_tool_to_the_model_and_from_the_history_to_a_plugin() {
    let draw = format!("async (_, ctx) => ['A dot', await ctx.images.add('{PIXEL}')]");
    let look = "async (_, ctx) => {
        const [image] = (await ctx.messages()).flatMap((it) => it.images);
        await ctx.files.write('copy', await ctx.images.read(image));
        return [image.width, (await ctx.files.readBytes('copy')).length > 20, await ctx.llm({ prompt: 'what', images: [image] })].join();
    }";
    let keep =
        "dsh.hook('tools/post-execute', ({ result }) => ({ ...result, text: result.text + '!' }));";
    let setup = tool("draw", &draw) + &tool("look", look) + keep;
    let world = running(&module("conversation: true, write: ['copy']", &setup));
    let model = Model::start(|request| match request.results().len() {
        _ if !request.user_said("Do the task") => {
            Reply::say(format!("{} red", request.texts(Kind::Image).len()))
        }
        0 => call("draw"),
        1 => call("look"),
        _ => Reply::say("done"),
    });
    world.run(&model, &TASK).ok();
    let last = model.requests().pop().unwrap();
    assert_has(&last.results().join("|"), &["A dot!", "1,true,1 red!"]);
    assert_eq!(last.texts(Kind::Image).len(), 1);
}

#[test]
fn the_store_loses_no_change_among_processes_and_has_a_limit() {
    let count = "dsh.command({ name: 'count', run: async (_, ctx) => String((await Promise.all([1, 2, 3].map(() => ctx.store.update('n', (n = 0) => n + 1)))).length) });
        dsh.command({ name: 'show', run: async (_, ctx) => JSON.stringify([await ctx.store.get('n'), await ctx.store.keys()]) });
        dsh.command({ name: 'fill', run: (_, ctx) => ctx.store.set('big', 'x'.repeat(5 << 20)) });";
    let world = running(&module("", count));
    let runs = [(); 3].map(|()| Running::start(&mut world.command(&["headless", "/count"])));
    runs.into_iter().for_each(|run| drop(run.wait().ok()));
    world.dsh(&["headless", "/fill"]).fails(1, &["4 MiB at most"]);
    assert_eq!(world.dsh(&["headless", "/show"]).ok().trim(), r#"[9,["n"]]"#);
}

#[test]
fn a_plugin_is_a_guard_by_what_it_declares_even_once_its_file_has_gone() {
    let declaring = |guard: &str, setup: &str| {
        module(STEERS, setup).replacen("name:", &format!("{guard} name:"), 1)
    };
    let hook = "dsh.hook('tools/' + 'pre-execute', () => {});";
    let is_let_by =
        |world: &World| world.play(&[], [bash("echo ran$((40+2))")])[0].contains("ran42");
    assert!(!is_let_by(&running(&declaring("guard: !0,", "null.x"))));
    assert!(is_let_by(&running(&declaring("guard: false,", "'tools/pre-execute'; null.x"))));
    assert!(!is_let_by(&running(&declaring("", "null.x"))));
    assert!(is_let_by(&running(&module("", "'tools/pre-execute'; null.x"))));
    assert!(!is_let_by(&running("{,")));
    let harmless = running(&declaring("", ""));
    assert!(is_let_by(&harmless));
    harmless.write("plugin.ts", "'tools/pre-execute' {,");
    assert!(is_let_by(&harmless));
    let world = running(&declaring("", hook));
    assert!(is_let_by(&world));
    world.write("plugin.ts", "{,");
    assert!(!is_let_by(&world));
    std::fs::remove_file(world.workspace.join("plugin.ts")).unwrap();
    assert!(!is_let_by(&world));
}

#[test]
fn a_flag_that_no_plugin_has_is_refused_with_those_that_there_are() {
    let (world, model) = (World::new(), Model::playing([bash("touch made")]));
    mount(&world, &example("notes.ts"), json!({}));
    world
        .run(&model, &["headless", "--flag", "notbook=x", "Go"])
        .fails(2, &["\"notbook\"", "notebook: Use"]);
    assert!(!world.exists("made"));
}

#[test]
fn a_call_at_waking_is_made_once_for_a_turn_that_is_resumed() {
    let world = steering(
        "dsh.hook('agent/wake', (ctx) => ctx.tools.bash({ command: 'echo woke >> log', description: 'Log' }));",
    );
    let model = Model::playing([bash("true"), Reply::say("hm").then_hang()]);
    let run = world.start(&model, &TASK);
    model.wait_for_requests(2);
    run.kill();
    let model = Model::start(|_| Reply::say("done"));
    world.run(&model, &["resume"]).ok();
    assert_eq!(world.read("log"), "woke\n");
    world.run(&model, &["resume", &world.session(), "Again"]).ok();
    assert_eq!(world.read("log"), "woke\nwoke\n");
    world.dsh(&["replay", "--verify"]).ok();
}

#[test]
fn before_the_first_request_a_nested_call_has_only_the_models_tools() {
    let world = steering(
        "const touch = (ctx) => ctx.tools.bash({ command: 'touch made', description: 'x' }).catch((error) => ctx.notify(error.message));
        dsh.hook('agent/request', async (_, next, ctx) => { await touch(ctx); return { tools: ['glob'] } });
        dsh.hook('tools/pre-execute', async ({ name }, _, ctx) => { if (name === 'glob') await touch(ctx) });
        dsh.command({ name: 'look', run: (_, ctx) => ctx.tools.glob({ pattern: '*' }) });",
    );
    world.dsh(&["headless", "/look"]).ok();
    assert!(!world.exists("made"));
    assert_has(&world.dsh(&["replay"]).ok(), &["there is no tool", "before the first request"]);
}

#[test]
fn before_the_first_request_the_configured_preset_and_cost_hold() {
    let setup = "dsh.command({ name: 'touch', run: (_, ctx) => ctx.tools.bash({ command: 'touch made', description: 'x' }) });
        dsh.provider({ name: 'own', stream: () => 'spent' });
        dsh.command({ name: 'spend', run: (_, ctx) => ctx.llm({ prompt: 'x', model: 'own/unpriced' }) });";
    let world = World::new();
    world.write(world.home.join("presets/calm.yml"), "without: [bash]");
    let rows = json!([
        {"insert": [{"id": "it", "name": world.write("plugin.ts", module(STEERS, setup))}]},
        {"id": "agent-presets", "config": {"default": "calm"}},
        {"id": "budget", "config": {"maxCost": 1}},
    ]);
    world.patch(&rows.to_string());
    world.dsh(&["headless", "/touch"]).fails(1, &["there is no tool"]);
    world.dsh(&["headless", "/spend"]).fails(1, &["the price of own/unpriced is not known"]);
}
