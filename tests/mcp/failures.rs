//! Servers with odd tools, and servers that are noisy, slow, dead or wrong.

use rustix::process::Signal;

use super::*;

fn tool(name: &str, schema: Value) -> Value {
    json!({"name": name, "inputSchema": schema})
}

#[test]
fn dotted_and_long_names_become_legal_distinct_and_route_back() {
    let (world, long) = (World::new(), "l".repeat(90));
    let names = ["a.b", "a/b", "a_b", &long];
    Mock::alone(&world, json!({"tools": names.map(|name| tool(name, json!({})))}));
    let model = Model::start(|request| match request.results().len() {
        0 => Reply::calls(served(request).into_iter().map(|name| (name, json!({})))),
        _ => done(),
    });
    world.run(&model, &["headless", "Call all"]).ok();
    let last = model.requests().pop().unwrap();
    let hashed = |name: &str, start: &str| {
        let script = format!("printf 'mock\\0%s' '{name}' | sha256sum | head -c 12");
        let hash = world.program("bash").args(["-c", &script]).output().unwrap().stdout;
        (format!("{start}_{}", String::from_utf8(hash).unwrap()), format!("{name} ran"))
    };
    let mut expected = vec![
        hashed("a.b", "mcp__mock__a_b"),
        hashed("a/b", "mcp__mock__a_b"),
        ("mcp__mock__a_b".into(), "a_b ran".into()),
        hashed(&long, &format!("mcp__mock__{}", &long[..40])),
    ];
    expected.sort();
    assert_eq!(served(&last).into_iter().zip(last.results()).collect::<Vec<_>>(), expected);
}

