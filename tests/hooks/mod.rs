//! Hook commands in Claude Code's and Codex's formats.

mod asking;
mod calls;
mod files;
mod guards;
mod rules;
mod transcript;
mod turns;

use crate::support::*;

fn group(matcher: &str, command: &str) -> Value {
    json!({"matcher": matcher, "hooks": [{"type": "command", "command": command}]})
}

/// In the user's own file, which has Claude Code's format.
fn claude(world: &World, hooks: Value) {
    world.write(world.home.join("hooks.json"), json!({"hooks": hooks}).to_string());
}

fn borrow(world: &World) {
    world.dsh(&["config", "set", "hooks", "{borrow: [claude-code, codex]}"]).ok();
}

fn codex(world: &World, hooks: Value) {
    borrow(world);
    world.write(world.user.join(".codex/hooks.json"), json!({"hooks": hooks}).to_string());
}

/// A command that keeps its input, for [`heard`].
const KEEP: &str = "{ cat; echo; } >> ~/heard";

fn heard(world: &World) -> Vec<Value> {
    let text = std::fs::read_to_string(world.user.join("heard")).unwrap_or_default();
    text.lines().flat_map(serde_json::from_str).collect()
}

fn printing(output: Value) -> String {
    format!("echo '{output}'")
}

fn answering(event: &str, mut own: Value) -> String {
    own["hookEventName"] = event.into();
    printing(json!({"hookSpecificOutput": own}))
}

fn done() -> Reply {
    Reply::say("Done.")
}

fn write(path: &str) -> Reply {
    Reply::call("write", json!({"file_path": path, "content": "one\ntwo\n"}))
}
