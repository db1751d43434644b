//! Before and after a tool call.

use super::*;
use crate::access::terminal::Terminal;

fn rewriting(input: Value) -> String {
    answering("PreToolUse", json!({"permissionDecision": "allow", "updatedInput": input}))
}

#[test]
fn a_hook_sees_a_call_in_the_terms_that_its_matcher_uses() {
    let world = World::new();
    let native = format!("{KEEP} # ours");
    claude(
        &world,
        json!({"PreToolUse": [group("Bash|Write", KEEP), group("bash", &native), group("Wr", "exit 2")]}),
    );
    codex(
        &world,
        json!({"PreToolUse": [group("^(Bash|apply_patch)$", &format!("{KEEP} # codex"))]}),
    );
    let run = Reply::call("bash", json!({"command": "true", "timeoutMs": 9000}));
    world.play(&[], [run, write("src/../a b.txt"), read("a b.txt"), done()]);
    let heard = heard(&world);
    let seen: Vec<_> = heard.iter().map(|it| json!([it["tool_name"], it["tool_input"]])).collect();
    let patch = "*** Begin Patch\n*** Add File: a b.txt\n+one\n+two\n*** End Patch";
    let expected = json!([
        ["Bash", {"command": "true", "timeout": 9000}],
        ["bash", {"command": "true", "timeoutMs": 9000}],
        ["Bash", {"command": "true"}],
        ["Write", {"file_path": world.workspace.join("a b.txt"), "content": "one\ntwo\n"}],
        ["apply_patch", {"command": patch}],
    ]);
    assert_eq!(json!(seen), expected);
    assert_eq!(
        (&heard[0]["session_id"], &heard[0]["cwd"]),
        (&json!(world.session()), &json!(world.workspace))
    );
    assert_eq!((&heard[2]["model"], &heard[2]["turn_id"]), (&json!("deepseek-flash"), &json!("1")));
    assert_eq!(of_type(&world.events(), "hook/result").len(), 5);
}

#[test]
fn each_way_to_say_no_keeps_the_call_from_running() {
    let own = |decision| {
        answering(
            "PreToolUse",
            json!({"permissionDecision": decision, "permissionDecisionReason": "not today"}),
        )
    };
    let legacy = printing(json!({"decision": "block", "reason": "not today"}));
    for command in ["echo not today >&2; exit 2".into(), own("deny"), own("ask"), legacy] {
        let world = World::new();
        claude(
            &world,
            json!({"PreToolUse": [group("*", &own("allow")), group("Write", &command)]}),
        );
        assert_has(&world.play(&[], [write("made"), done()])[0], &["Error: ", "not today"]);
        assert!(!world.exists("made"), "{command}");
    }
}

#[test]
fn a_no_in_a_neighbouring_field_or_in_capitals_still_refuses() {
    let world = World::new();
    let noes = [
        json!({"decision": "deny"}),
        json!({"permissionDecision": "deny"}),
        json!({"hookSpecificOutput": {"permissionDecision": "Deny"}}),
        json!({"hookSpecificOutput": {"decision": "block"}}),
    ];
    for no in noes {
        claude(&world, json!({"PreToolUse": [group("", &printing(no))]}));
        assert_has(&world.play(&[], [write("made"), done()])[0], &["refused this call"]);
    }
    assert!(!world.exists("made"));
}

#[test]
fn a_guard_covers_scripts_and_subagents() {
    let world = World::new();
    claude(&world, json!({"PreToolUse": [group("Bash", &format!("{KEEP}; exit 2"))]}));
    let code =
        Reply::call("run_code", json!({"code": "await tools.bash({command: 'touch made'})"}));
    world.play(&["--preset", "code"], [code, done()]);
    let child = Reply::call("subagent", json!({"description": "One", "prompt": "Child"}));
    world.play(&[], [child, bash("touch made"), done(), done()]);
    assert!(!world.exists("made"));
    assert_eq!(heard(&world)[1]["agent_id"], format!("{}.1", world.session()));
}

#[test]
fn rewritten_input_is_what_runs_and_is_recorded() {
    let world = World::new();
    let elsewhere = json!({"file_path": "moved", "content": "new"});
    claude(
        &world,
        json!({"PreToolUse": [group("Write", &rewriting(elsewhere)), group("Read", &rewriting(json!({})))]}),
    );
    codex(&world, json!({"PreToolUse": [group("Bash", &rewriting(json!({"command": "pwd"})))]}));
    world.write("sub/file", "");
    let run = Reply::call("bash", json!({"command": "touch made", "workdir": "sub"}));
    let results = world.play(&[], [write("made"), run, read("moved"), done()]);
    assert!(world.read("moved") == "new" && !world.exists("made") && !world.exists("sub/made"));
    assert_has(&results[1], &["/workspace/sub"]);
    assert_has(&results[2], &["it rewrote the call", "file_path"]);
    assert_has(
        of_type(&world.events(), "tool/call")[1]["data"]["arguments"].as_str().unwrap(),
        &["pwd"],
    );
    world.dsh(&["replay", "--verify"]).ok();
}

