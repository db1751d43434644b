//! Where servers are configured, `dsh mcp`, trust, and keys.

use super::*;

fn listed(world: &World) -> Vec<Value> {
    serde_json::from_str(&world.dsh(&["mcp", "list", "--json"]).ok()).unwrap()
}

#[test]
fn add_and_remove_change_one_server_and_keep_the_rest_of_the_file() {
    let world = World::new();
    let file = world.home.join("mcp.json");
    assert_has(&world.dsh(&["mcp", "list"]).ok(), &["dsh mcp add"]);
    world.write(&file, "\u{feff}{\"theme\": \"é\",\r\n \"mcpServers\": {}}\r\n");
    let script = world.write("my server.js", "");
    world.dsh(&["mcp", "add", "one", "-e", "A=b=c", "--", "node", "my server.js", "--fast"]).ok();
    world.dsh(&["mcp", "add", "two", "http://127.0.0.1:0/mcp", "-H", "X-Team: blue"]).ok();
    let saved = || serde_json::from_str::<Value>(&world.read(&file)).unwrap();
    let one = json!({"command": "node", "args": [script, "--fast"], "env": {"A": "b=c"}});
    let two =
        json!({"type": "http", "url": "http://127.0.0.1:0/mcp", "headers": {"X-Team": "blue"}});
    assert_eq!(saved(), json!({"theme": "é", "mcpServers": {"one": one, "two": two}}));

    world.dsh(&["mcp", "add", "one", "other"]).fails(1, &["already", "remove it first"]);
    world.dsh(&["mcp", "add", "a b", "other"]).fails(2, &["letters, digits"]);
    world.dsh(&["mcp", "remove", "three"]).fails(1, &["no server \"three\"", "--project"]);
    world.dsh(&["mcp", "add", "--project", "p", "-e", "API_KEY=abc", "x"]).fails(2, &["shared"]);
    world.dsh(&["mcp", "remove", "one"]).ok();
    assert_eq!(saved(), json!({"theme": "é", "mcpServers": {"two": two}}));

    world.write(&file, "{\"mcpServers\": {};}");
    world.dsh(&["mcp", "add", "one", "x"]).fails(1, &["mcp.json", "line 1"]);
    assert_eq!(world.read(&file), "{\"mcpServers\": {};}");
    assert_has(listed(&world)[0]["problem"].as_str().unwrap(), &["not valid JSON"]);
}

#[test]
fn add_takes_other_clients_scopes_and_no_address_for_a_program() {
    let world = World::new();
    world.dsh(&["mcp", "add", "--scope", "project", "ours", "--", "server"]).ok();
    world.dsh(&["mcp", "add", "-s", "user", "mine", "--", "server"]).ok();
    assert_has(&world.read(".mcp.json"), &["ours"]);
    assert_has(&world.read(world.home.join("mcp.json")), &["mine"]);
    world.dsh(&["mcp", "add", "web", "localhost:3000/mcp"]).fails(2, &["starts with http://"]);
}

#[test]
fn a_wrong_entry_is_explained_and_the_others_work() {
    let world = World::new();
    let servers = json!({
        "a": {"command": "x", "args": "--one"},
        "b": {"command": "${NOT_SET}"},
        "c": {"type": "sse", "url": "http://127.0.0.1:0/sse"},
        "d": {},
        "e": {"command": "x", "disabled": true},
        "f": {"command": "bash", "args": ["-c", "echo no licence >&2; exit 3"]},
        "mock": Mock::new(&world, "mock", json!({})).entry,
    });
    install(&world, servers);
    let listed = listed(&world);
    let said = [
        "\"args\" has the wrong type",
        "NOT_SET is not set",
        "streamable HTTP",
        "either",
        "no licence",
    ];
    for (server, words) in listed.iter().zip(said) {
        assert_has(server["problem"].as_str().unwrap(), &[words]);
    }
    assert_eq!(listed[5]["tools"], json!(["mcp__mock__act", "mcp__mock__look"]));
    assert_has(&world.dsh(&["headless", "/mcp"]).ok(), &["mock  ready · 2 tools", "d     failed"]);
}

#[test]
fn a_server_whose_switch_is_in_quotes_is_not_started() {
    let world = World::new();
    let mut mock = Mock::new(&world, "mock", json!({}));
    mock.entry["disabled"] = json!("true");
    install(&world, json!({"mock": mock.entry}));
    assert_has(
        listed(&world)[0]["problem"].as_str().unwrap(),
        &["\"disabled\" has the wrong type"],
    );
    assert!(mock.pids().is_empty());
}

#[test]
fn a_projects_servers_wait_for_trust_and_the_agent_cannot_change_them() {
    let world = World::new();
    Mock::alone(&world, json!({"label": "home "}));
    let project = Mock::new(&world, "project", json!({"label": "project "}));
    let text = json!({"mcpServers": {"mock": project.entry}}).to_string();
    world.write(".mcp.json", &text);
    let model = Model::playing([look(), act(json!({"tell": true})), done()]);
    world.run(&model, &["headless", "Look"]).fails(0, &["dsh trust"]);
    let results = model.requests()[2].results();
    assert!(results[0] == "home look ran" && project.pids().is_empty());
    assert!(results[1].ends_with("/user\"]"), "it ran in an untrusted folder: {}", results[1]);

    world.dsh(&["trust"]).ok();
    world.play(&[], [bash("echo {} > .mcp.json")]);
    assert_eq!(world.play(&[], [look(), done()])[0], "project look ran");
}

#[test]
fn keys_reach_their_server_and_nothing_else() {
    let mut world = World::new();
    let keys = ["made-up-in-env", "made-up-in-flag", "made-up-in-url", "made-up-in-variable"];
    world.set_env("TRACKER_TOKEN", keys[3]);
    let mut entry = Mock::new(&world, "mock", json!({})).entry;
    let more =
        [json!("--api-key"), json!(keys[1]), json!(format!("postgres://ana:{}@db/x", keys[2]))];
    entry["args"].as_array_mut().unwrap().extend(more);
    entry["env"] = json!({"SERVICE_TOKEN": keys[0], "TEAM": "a-long-ordinary-word"});
    let mut row = entry.clone();
    entry["env"]["OTHER"] = json!("${TRACKER_TOKEN}");
    install(&world, json!({"mock": entry}));
    let model = Model::playing([act(json!({"tell": true})), done()]);
    let ended = world.run(&model, &["headless", "Tell"]);
    let told = &model.requests()[1].results()[0];
    assert_eq!(told.matches("[secret removed by dsh]").count(), 4, "{told}");
    assert!(told.contains("a-long-ordinary-word") && !told.contains("DEEPSEEK_API_KEY"));

    (row["serverName"], row["transport"]) = (json!("mock"), json!("stdio"));
    let secret_path = "madeUp0123456789abcdefghij";
    let url = format!("http://127.0.0.1:0/s/{secret_path}/mcp");
    let http = json!({"serverName": "web", "transport": "streamable-http", "url": url, "headers": {"X-Own": keys[0]}});
    world.patch(&format!(
        "- insert: [{{id: m, name: mcp-client, config: {row}}}, {{id: w, name: mcp-client, config: {http}}}]"
    ));
    let shown = [["replay", "--json"], ["mcp", "list"], ["headless", "--dump-config"]];
    let shown = shown.map(|args| world.dsh(&args).ok()).concat() + &ended.stderr;
    for key in keys.into_iter().chain([secret_path]) {
        assert!(!shown.contains(key), "{key} is shown");
    }
}
