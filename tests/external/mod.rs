//! External subagents: recordings of the real programs, and shell scripts in their place.

mod bounds;
mod endings;
mod streams;

use crate::support::*;

const RUN: [&str; 3] = ["headless", "--allow-network", "Delegate it"];
const CLAUDE: &str = "subagent_claude_code";
/// A shell function that ends as Claude Code does, with its argument as the answer.
const ANSWER: &str = r#"answer() {
    printf '{"type":"result","subtype":"success","is_error":false,"result":"%s"}\n' "$1"
}"#;

/// Offers the plugin's tool whatever the preset.
fn enable(world: &World, row: &str, config: Value) {
    let reserved = json!({"id": row.replace("subagent-", "preset-"), "disabled": true});
    let own = json!({"insert": [{"id": row, "name": row, "config": config}]});
    world.patch(&json!([reserved, own]).to_string());
}

/// A world in which this shell script is the row's program.
fn world_with(row: &str, script: &str, mut config: Value) -> World {
    let world = World::new();
    let program = world.write(world.root.path().join("program"), format!("{ANSWER}\n{script}"));
    config["command"] = json!(["sh", program]);
    enable(&world, row, config);
    world
}

fn claude(script: &str, config: Value) -> World {
    world_with("subagent-claude-code", script, config)
}

/// A command that prints these messages, one a line.
fn printing(messages: impl IntoIterator<Item = Value>) -> String {
    let lines: String = messages.into_iter().map(|message| format!("{message}\n")).collect();
    format!("cat <<'END'\n{lines}END\n")
}

/// Claude Code's report of a call that took 100 tokens.
fn tool_use(id: &str) -> Value {
    let call = json!({"type": "tool_use", "id": id, "name": "Bash", "input": {"command": id}});
    json!({"type": "assistant", "message": {"id": id, "content": [call], "usage": {"input_tokens": 100}}})
}

fn delegate(tool: &str) -> Reply {
    Reply::call(tool, json!({"description": "Run the probe", "prompt": "Run `sh probe.sh`."}))
}

fn parent(tool: &str) -> Model {
    let call = delegate(tool);
    Model::start(move |request| match request.results().len() {
        0 => call.clone(),
        _ => Reply::say("done"),
    })
}

/// What the parent is told when it calls `tool`, with the network allowed.
#[track_caller]
fn told(world: &World, tool: &str, flags: &[&str]) -> String {
    world
        .play(&[&["--allow-network"], flags].concat(), [delegate(tool), Reply::say("done")])
        .remove(0)
}

fn child_id(world: &World) -> String {
    format!("{}.1", world.session())
}

/// The child's tool results, in order.
fn results(world: &World) -> Vec<String> {
    let events = world.events_of(&child_id(world));
    let text =
        |event: &&Value| event["data"]["message"]["content"][0]["text"].as_str().unwrap().into();
    of_type(&events, "tool/result").iter().map(text).collect()
}
