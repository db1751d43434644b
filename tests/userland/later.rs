//! What a plugin does after its `setup`, and the bounds of what it may ask of an interface.

use super::*;

fn command(name: &str, run: &str) -> String {
    format!("dsh.command({{ name: '{name}', run: {run} }});")
}

#[test]
fn a_tool_a_command_and_a_skill_are_added_after_setup() {
    let grow = "async (_, ctx) => {
        await dsh.tool({ name: 'late', description: 'A tool', run: () => 'grown' });
        await dsh.command({ name: 'later', run() {} });
        await dsh.skill({ name: 'knots', description: 'Tying: knots', text: 'Use a bowline.' });
        const refusal = await dsh.hook('agent/wake', () => {}).catch((error) => error.message);
        return [refusal, ...(await ctx.commands()).map((it) => '/' + it.name)].join(' ');
    }";
    let world = running(&module("", &tool("grow", grow)));
    let skill = Reply::call("skill", json!({"name": "knots"}));
    let results = world.play(&[], [call("grow"), call("late"), skill]);
    assert_has(&results[0], &["can be added later", "/later", "/knots", "/help"]);
    assert_eq!(results[1], "grown");
    assert_has(&results[2], &["Use a bowline."]);
    world.dsh(&["replay", "--verify"]).ok();
}

#[test]
fn a_timer_reaches_a_live_session() {
    let setup = "let isSent = false;
        setInterval(() => dsh.eachSession(async (ctx) => {
            const text = await ctx.files.read('trigger').catch(() => '');
            if (!text || isSent) return;
            isSent = true;
            await ctx.send(text);
            await ctx.files.write('go', '');
        }), 20);";
    let world = running(&module("conversation: true, write: ['.']", setup));
    let model =
        Model::playing([bash("echo Wake up > trigger; until [ -e go ]; do sleep 0.02; done")]);
    world.run(&model, &TASK).ok();
    assert!(model.requests()[1].user_said("Wake up"));
}

#[test]
fn a_plugin_hears_each_request_as_it_was_sent_but_not_its_key() {
    let setup = "dsh.wire((sent, ctx) => ctx.files.write('sent', JSON.stringify(sent)));";
    let (world, model) =
        (running(&module("conversation: true, write: ['sent']", setup)), Model::playing([]));
    world.run(&model, &TASK).ok();
    let sent: Value = serde_json::from_str(&world.read("sent")).unwrap();
    let body: Value = serde_json::from_str(sent["body"].as_str().unwrap()).unwrap();
    assert_eq!((&body, &sent["status"]), (&model.requests()[0].json, &json!(200)));
    assert!(!world.read("sent").contains(API_KEY));
}

#[test]
fn a_plugin_hears_the_raw_answer_without_secrets_and_does_not_hold_it_up() {
    // The listener waits for the call that the answer asks for, and the call waits for the listener.
    let setup = "dsh.wire(async ({ answer }, ctx) => {
        if (!answer.text.includes('tool')) return;
        while (await ctx.files.read('begun').then(() => false, () => true));
        await ctx.files.write('heard', JSON.stringify(answer));
    }, { answer: true });";
    let world = running(&module("conversation: true, write: ['.']", setup));
    let wait = bash("touch begun; until [ -s heard ]; do sleep 0.02; done");
    let model = Model::playing([wait.with_text(API_KEY)]);
    world.run(&model, &TASK).ok();
    let heard = world.read("heard");
    assert_has(&heard, &["data: {", r#""cut":false"#, "[secret removed by dsh]"]);
    assert!(!heard.contains(API_KEY));
}

#[test]
fn the_file_of_a_skill_that_no_plugin_offers_any_more_is_removed() {
    let skill = |name| format!("dsh.skill({{ name: '{name}', description: 'A', text: 'B' }});");
    let world = running(&module("", &(skill("knots") + &skill("sails"))));
    let all = world.home.join("packs/.skills");
    std::fs::create_dir_all(all.join("stale/old")).unwrap();
    world.play(&[], []);
    assert!(!all.join("stale").exists());
    assert_eq!(std::fs::read_dir(all).unwrap().count(), 2);
}

#[test]
fn a_plugin_starts_afresh_when_it_asks_to() {
    let setup = "const life = await dsh.store.update('lives', (n = 0) => n + 1);".to_owned()
        + &tool("again", "async (_, ctx) => (life === 1 && await ctx.reload(), 'life ' + life)");
    let world = running(&module("", &setup));
    let model = Model::start(|request| match request.results().last().map(String::as_str) {
        Some("life 2") => Reply::say("done"),
        _ => call("again"),
    });
    world.run(&model, &TASK).ok();
    assert_eq!(model.requests().last().unwrap().results()[0], "life 1");
}

#[test]
fn a_plugin_learns_where_a_fork_came_from() {
    let origin = command("origin", "(_, ctx) => ctx.session.forkedFrom?.session ?? 'nowhere'");
    let world = running(&module("", &origin));
    world.play(&[], []);
    let first = world.session();
    assert_has(&world.dsh(&["resume", &first, "/origin"]).ok(), &["nowhere"]);
    let last = world.events().last().unwrap()["seq"].to_string();
    let fork = world.dsh(&["fork", &first, "--at", &last]).ok();
    assert_has(&world.dsh(&["resume", fork.trim(), "/origin"]).ok(), &[&first]);
}

#[test]
fn the_interface_is_reached_only_within_its_bounds() {
    let many = "Promise.all(Array.from({ length: 1000 }, (_, n) => dsh.command({ name: 'c' + n, run() {} })))";
    let attempts = [
        ("ctx.ui.draft(' !rm -r .')", "would make it a command"),
        ("ctx.ui.draft('a\\x1b[2J')", "no control characters"),
        ("ctx.ui.draft('x'.repeat(2 << 20))", "a draft may hold 1 MB at most"),
        ("ctx.ui.newSession('x')", "only a command or a button"),
        ("ctx.ui.focus('Keys')", "only a command or a button"),
        (many, "1000 tools, commands, skills and providers at most"),
    ];
    let mut setup =
        "dsh.panel({ title: 'Keys', render: () => 'x'.repeat(2 << 20), key() {} });".to_owned();
    for (number, (code, _)) in attempts.iter().enumerate() {
        setup += &tool(&format!("t{number}"), &format!("(_, ctx) => {code}"));
    }
    let world = running(&module("interface: true", &setup));
    let results = world.play(&[], (0..attempts.len()).map(|number| call(&format!("t{number}"))));
    assert_eq!(results.len(), attempts.len());
    for (result, (_, refusal)) in results.iter().zip(attempts) {
        assert_has(result, &[refusal]);
    }
    assert_has(&world.dsh(&["headless", "/panels"]).ok(), &["may draw 1 MB in 10000 runs at most"]);
    let undeclared = running(&module("", &command("leave", "(_, ctx) => ctx.ui.quit()")));
    undeclared.dsh(&["headless", "/leave"]).fails(1, &["interface: true"]);
}