#[test]
fn a_bare_schema_is_mended_and_a_malformed_one_costs_only_its_tool() {
    let world = World::new();
    let either = json!({"anyOf": [{"properties": {"a": {"type": "array"}}}, {"required": null}]});
    let tools = [
        tool("act", json!({"type": "object"})),
        tool("either", either),
        tool("text", json!("not a schema")),
        tool("wide", json!({"anyOf": vec![json!({}); 25_000]})),
        tool("typo", json!({"properties": {"n": {"type": "int"}}})),
    ];
    Mock::alone(&world, json!({"tools": tools}));
    let model = Model::playing([act(json!({})), done()]);
    let ended = world.run(&model, &["headless", "Act"]);
    ended.fails(
        0,
        &["the tool \"text\" is left out", "\"typo\"", "\"int\" is not a type", "over 64 KiB"],
    );
    let last = model.requests().pop().unwrap();
    assert_eq!(served(&last), ["mcp__mock__act", "mcp__mock__either"]);
    assert_eq!(last.results(), ["act ran"]);
    let schemas = [r#"{"type":"object","properties":{}}"#, r#"{"a":{"type":"array","items":{}}}"#];
    assert_has(&last.json["tools"].to_string(), &schemas);
}

#[test]
fn a_banner_and_a_flood_of_stderr_do_no_harm() {
    let world = World::new();
    Mock::alone(&world, json!({"noisy": true}));
    let model = Model::playing([act(json!({})), done()]);
    assert_eq!(world.run(&model, &["headless", "Act"]).ok(), "Done.\n");
    assert_eq!(model.requests()[1].results(), ["act ran"]);
}

#[test]
fn silent_dead_and_missing_servers_do_not_hold_up_a_run() {
    let world = World::new();
    let silent = Mock::new(&world, "silent", json!({"after": "/nonexistent"}));
    let dead = json!({"command": "bash", "args": ["-c", "echo Usage: dead KEY; echo no licence found >&2; read; exit 3"]});
    let others = json!({"dead": dead, "missing": {"command": "no-such-server"}, "away": {"url": "http://127.0.0.1:0/mcp"}});
    install(&world, others);
    let model = Model::start(|_| done());
    let said = [
        "Usage: dead KEY",
        "no licence found",
        "exit code 3",
        "cannot start no-such-server",
        "server away",
    ];
    world.run(&model, &["headless", "Hello"]).fails(0, &said);

    install(&world, json!({"silent": silent.entry}));
    world.patch("- {id: mcp, config: {startupWaitMs: 200}}");
    world.run(&model, &["headless", "Hello"]).fails(0, &["silent", "slow to start"]);
    silent.wait_until_gone();
}

#[test]
fn a_server_that_must_start_stops_the_turn_if_it_does_not() {
    let world = World::new();
    let config = "{serverName: db, transport: stdio, command: 'false', failOnStartupError: true}";
    world.patch(&format!("- insert: [{{id: db, name: mcp-client, config: {config}}}]"));
    let model = Model::playing([]);
    world.run(&model, &["headless", "Hello"]).fails(1, &["db has failOnStartupError"]);
    assert!(model.requests().is_empty());
}

#[test]
fn malformed_and_oversized_frames_fail_one_call_at_most() {
    let world = World::new();
    let mock = Mock::alone(&world, json!({}));
    let lines = [
        "{\"jsonrpc\": \"2.0\", \"id\"",
        "[1, 2]",
        "{\"jsonrpc\":\"2.0\",\"id\":9999,\"result\":{}}",
    ];
    let odd = json!({"content": [{"type": "hologram"}, {"type": "image", "data": "?"}, {"type": "text", "text": "kept"}]});
    let results = world.play(
        &[],
        [
            act(json!({"lines": lines})),
            act(json!({"pad": 17 << 20})),
            act(json!({"result": {"content": 7}})),
            act(json!({"result": odd})),
            act(json!({"result": {"content": [], "structuredContent": {"n": 1}}})),
            act(json!({"pad": 200_000})),
            act(json!({"fail": 2_000_000})),
            done(),
        ],
    );
    assert_eq!(results[0], "act ran");
    assert_has(&results[1], &["Error: ", "over the limit of 16"]);
    assert_has(&results[2], &["Error: ", "no content"]);
    assert_has(&results[3], &["hologram", "an image that cannot be shown", "kept"]);
    assert_eq!(results[4], "{\"n\":1}");
    let spill = results[5].split_once("all of it is in ").unwrap().1.split_once(" …").unwrap().0;
    assert!(results[5].len() < 51_000 && world.read(spill).len() == 200_007);
    assert!(results[6].contains("the server mock says") && results[6].len() < 5000);
    assert!(mock.log().iter().any(|heard| heard["error"]["code"] == -32600));
    assert_eq!(mock.pids().len(), 1);
}

#[test]
fn a_changed_list_is_offered_in_the_next_request() {
    let world = World::new();
    Mock::alone(&world, json!({}));
    let new = Reply::call("mcp__mock__new", json!({}));
    let model = Model::playing([act(json!({"become": ["new"]})), new, look(), done()]);
    world.run(&model, &["headless", "Change"]).ok();
    let last = model.requests().pop().unwrap();
    assert_eq!(served(&last), ["mcp__mock__new"]);
    assert_eq!(last.results()[..2], ["act ran", "new ran"]);
    assert_has(&last.results()[2], &["there is no tool"]);
}

#[test]
fn a_server_that_dies_is_started_again_and_its_call_is_not_repeated() {
    let world = World::new();
    let mock = Mock::alone(&world, json!({}));
    let model = Model::playing([act(json!({"exit": 1})), look(), done()]);
    world.run(&model, &["headless", "Crash it"]).ok();
    let requests = model.requests();
    assert_has(&requests[2].results()[0], &["may have had its effect"]);
    assert_eq!(requests[2].results()[1], "look ran");
    assert_eq!(requests[1].json["tools"], requests[0].json["tools"]);
    assert_eq!((mock.pids().len(), mock.heard("tools/call").len()), (2, 2));
}

#[test]
fn its_tools_go_when_the_attempts_run_out() {
    let world = World::new();
    let mut config = Mock::new(&world, "mock", json!({})).entry;
    (config["serverName"], config["transport"]) = (json!("mock"), json!("stdio"));
    config["reconnect"] = json!({"maxAttempts": 0});
    world.patch(&format!("{PATIENT}- insert: [{{id: m, name: mcp-client, config: {config}}}]"));
    let model = Model::playing([act(json!({"exit": 4})), done()]);
    world.run(&model, &["headless", "Crash it"]).fails(0, &["is not used", "exit code 4"]);
    assert!(served(&model.requests()[1]).is_empty());
}

#[test]
fn a_silent_call_is_cancelled_in_time_and_one_that_reports_progress_is_not() {
    let world = World::new();
    let mut mock = Mock::new(&world, "mock", json!({}));
    mock.entry["toolCallTimeoutMs"] = json!(1500);
    install(&world, json!({"mock": mock.entry}));
    let results = world.play(&[], [act(json!({"hang": true})), act(json!({"beats": 8})), done()]);
    assert_has(&results[0], &["was cancelled", "silent for"]);
    assert_eq!(results[1], "act ran");
    let cancelled = mock.heard("notifications/cancelled");
    assert_eq!(cancelled[0]["params"]["requestId"], mock.heard("tools/call")[0]["id"]);
}

#[test]
fn an_interrupt_cancels_the_call_at_the_server() {
    let world = World::new();
    let mock = Mock::alone(&world, json!({}));
    let model = Model::playing([act(json!({"hang": true}))]);
    let running = world.start(&model, &["headless", "Hang"]);
    wait_until("the call arrives", || !mock.heard("tools/call").is_empty());
    running.signal(Signal::INT);
    assert_eq!(running.wait().code, 130);
    let cancelled = mock.heard("notifications/cancelled");
    assert_eq!(cancelled[0]["params"]["requestId"], mock.heard("tools/call")[0]["id"]);
}

#[test]
fn after_a_kill_no_server_is_left_and_only_the_unstarted_call_runs() {
    let world = World::new();
    let mock = Mock::alone(&world, json!({"stubborn": true}));
    let calls = [("mcp__mock__act", json!({"hang": true})), ("mcp__mock__look", json!({}))];
    let model = Model::playing([Reply::calls(calls), done()]);
    let running = world.start(&model, &["headless", "Hang"]);
    wait_until("the call arrives", || !mock.heard("tools/call").is_empty());
    running.kill();
    mock.wait_until_gone();
    world.run(&model, &["resume"]).ok();
    let results = model.requests()[1].results();
    assert_has(&results[0], &["outcome of this call is unknown"]);
    assert_eq!((&*results[1], mock.heard("tools/call").len()), ("look ran", 2));
    mock.wait_until_gone();
}

#[test]
fn twenty_subagents_share_one_server() {
    let world = World::new();
    let mock = Mock::alone(&world, json!({"stubborn": true}));
    let model =
        Model::start(|request| match (request.results().len(), request.user_said("Child")) {
            (0, true) => act(json!({})),
            (0, false) => Reply::calls(
                (0..20).map(|_| ("subagent", json!({"description": "One", "prompt": "Child"}))),
            ),
            _ => done(),
        });
    world.run(&model, &["headless", "Fan out"]).ok();
    assert_eq!((mock.pids().len(), mock.heard("tools/call").len()), (1, 20));
    mock.wait_until_gone();
}

#[test]
fn a_resume_sends_the_same_tools_whichever_server_is_late() {
    let world = World::new();
    let gate = world.root.path().join("gate");
    let tools = ["z", "a", "m"].map(|name| tool(name, json!({})));
    let mock = Mock::new(&world, "mock", json!({"after": gate, "instructions": "Be kind."}));
    let other = Mock::new(&world, "other", json!({"tools": tools}));
    install(&world, json!({"other": other.entry, "mock": mock.entry}));
    world.write(&gate, "");
    let opened = gate.clone();
    let model =
        Model::start(move |request| match (request.user_said("Again"), request.results().len()) {
            (true, 0) => {
                std::fs::write(&opened, "").unwrap();
                look()
            }
            _ => done(),
        });
    world.run(&model, &["headless", "Hello"]).ok();

    std::fs::remove_file(gate).unwrap();
    let other =
        Mock::new(&world, "other", json!({"tools": tools.iter().rev().collect::<Vec<_>>()}));
    install(&world, json!({"mock": mock.entry, "other": other.entry}));
    world.patch("- {id: mcp, config: {startupWaitMs: 0}}");
    world.run(&model, &["resume", &world.session(), "Again"]).ok();
    let requests = model.requests();
    assert_eq!(served(&requests[0]).len(), 5);
    assert!(requests.iter().all(|it| it.json["tools"] == requests[0].json["tools"]));
    assert_eq!(requests[2].user_text().matches("Be kind.").count(), 1);
    assert_eq!(requests[2].results(), ["look ran"]);
}

#[test]
fn a_server_with_no_initialize_is_discovered() {
    let world = World::new();
    let mock = Mock::alone(&world, json!({"modern": true}));
    assert_eq!(world.play(&[], [look(), done()]), ["look ran"]);
    assert_has(&mock.heard("tools/call")[0]["params"]["_meta"].to_string(), &["2026-07-28"]);
}

#[test]
fn a_union_of_many_actions_stays_flat() {
    let world = World::new();
    let actions: Vec<_> = (0..100).map(|number| json!({"const": number})).collect();
    let branches: Vec<_> = actions.iter().map(|it| json!({"properties": {"action": it}})).collect();
    Mock::alone(&world, json!({"tools": [{"name": "act", "inputSchema": {"oneOf": branches}}]}));
    let model = Model::playing([done()]);
    world.run(&model, &["headless", "Hello"]).ok();
    let flat = json!({"action": {"anyOf": actions}}).to_string();
    assert_has(&model.requests()[0].json.to_string(), &[&flat]);
}
