//! MCP servers and hooks, when the workspace is on another machine.

use super::*;
use crate::mcp::everything::http_server;

#[test]
fn only_the_users_servers_with_a_url_are_used_and_their_long_results_can_be_read_there() {
    let (world, machine) = world_and_machine();
    let (_server, port) = http_server(&world, "0");
    let program = |name: &str| json!({"command": "touch", "args": [world.workspace.join(name)]});
    let own =
        json!({"all": {"url": format!("http://127.0.0.1:{port}/mcp")}, "own": program("own")});
    world.write(world.home.join("mcp.json"), json!({"mcpServers": own}).to_string());
    world.write(".mcp.json", json!({"mcpServers": {"project": program("project")}}).to_string());
    world.patch("- {id: mcp, config: {startupWaitMs: 60000}}");
    world.dsh(&["trust"]).ok();
    let model = Model::start(|request| match &request.results()[..] {
        [] => Reply::call("mcp__all__echo", json!({"message": "x".repeat(60_000)})),
        [long] => {
            let rest = long.split_once("all of it is in ").unwrap().1;
            bash(&format!("wc -c < '{}' > size; ls > listed", rest.split_once(" …").unwrap().0))
        }
        _ => Reply::say("done"),
    });
    let ended = start(&world, &model, &[]).wait();
    ended.fails(0, &["server own", "Only servers with a url"]);
    assert_eq!((&*machine.read("size"), &*machine.read("listed")), ("60006\n", "listed\nsize\n"));
    assert!(!world.exists("own") && !world.exists("project"));
}

#[test]
fn the_users_hooks_run_there_and_those_of_the_local_folder_do_not() {
    let (world, machine) = world_and_machine();
    let hooks = |command: &str| json!({"PreToolUse": [{"hooks": [{"command": command}]}]});
    world.write(world.home.join("hooks.json"), hooks("cat > heard").to_string());
    world.write(".dsh/hooks.json", hooks("exit 2").to_string());
    world.dsh(&["trust"]).ok();
    play(&world, [bash("echo ran > made"), Reply::say("done")]);
    assert_has(&machine.read("heard"), &["echo ran", "/dev/null"]);
    assert!(machine.read("made") == "ran\n" && !world.exists("heard"));
}
