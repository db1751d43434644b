//! What the model is told unasked, slash commands, plans and memory.

mod borrowed;
mod commands;
mod doctor;
mod everyday;
mod git;
mod instructions;
mod memory;
mod plan;
mod references;
mod reminders;
mod skills;

use std::{os::unix::fs::symlink, path::Path};

use crate::support::{model::Kind, *};

const SECRET: &str = "made-up private words";

/// Runs `dsh` and gives the last request that the model got.
#[track_caller]
fn last_request(world: &World, args: &[&str], replies: impl IntoIterator<Item = Reply>) -> Request {
    let model = Model::playing(replies);
    world.run(&model, args).ok();
    model.requests().pop().unwrap()
}

/// All that the model is told in the user's role when `task` starts a session.
#[track_caller]
fn told(world: &World, task: &str) -> String {
    last_request(world, &["headless", task], []).user_text()
}

/// The same, after `message` has continued the newest session.
#[track_caller]
fn told_on_resume(world: &World, message: &str) -> String {
    last_request(world, &["resume", &world.session(), message], []).user_text()
}

/// `text` without the notes on the environment and the sandbox, which other rows give.
fn ours(text: &str) -> String {
    let lines = text.split_once("</environment>\n").unwrap().1.lines();
    lines.filter(|line| !line.starts_with("<sandbox>")).collect::<Vec<_>>().join("\n")
}

/// What the journal says of each file of a kind, in order: `PATH STATUS` or `PATH STATUS: REASON`.
fn ledger(world: &World, kind: &str) -> Vec<String> {
    let events = world.events();
    let changes = of_type(&events, "context/files").into_iter().map(|event| &event["data"]);
    let files =
        changes.filter(|it| it["kind"] == kind).flat_map(|it| it["files"].as_array().unwrap());
    let line = |file: &Value| {
        let reason =
            file["reason"].as_str().map(|reason| format!(": {reason}")).unwrap_or_default();
        format!("{} {}{reason}", file["path"].as_str().unwrap(), file["status"].as_str().unwrap())
    };
    files.map(line).collect()
}

fn link(world: &World, path: &str, target: impl AsRef<Path>) {
    let path = world.workspace.join(path);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    symlink(target, path).unwrap();
}

fn write(path: &str, content: &str) -> Reply {
    Reply::call("write", json!({"file_path": path, "content": content}))
}

/// Makes `action` happen on one pass through a point of the loop.
fn inject(world: &World, at: &str, pass: u32, action: &str) {
    let fault = format!("{{at: {at}, passes: [{pass}], action: {action}}}");
    world.patch(&format!(
        "- insert:\n    - {{id: faults, name: fault-injection, config: {{faults: [{fault}]}}}}\n"
    ));
}

/// Checks that each of `parts` is in `text` once, in this order.
#[track_caller]
fn in_order(text: &str, parts: &[&str]) {
    for part in parts {
        assert_eq!(text.matches(part).count(), 1, "{part:?} in:\n{text}");
    }
    assert!(parts.iter().map(|part| text.find(part)).is_sorted(), "{parts:?} in:\n{text}");
}

#[track_caller]
fn lacks(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(!text.contains(part), "{part:?} is in:\n{text}");
    }
}

#[test]
fn a_project_with_none_of_these_files_adds_nothing() {
    let world = World::new();
    world.write("src/a.txt", "a\n");
    let request = last_request(&world, &["headless", "Go"], [read("src/a.txt"), bash("true")]);
    assert_eq!(ours(&request.user_text()), "Go");
    assert!(of_type(&world.events(), "context/files").is_empty());
}

#[test]
fn a_fork_at_any_event_is_told_everything_once() {
    let world = World::new();
    world.write("AGENTS.md", "RULE");
    world.write(".claude/skills/tidy/SKILL.md", "---\ndescription: LISTED\n---\nSTEPS");
    world.write("a.txt", "CONTENT");
    world.dsh(&["headless", "/memory NOTE"]).ok();
    told(&world, "/tidy @a.txt");
    let (parent, events) = (world.session(), world.events());
    let seq = |kind| of_type(&events, kind)[0]["seq"].as_u64().unwrap();
    for at in seq("agent/inbox/spliced")..=seq("llm/request") {
        let fork = world.dsh(&["fork", &parent, "--at", &at.to_string()]).ok();
        let text = last_request(&world, &["resume", fork.trim()], []).user_text();
        in_order(&text, &["CONTENT", "RULE", "LISTED", "STEPS", "NOTE", "/tidy @a.txt"]);
    }
}
