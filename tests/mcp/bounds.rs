//! Servers' tools under plan mode, permissions, presets, code mode, subagents and a rerun.

use super::*;
use crate::access::terminal::Terminal;

fn calls(mock: &Mock) -> Vec<Value> {
    mock.heard("tools/call").iter().map(|call| call["params"]["name"].clone()).collect()
}

#[test]
fn only_tools_that_read_run_in_plan_mode_and_in_read_only_mode() {
    let world = World::new();
    let mock = Mock::alone(&world, json!({}));
    let results = world.play(&["--permission", "read-only"], [act(json!({})), look(), done()]);
    assert_has(&results[0], &["needs the user's approval"]);
    let model = Model::playing([act(json!({})), look(), done()]);
    world.run(&model, &["headless", "--permission", "danger-full-access", "/plan it"]).ok();
    assert_has(&model.requests()[2].results()[0], &["nothing may be changed in plan mode"]);
    assert_eq!(calls(&mock), ["look", "look"]);
}

#[test]
fn a_tool_that_may_change_things_is_refused_unless_it_was_approved_beforehand() {
    let world = World::new();
    let mut mock = Mock::new(&world, "mock", json!({}));
    mock.entry.as_object_mut().unwrap().remove("autoApprove");
    install(&world, json!({"mock": mock.entry}));
    let model = Model::playing([act(json!({})), look(), done()]);
    world.run(&model, &["headless", "Act"]).fails(0, &["nobody to ask", "autoApprove"]);
    for (listed, so_far) in [("other", &["look"][..]), ("act", &["look", "act"])] {
        mock.entry["autoApprove"] = json!([listed]);
        install(&world, json!({"mock": mock.entry}));
        world.play(&[], [act(json!({})), done()]);
        assert_eq!(calls(&mock), so_far);
    }
    world.dsh(&["mcp", "add", "--auto-approve", "other", "--", "server"]).ok();
    let saved: Value = serde_json::from_str(&world.read(world.home.join("mcp.json"))).unwrap();
    assert_eq!(saved["mcpServers"]["other"]["autoApprove"], true);
}

#[test]
fn an_allowance_covers_one_tool_with_any_arguments() {
    let world = World::new();
    let tools = ["act", "other"].map(|name| json!({"name": name, "inputSchema": {}}));
    let mut mock = Mock::new(&world, "mock", json!({"tools": tools}));
    mock.entry["autoApprove"] = json!(false);
    install(&world, json!({"mock": mock.entry}));
    let model = Model::playing([act(json!({"pad": 1})), act(json!({"pad": 2})), done()]);
    let mut terminal = Terminal::start(&world, &model, &["headless", "Act"]);
    assert_has(&terminal.allow("a"), &["outside the sandbox", "any call to mcp__mock__act"]);
    assert_eq!(terminal.finish(), Some(0));
    world.play(&[], [Reply::call("mcp__mock__other", json!({})), act(json!({})), done()]);
    assert_eq!(calls(&mock), ["act", "act", "act"]);
}

#[test]
fn a_preset_chooses_among_them_and_minimal_starts_no_server() {
    let world = World::new();
    let mock = Mock::alone(&world, json!({}));
    let results = world.play(&["--preset", "minimal"], [look(), done()]);
    assert_has(&results[0], &["there is no tool"]);
    assert!(mock.pids().is_empty());

    world.write(world.home.join("presets/few.yml"), "tools: [read, 'mcp__mock__l*']");
    let model = Model::playing([act(json!({})), done()]);
    world.run(&model, &["headless", "--preset", "few", "Act"]).ok();
    assert_eq!(model.requests()[0].tools(), ["read", "mcp__mock__look"]);
    assert!(calls(&mock).is_empty());
}

#[test]
fn code_calls_them_and_gets_long_results_whole() {
    let world = World::new();
    Mock::alone(&world, json!({}));
    let code = "return (await tools.mcp__mock__act({pad: 100000})).length";
    let model = Model::playing([Reply::call("run_code", json!({"code": code})), done()]);
    world.run(&model, &["headless", "--preset", "code", "Act"]).ok();
    let last = model.requests().pop().unwrap();
    assert_eq!(last.tools(), ["run_code"]);
    assert_has(&last.user_text(), &["mcp__mock__act(args"]);
    assert_has(&last.results()[0], &["100007"]);
}

