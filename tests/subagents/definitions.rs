//! Named agents in Markdown files.

use super::*;

const REVIEWER: &str = "---\nname: Code Reviewer\ndescription: Finds faults: all of them\n\
    tools: Read, Bash, TodoWrite\nmodel: deepseek-v4-pro\nread-only: true\n---\nYou review code, à fond.\n";

#[test]
fn a_definition_gives_its_persona_model_tools_and_bounds_however_it_was_saved() {
    let as_list =
        REVIEWER.replace(" Read, Bash, TodoWrite", "\n  - read\n  - bash\n  - todo_write");
    let from_windows = format!("\u{feff}{}", REVIEWER.replace('\n', "\r\n"));
    for (path, text) in [
        (".dsh/agents/r.md", REVIEWER),
        (".claude/agents/my reviewer.md", &from_windows),
        ("../user/.dsh/agents/r.md", &as_list),
    ] {
        let world = World::new();
        world.write(path, text);
        let model = delegating(
            [child_with("a", json!({"agent": "code-reviewer"}))],
            |_, request| match acts(request) {
                0 => bash("touch made"),
                _ => Reply::say("done"),
            },
        );
        world.run(&model, &RUN).ok();
        assert!(
            model.requests()[0].user_said("- code-reviewer: Finds faults: all of them"),
            "{path}"
        );
        let request = last_of(&model, "a");
        assert!(request.user_said("You review code, à fond.") && !world.exists("made"));
        assert_eq!(request.tools(), ["bash", "read", "todo_write"]);
        assert_eq!(request.json["model"], "deepseek-v4-pro");
    }
}

#[test]
fn a_faulty_definition_is_named_and_not_used() {
    let world = World::new();
    world.write(".dsh/agents/good.md", "Answer briefly.");
    world.write(".dsh/agents/bad.md", "---\nread-only: mostly\n---\nLook around.");
    world.write(".dsh/agents/narrow.md", "---\ntools: Bash(git:*)\n---\nUse git.");
    world.write(".dsh/agents/wary.md", "---\ndisallowedTools: Bash(rm *)\n---\nKeep all.");
    let model = delegating([child_with("a", json!({"agent": "bad"}))], answering);
    world.run(&model, &RUN).fails(0, &["bad.md", "true or false", "name whole tools"]);
    assert!(last_of(&model, "root").results()[0].ends_with("no agent \"bad\". Defined: good"));
}

#[test]
fn a_definition_gives_no_more_than_its_writer_meant() {
    let work = |front: &str| {
        let world = World::new();
        world.write(".claude/agents/a.md", format!("---\ndescription: Works\n{front}\n---\nWork."));
        let model = delegating([child_with("a", json!({"agent": "a"}))], |_, request| {
            match acts(request) {
                0 => bash("touch made"),
                _ => Reply::say("done"),
            }
        });
        world.run(&model, &RUN).ok();
        (last_of(&model, "a").tools(), world.exists("made"))
    };
    for front in [
        "name: a # short\nmodel: sonnet # quick\ntools: Read # never Bash",
        "tools:\n  - Read\n  # - Bash",
        "\"tools\": [Read]",
    ] {
        assert_eq!(work(front).0, ["read"], "{front}");
    }
    assert_eq!(work("tools:\n  # - Bash"), (vec![], false));
    let (tools, made) = work("permissionMode: plan\ndisallowedTools: Task");
    assert!(!made && tools.contains(&"bash".into()));
    assert!(!tools.iter().any(|tool| tool.starts_with("subagent")), "{tools:?}");
}

#[test]
fn a_model_that_cannot_be_served_means_the_parents() {
    check_each(&["claude-sonnet-4-5", "anthropic/claude-opus-4", "nowhere/x"], |named| {
        let world = World::new();
        world.write(".claude/agents/a.md", format!("---\nmodel: {named}\n---\nWork."));
        let model = delegating([child_with("a", json!({"agent": "a"}))], answering);
        world.run(&model, &RUN).fails(0, &[named, "gets deepseek/"]);
        assert_eq!(last_of(&model, "a").json["model"], last_of(&model, "root").json["model"]);
    });
}
