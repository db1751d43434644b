//! A child has no more permission than its parent, and its requests reach the user.

use super::*;
use crate::access::terminal::Terminal;

fn asking(command: &str) -> Reply {
    Reply::call(
        "bash",
        json!({"command": command, "description": "Run", "sandbox_permissions": "workspace-write"}),
    )
}

#[test]
fn a_narrower_permission_reaches_a_grandchild_that_is_already_running() {
    for narrowing in [&["--permission", "read-only"][..], &["/plan go on"]] {
        let (world, hung) = (World::new(), Flag::default());
        let own = hung.clone();
        let model = delegating([child("mid")], move |name, request| match (name, acts(request)) {
            ("mid", 0) => Reply::calls([child("leaf")]),
            ("leaf", 0) => bash("touch early"),
            ("leaf", 1) if !own.is_raised() => {
                own.raise();
                Reply::say("…").then_hang()
            }
            ("leaf", 1) => Reply::call("exit_plan_mode", json!({"plan": "# Write"})),
            ("leaf", 2) => bash("touch late"),
            _ => Reply::say("done"),
        });
        let run = world.start(&model, &RUN);
        hung.wait();
        run.kill();
        world.run(&model, &[&["resume", &world.session()], narrowing].concat()).ok();
        assert!(world.exists("early") && !world.exists("late"));
        let results = last_of(&model, "leaf").results();
        assert!(results[1].contains("only the root") && results.len() == 3, "{results:?}");
    }
}

#[test]
fn a_childs_refused_request_is_told_to_the_user() {
    let world = World::new();
    let model = delegating([child("a")], |_, request| match acts(request) {
        0 => asking("touch made"),
        _ => Reply::say("done"),
    });
    let ended = world.run(&model, &["headless", "--permission", "read-only", "task:root"]);
    ended.fails(0, &["[1] notice", "--permission workspace-write"]);
    assert!(!world.exists("made"));
}

#[test]
fn a_childs_prompt_has_the_screen_to_itself_and_its_answer_holds_for_the_tree() {
    let (world, prompted, answered) = (World::new(), Flag::default(), Flag::default());
    let (busy, later) = (prompted.clone(), answered.clone());
    let model = delegating([child("asker"), child("other")], move |name, request| {
        match (name, acts(request)) {
            ("asker", 0) => asking("touch one"),
            ("other", 0) => {
                busy.wait();
                read("meanwhile.txt")
            }
            ("other", 1) => {
                later.wait();
                asking("touch one")
            }
            ("asker", _) => {
                later.raise();
                Reply::say("done")
            }
            _ => Reply::say("done"),
        }
    });
    let mut terminal =
        Terminal::start(&world, &model, &["headless", "--permission", "read-only", "task:root"]);
    assert!(terminal.until("Allow? ").contains("From subagent 1 (Do asker)"));
    prompted.raise();
    wait_until("the sibling has read", || requests_of(&model, "other").len() == 2);
    terminal.press("s\r");
    assert_eq!(terminal.until("\n"), "s\r\n");
    terminal.until("[2] read meanwhile.txt");
    assert_eq!(terminal.finish(), Some(0));
    assert!(world.exists("one") && !last_of(&model, "other").results()[1].contains("Error"));
}

#[test]
fn a_tool_filter_binds_the_child_and_all_below_it() {
    let world = World::new();
    let calls = [
        child_with("mid", json!({"tools": ["read", "subagent"]})),
        child_with("no", json!({"tools": ["raed"]})),
    ];
    let model = delegating(calls, |name, request| match (name, acts(request)) {
        ("mid", 0) => Reply::calls([child("leaf")]),
        ("leaf", 0) => bash("touch made"),
        _ => Reply::say("done"),
    });
    world.run(&model, &RUN).ok();
    assert_eq!(last_of(&model, "leaf").tools(), ["read", "subagent"]);
    assert!(!world.exists("made") && last_of(&model, "root").results()[1].contains("raed"));
}

#[test]
fn a_child_may_have_another_model_but_not_another_provider() {
    let world = World::new();
    let calls = [
        child_with("a", json!({"model": "deepseek-v4-pro", "persona": "Be a pirate."})),
        child_with("b", json!({"model": "openai/gpt-5"})),
    ];
    let model = delegating(calls, answering);
    world.run(&model, &RUN).ok();
    let request = last_of(&model, "a");
    assert!(request.json["model"] == "deepseek-v4-pro" && request.user_said("Be a pirate."));
    assert!(last_of(&model, "root").results()[1].contains("may not use openai/gpt-5"));
}

#[test]
fn a_copy_of_the_workspace_is_no_way_round_the_parents_rules() {
    let world = World::under(&std::env::temp_dir());
    let escape = format!("echo one > here; touch {}/escaped", world.workspace.display());
    let model = delegating([child_with("a", json!({"isolated": true}))], move |_, request| {
        match acts(request) {
            0 => bash(&escape),
            _ => Reply::say("done"),
        }
    });
    world.run(&model, &RUN).ok();
    assert!(last_of(&model, "root").results()[0].contains("b/here") && !world.exists("escaped"));

    world.write("private/notes", "secret");
    world.patch("- {id: sandbox, config: {hidden: [private]}}");
    world.run(&model, &RUN).ok();
    assert!(last_of(&model, "root").results()[0].contains("private, which the sandbox hides"));
}

#[test]
fn what_the_user_allowed_the_tree_lets_no_read_only_agent_write() {
    let world = World::new();
    world.write(".dsh/agents/reader.md", "---\nread-only: true\n---\nLook around.");
    let model = Model::start(|request| match (task(request).as_str(), acts(request)) {
        ("root" | "leaf", 0) => asking("mktemp made.XXX"),
        ("root", 1) => Reply::calls([child_with("mid", json!({"agent": "reader"}))]),
        ("mid", 0) => Reply::calls([child("leaf")]),
        _ => Reply::say("done"),
    });
    let mut terminal =
        Terminal::start(&world, &model, &["headless", "--permission", "read-only", "task:root"]);
    terminal.allow("s");
    assert_eq!(terminal.finish(), Some(0));
    assert_has(&last_of(&model, "root").results()[0], &["made."]);
    assert_has(&last_of(&model, "leaf").results()[0], &["you may only read"]);
}

#[test]
fn a_narrower_preset_reaches_a_child_that_was_started_before_it() {
    let world = World::new();
    world.write(world.home.join("presets/no-shell.yml"), "without: [bash]");
    let model = delegating([child("a")], answering);
    world.run(&model, &RUN).ok();
    let more = Reply::call("send_message", json!({"agent_id": "1", "message": "task:b"}));
    let model = Model::start(move |request| match task(request).as_str() {
        "root" if request.results().len() == 1 => more.clone(),
        _ => Reply::say("done"),
    });
    world.run(&model, &["resume", &world.session(), "--preset", "no-shell", "task:root"]).ok();
    assert!(!last_of(&model, "b").tools().contains(&"bash".into()));
}