#[test]
fn a_subagent_keeps_to_its_filter() {
    let world = World::new();
    let mock = Mock::alone(&world, json!({"instructions": "Be kind."}));
    let kinds = [
        ("none", "disallowedTools: mcp__mock", 0),
        ("starred", "disallowedTools: mcp__mock__*", 0),
        ("one", "tools: Read, mcp__mock__look", 1),
        ("reader", "read-only: true", 2),
    ];
    for (name, rule, offered) in kinds {
        let definition = format!("---\ndescription: A kind\n{rule}\n---\nWork.");
        world.write(world.home.join(format!("agents/{name}.md")), definition);
        let start = json!({"description": "One", "prompt": "Child", "agent": name});
        let model =
            Model::playing([Reply::call("subagent", start), act(json!({})), done(), done()]);
        world.run(&model, &["headless", "Delegate"]).ok();
        let child = &model.requests()[2];
        assert_eq!(
            (served(child).len(), child.user_said("Be kind.")),
            (offered, offered > 0),
            "{name}"
        );
        assert_has(&child.results()[0], &["Error: "]);
    }
    assert!(calls(&mock).is_empty());
}

#[test]
fn a_rerun_starts_no_server() {
    let world = World::new();
    let mock = Mock::alone(&world, json!({"instructions": "Be kind."}));
    world.play(&[], [act(json!({})), look(), bash("echo hi > made"), done()]);
    assert_has(&world.dsh(&["replay", "--rerun"]).ok(), &["no difference"]);
    assert_eq!(mock.pids().len(), 1);
}

#[test]
fn structured_content_is_shown_beside_a_text_that_does_not_repeat_it() {
    let world = World::new();
    Mock::alone(&world, json!({}));
    let answer = |text: &str, data| {
        let content = json!([{"type": "text", "text": text}]);
        act(json!({"result": {"content": content, "structuredContent": data}}))
    };
    let replies = [
        answer("1 row", json!({"id": "T-771"})),
        answer("{ \"n\": 1 }", json!({"n": 1})),
        answer("plain", json!({"result": "plain"})),
    ];
    assert_eq!(world.play(&[], replies), ["1 row\n{\"id\":\"T-771\"}", "{ \"n\": 1 }", "plain"]);
}

#[test]
fn a_call_is_fitted_to_the_schema_and_a_field_that_it_lacks_is_not_sent() {
    let world = World::new();
    let fields = json!({"count": {"type": "integer"}, "note": {"type": ["string", "null"]}});
    let tool = json!({"name": "act", "inputSchema": {"type": "object", "properties": fields}});
    let mock = Mock::alone(&world, json!({"tools": [tool]}));
    let calls = [json!({"count": "3", "note": null}), json!({"count": 3, "dry_run": true})];
    assert_has(&world.play(&[], calls.map(act))[1], &["no field dry_run"]);
    let sent: Vec<_> =
        mock.heard("tools/call").iter().map(|it| it["params"]["arguments"].clone()).collect();
    assert_eq!(sent, [json!({"count": 3, "note": null})]);
}

#[test]
fn a_tool_that_the_provider_refuses_is_left_out_and_the_others_stay() {
    let world = World::new();
    let tool = |name, fields| json!({"name": name, "inputSchema": {"type": "object", "properties": fields}});
    let text = json!({"type": "string", "pattern": r"^[^\p{Cc}]*$"});
    let mendable = json!({"text": text, "pair": {"type": "array", "items": [{"type": "number"}]}});
    let tools = [tool("a", json!({"b[]": {}})), tool("b", json!({})), tool("c", mendable)];
    Mock::alone(&world, json!({"tools": tools}));
    let model = Model::start(|request| {
        let place = |name| request.tools().iter().position(|tool| tool == name);
        match (place("mcp__mock__a"), place("mcp__mock__b")) {
            (Some(n), _) => {
                Reply::error(400, format!("tools.{n}.custom.input_schema.properties: bad key"))
            }
            (_, Some(_)) => Reply::error(400, "Invalid schema for function 'mcp__mock__b'"),
            _ => done(),
        }
    });
    world
        .run(&model, &["headless", "Hi"])
        .fails(0, &["mcp__mock__a is left out", "mcp__mock__b is left out"]);
    let last = model.requests().pop().unwrap();
    assert_eq!(served(&last), ["mcp__mock__c"]);
    let fields =
        &last.json["tools"].as_array().unwrap().last().unwrap()["input_schema"]["properties"];
    assert_eq!(fields["text"], json!({"type": "string"}));
    assert_eq!(fields["pair"]["items"], json!({"anyOf": [{"type": "number"}]}));

    let model = Model::start(|_| Reply::error(400, "tools.0.input_schema: unsupported"));
    world.run(&model, &["headless", "Hi"]).fails(1, &["unsupported"]);
    assert_eq!(model.requests().len(), 1, "one of dsh's own tools was left out");
}
