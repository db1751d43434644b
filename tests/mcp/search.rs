//! Servers with too many tools to list.

use super::*;

fn crowded(world: &World) -> Mock {
    let about = "It changes one record of the catalogue. ".repeat(5);
    let schema = json!({"type": "object", "properties": {"count": {"type": "integer"}}});
    let tool = |name: String| json!({"name": name, "description": about, "inputSchema": schema});
    let names = (0..299).map(|n| format!("record_{n}")).chain(["send_invoice".into()]);
    Mock::alone(world, json!({"page": 100, "tools": names.map(tool).collect::<Vec<_>>()}))
}

fn call(tool: &str, arguments: Value) -> Reply {
    Reply::call("mcp_call", json!({"tool": format!("mcp__mock__{tool}"), "arguments": arguments}))
}

fn search(query: &str) -> Reply {
    Reply::call("mcp_search", json!({"query": query}))
}

#[test]
fn three_hundred_tools_are_found_by_search_and_the_requests_tools_never_change() {
    let world = World::new();
    let mock = crowded(&world);
    let model = Model::playing([
        search("send an invoice"),
        search("record_12"),
        call("send_invoice", json!({"count": "2"})),
        call("send_invoice", json!({"to": "x"})),
        call("absent", json!({})),
    ]);
    world.run(&model, &["headless", "Bill them"]).ok();
    let requests = model.requests();
    assert!(requests[0].body.len() < 30_000, "{} bytes", requests[0].body.len());
    assert!(requests[0].user_said("mock, 300 tools: record_0 "));
    assert!(requests.iter().all(|it| it.json["tools"] == requests[0].json["tools"]));
    let results = requests[5].results();
    assert!(
        results[0].starts_with("mcp__mock__send_invoice:")
            && results[1].starts_with("mcp__mock__record_12:")
    );
    assert_has(&results[1], &["\"count\"", "5 of 300"]);
    assert_eq!(results[2], "send_invoice ran");
    assert_has(&results[3], &["no field to"]);
    assert_has(&results[4], &["there is no tool"]);
    assert_eq!(mock.heard("tools/call").len(), 1);
    assert_eq!(mock.heard("tools/call")[0]["params"]["arguments"], json!({"count": 2}));
    assert_eq!(of_type(&world.events(), "tool/call")[2]["data"]["name"], "mcp__mock__send_invoice");
    world.dsh(&["replay", "--rerun"]).ok();
}

#[test]
fn a_tool_that_is_not_listed_is_still_held_to_presets_and_permissions() {
    let world = World::new();
    let mock = crowded(&world);
    world.write(world.home.join("presets/careful.yml"), "without: [mcp__mock__send_invoice]");
    let direct = Reply::call("mcp__mock__send_invoice", json!({}));
    let replies = [search("invoice"), call("send_invoice", json!({})), direct];
    let results = world.play(&["--preset", "careful"], replies);
    assert_eq!(results[0], "(0 of 0 tools that match.)");
    results[1..].iter().for_each(|result| assert_has(result, &["there is no tool"]));
    let results = world.play(&["--permission", "read-only"], [call("record_1", json!({}))]);
    assert!(results[0].starts_with("Error") && mock.heard("tools/call").is_empty(), "{results:?}");
}
