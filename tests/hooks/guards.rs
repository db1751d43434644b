//! A guard that is broken, mistyped or too slow lets no call through.

use super::*;
use crate::access::terminal::Terminal;

fn file(event: &str, matcher: &str, handler: Value) -> String {
    json!({"hooks": {event: [{"matcher": matcher, "hooks": [handler]}]}}).to_string()
}

#[test]
fn with_nobody_to_ask_the_call_is_refused_and_the_cause_is_named() {
    let (no, yes) = (json!({"command": "exit 2"}), json!({"command": "true"}));
    let guard = |handler: &Value| file("PreToolUse", "Bash", handler.clone());
    let (list, whole) = (|it| json!([{"matcher": "Bash", "hooks": [it]}]), guard(&no));
    let denial = printing(json!({"decision": "block", "reason": "not today"}));
    let cases = [
        (guard(&json!({"command": "exit 1"})), "exit code 1"),
        (guard(&json!({"command": "no-such-guard"})), "exit code 127"),
        (guard(&json!({"command": "kill -9 $$"})), "signal 9"),
        (guard(&json!({"command": "sleep 100", "timeout": 0.1})), "was stopped after"),
        (guard(&json!({"command": "exit 1", "onFailure": "block"})), "exit code 1"),
        (
            guard(&json!({"command": format!("{denial}; exit 1"), "onFailure": "continue"})),
            "not today",
        ),
        (guard(&json!({"command": "true", "onFailure": "blok"})), "blok"),
        (guard(&json!({"command": " "})), "its command is empty"),
        (guard(&json!({"comand": "exit 2"})), "missing field `command`"),
        (guard(&json!({"type": "prompt", "prompt": "Judge"})), "its type is prompt"),
        (file("PreToolUse", "BASH", no.clone()), "did you mean Bash"),
        (file("PreToolUse", "Bash.", no.clone()), "did you mean Bash"),
        (file("PreToolUse", "Edit|Bsah", no.clone()), "did you mean Bash"),
        (file("PreToolUse", "Bash(rm *)", no.clone()), "did you mean Bash"),
        (file("PreToolUse", "(Bash", no.clone()), "not a pattern"),
        (file("pre_tool_use", "Bash", no.clone()), "no event pre_tool_use"),
        (whole.replacen("hooks", "hoks", 1), "no event hoks"),
        (whole[..whole.len() - 1].into(), "not valid JSON"),
        (whole.replace("\"command\":", "\"command\":\"true\",\"command\":"), "given twice"),
        (
            format!(
                r#"{{"hooks": {{"PreToolUse": {}, "PreToolUse": {}}}}}"#,
                list(&no),
                list(&yes)
            ),
            "refused",
        ),
        (r#"{"permissions": {"deny": ["Bash(touch *"]}}"#.into(), "bracket is not closed"),
        (r#"{"permissions": {"deny": ["Bsah(touch *)"]}}"#.into(), "did you mean Bash"),
        (r#"{"permissions": {"deny": ["Bash(touch *)" "Read"]}}"#.into(), "not valid JSON"),
    ];
    check_each(&cases, |(hooks, cause)| {
        let world = World::new();
        world.write(world.home.join("hooks.json"), hooks);
        assert_has(&world.play(&[], [bash("touch ran")])[0], &["refused", cause]);
        assert!(!world.exists("ran"), "{hooks}");
    });
}

#[test]
fn a_mistake_holds_up_only_the_calls_that_a_guard_was_for() {
    let no = json!({"command": "exit 2"});
    let cases = [
        (file("PreToolUse", "Wirte", no.clone()), "\"Wirte\" fits no tool"),
        (file("PreToolUse", "Deploy", no.clone()), "\"Deploy\" fits no tool"),
        (file("PreToolUse", "MultiEdit|mcp__a__bash", no.clone()), ""),
        (file("PostToolUse", "BASH", no.clone()), "did you mean Bash"),
        (file("Stop", "", no).replace("]}}", ""), "not valid JSON"),
    ];
    check_each(&cases, |(hooks, told)| {
        let world = World::new();
        world.write(world.home.join("hooks.json"), hooks);
        let ended = world.run(&Model::playing([bash("touch ran")]), &["headless", "Work"]);
        ended.fails(0, &[told]);
        assert!(
            world.exists("ran") && ended.stderr.contains("hooks.json") != told.is_empty(),
            "{hooks}"
        );
    });
}

#[test]
fn a_user_who_is_there_is_asked() {
    let world = World::new();
    claude(&world, json!({"PreToolUse": [group("Write", "echo oops >&2; exit 1")]}));
    let model = Model::playing([write("made"), done()]);
    let mut terminal = Terminal::start(&world, &model, &["headless", "Write"]);
    assert_has(&terminal.until("Answer: "), &["Run this write call?", "oops"]);
    assert!(!world.exists("made"));
    terminal.press("1\r");
    assert_eq!(terminal.finish(), Some(0));
    assert!(world.exists("made"));
}