#[test]
fn approval_is_asked_for_the_rewritten_call_and_allow_grants_nothing() {
    let world = World::new();
    claude(
        &world,
        json!({"PreToolUse": [group("Bash", &rewriting(json!({"command": "touch other"})))]}),
    );
    let wider = json!({"command": "touch made", "sandbox_permissions": "danger-full-access", "justification": "Why"});
    assert_has(&world.play(&[], [Reply::call("bash", wider), done()])[0], &["nobody to ask"]);
    assert_eq!(
        of_type(&world.events(), "approval/asked")[0]["data"]["subject"]["command"],
        "touch other"
    );
    assert!(!world.exists("other"));
}

#[test]
fn a_hook_that_may_fail_decides_nothing_and_is_reported() {
    let world = World::new();
    let slow = json!({"command": "sleep 100; exit 2", "timeout": 0.2, "onFailure": "continue"});
    let others = [
        "echo oops >&2; exit 1",
        "echo '{\"decision\": '",
        "head -c 20000000 /dev/zero",
        "sleep 100 &",
    ];
    let hooks = others.iter().map(|it| json!({"command": it, "onFailure": "continue"}));
    claude(&world, json!({"PreToolUse": [{"hooks": Vec::from_iter(hooks.chain([slow]))}]}));
    let big = Reply::call("write", json!({"file_path": "made", "content": "x".repeat(300_000)}));
    let ended = world.run(&Model::playing([big, done()]), &["headless", "Write"]);
    ended.fails(0, &["exit code 1 oops", "not valid JSON", "was stopped after"]);
    assert!(world.exists("made"));
}

#[test]
fn a_hook_can_replace_a_result() {
    let world = World::new();
    world.write("notes", "private");
    let replacing = |output| answering("PostToolUse", json!({"updatedToolOutput": output}));
    let of_bash = replacing(json!({"stdout": "masked", "stderr": "", "interrupted": false}));
    let post = [group("Bash", &of_bash), group("Read", &replacing(json!("hidden")))];
    claude(&world, json!({"PostToolUse": post}));
    assert_eq!(world.play(&[], [bash("cat notes"), read("notes")]), ["masked", "hidden"]);
}

#[test]
fn a_condition_narrows_a_hook() {
    let world = World::new();
    let refuse = |condition| json!({"command": "exit 2", "if": condition});
    claude(
        &world,
        json!({"PreToolUse": [{"hooks": [refuse("Bash(rm *)"), refuse("Edit(*.lock)")]}]}),
    );
    let calls =
        [bash("true && rm x"), bash("echo firm x"), write("a/b.lock"), write("b.locks"), done()];
    let refused: Vec<_> = world.play(&[], calls).iter().map(|it| it.contains("refused")).collect();
    assert_eq!(refused, [true, false, true, false]);
}

#[test]
fn after_a_call_hooks_see_its_result_and_answer_the_model() {
    let world = World::new();
    let context = answering("PostToolUse", json!({"additionalContext": "lint is clean"}));
    let post = [
        group("Bash", &format!("{KEEP}; {context}")),
        group("Write", "echo tests fail >&2; exit 2"),
    ];
    claude(&world, json!({"PostToolUse": post, "PostToolUseFailure": [group("", KEEP)]}));
    codex(&world, json!({"PostToolUse": [group("^Read$", "echo too private >&2; exit 2")]}));
    let model =
        Model::playing([bash("echo hi"), write("made"), read("none"), read("made"), done()]);
    world.run(&model, &["headless", "Work"]).ok();
    let (last, heard) = (model.requests().pop().unwrap(), heard(&world));
    assert_has(&last.user_text(), &["lint is clean", "tests fail"]);
    assert!(last.results()[3].contains("too private") && !last.results()[3].contains("two"));
    assert_has(heard[0]["tool_response"]["stdout"].as_str().unwrap(), &["hi"]);
    assert_eq!((&heard[1]["hook_event_name"], heard.len()), (&json!("PostToolUseFailure"), 2));
}

#[test]
fn continue_false_ends_the_turn_before_any_other_call() {
    let world = World::new();
    let stop = printing(json!({"continue": false, "stopReason": "out of hours"}));
    claude(&world, json!({"PostToolUse": [group("", &stop)]}));
    let touch = |name| ("bash", json!({"command": format!("touch {name}")}));
    let model = Model::playing([Reply::calls([touch("first"), touch("second")]), done()]);
    world.run(&model, &["headless", "Work"]).fails(1, &["out of hours"]);
    assert!(world.exists("first") && !world.exists("second") && model.requests().len() == 1);
    world.run(&model, &["resume", &world.session(), "Go on"]).ok();
    assert!(model.requests()[1].user_said("out of hours"));
}

#[test]
fn ask_puts_the_call_to_the_user() {
    let world = World::new();
    let ask = json!({"permissionDecision": "ask", "permissionDecisionReason": "it is a write"});
    claude(&world, json!({"PreToolUse": [group("Write", &answering("PreToolUse", ask))]}));
    let model = Model::playing([write("first"), write("second"), done()]);
    let mut terminal = Terminal::start(&world, &model, &["headless", "Write"]);
    assert_has(&terminal.until("Answer: "), &["it is a write", "first"]);
    terminal.press("1\r");
    terminal.until("\"second\"");
    terminal.until("Answer: ");
    terminal.press("use a tab\r");
    assert_eq!(terminal.finish(), Some(0));
    assert!(world.exists("first") && !world.exists("second"));
    assert_has(&model.requests()[2].results()[1], &["refused", "use a tab"]);
}
