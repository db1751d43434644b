//! What a server asks of dsh: its roots, and answers from the user.

use std::time::{Duration, Instant};

use super::*;
use crate::access::terminal::Terminal;

fn install_official(world: &World, folders: &[&Path]) {
    let script = official(world);
    let (args, env) =
        ([&[&*script], folders].concat(), json!({"NODE_PATH": everything::packages()}));
    install(
        world,
        json!({"shop": {"command": node(), "args": args, "env": env, "toolCallTimeoutMs": 3000}}),
    );
}

fn call(tool: &str) -> Reply {
    Reply::call(format!("mcp__shop__{tool}"), json!({}))
}

#[test]
fn the_roots_are_the_folders_among_a_servers_arguments_or_else_the_workspace() {
    let world = World::new();
    for (folders, root) in [(&[][..], &world.workspace), (&[&*world.user], &world.user)] {
        install_official(&world, folders);
        let roots = json!({"roots": [{"uri": format!("file://{}", root.display())}]});
        assert_eq!(world.play(&[], [call("roots")]), [roots.to_string()]);
    }
    install_official(&world, &[&world.user, "~/notes".as_ref()]);
    let told = world.play(&[], [call("roots")]);
    assert!(!told[0].contains("file://"), "{told:?}");
}

#[test]
fn the_user_answers_a_servers_form_at_leisure_or_declines() {
    let world = World::new();
    install_official(&world, &[]);
    let model = Model::playing([call("order"), call("order")]);
    let mut terminal = Terminal::start(&world, &model, &["headless", "Order"]);
    assert_has(&terminal.until("Answer: "), &["The MCP server shop asks: Your order?", "How many"]);
    let asked = Instant::now();
    wait_until("the call's time limit has passed", || {
        asked.elapsed() > Duration::from_millis(3500)
    });
    terminal.press("1\r");
    for line in ["2", "a few", "1", "12", "2"] {
        terminal.until("Answer: ");
        terminal.press(&format!("{line}\r"));
    }
    assert_eq!(terminal.finish(), Some(0));
    let results = model.requests().pop().unwrap().results();
    let content = json!({"size": "l", "count": 12, "gift": true});
    assert_eq!(
        results[0].parse::<Value>().unwrap(),
        json!({"action": "accept", "content": content})
    );
    assert_has(&results[1], &["\"decline\""]);
    assert_has(&world.play(&[], [call("order")])[0], &["\"cancel\""]);
}
