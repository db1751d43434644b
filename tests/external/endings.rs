//! However a task ends, the parent is told why, nothing lives on, and nothing is run twice.

use rustix::process::Signal;

use super::*;
use crate::shell::{holder, wait_until_free};

/// It counts its starts, reports a call, and then waits on a process in another session.
fn lingering(config: Value) -> World {
    let call = printing([tool_use("wait")]);
    claude(&format!("echo start >> starts\n{call}setsid {} & wait", holder("lock")), config)
}

#[test]
fn a_missing_program_is_named_with_how_to_get_it() {
    let world = World::new();
    enable(&world, "subagent-codex", json!({"command": ["no-such-codex"]}));
    let said = told(&world, "subagent_codex", &[]);
    assert_has(&said, &["cannot start no-such-codex", "@openai/codex", "\"command\""]);
}

#[test]
fn a_programs_own_failure_reaches_the_parent() {
    let refusal = json!({"type": "result", "subtype": "success", "is_error": true, "result": "Not logged in"});
    let error = json!({"id": 1, "error": {"code": -32000, "message": "Authentication required"}});
    let newer = json!({"id": 1, "result": {"protocolVersion": 9}});
    let no_login = (1..=2).map(|id| json!({"id": id, "result": {"requiresOpenaiAuth": true}}));
    for (row, script, said) in [
        ("claude-code", "echo unknown flag >&2; exit 3".into(), &["code 3", "unknown flag"][..]),
        ("claude-code", "sleep 300 & exit 4".into(), &["code 4"]),
        ("claude-code", "answer ' '".into(), &["no answer"]),
        ("claude-code", printing([refusal]), &["Not logged in"]),
        ("codex", printing(no_login), &["no login", "OPENAI_API_KEY"]),
        ("acp", printing([error]), &["Authentication required"]),
        ("acp", printing([newer]), &["version 9"]),
    ] {
        let world = world_with(&format!("subagent-{row}"), &script, json!({"name": "it"}));
        assert_has(&told(&world, "subagent_it", &[]), &[&["Subagent 1 failed"], said].concat());
    }
}

#[test]
fn a_program_is_stopped_at_its_timeout() {
    let world = claude("exec sleep 300", json!({"timeoutMs": 200}));
    assert_has(&told(&world, CLAUDE, &[]), &["failed", "timeoutMs"]);
}

#[test]
fn what_a_program_leaves_running_is_gone_before_its_parent_goes_on() {
    let wait = "until [ -e lock.held ]; do sleep 0.01; done";
    let world = claude(&format!("setsid {} &\n{wait}; answer fine", holder("lock")), json!({}));
    let replies = [delegate(CLAUDE), bash("flock -n lock echo free"), Reply::say("done")];
    assert_has(&world.play(&["--allow-network"], replies)[1], &["free"]);
}

#[test]
fn a_cancel_or_a_crash_leaves_no_process_and_a_resume_starts_none() {
    for signal in [Signal::INT, Signal::TERM, Signal::KILL] {
        let (world, model) = (lingering(json!({})), parent(CLAUDE));
        let run = world.start(&model, &RUN);
        world.wait_for_file("lock.held");
        let child = child_id(&world);
        wait_until("its call is recorded", || {
            !of_type(&world.events_of(&child), "tool/call").is_empty()
        });
        run.signal(signal);
        run.wait();
        wait_until_free(&world, "lock");

        world.run(&model, &["resume", &world.session()]).ok();
        let last = model.requests().pop().unwrap();
        // Only a cancel closes the parent's call, whose result then comes as a message.
        let said = if signal == Signal::INT { last.user_text() } else { last.results().concat() };
        assert_has(&said, &["has not been run again"]);
        assert_eq!(world.read("starts"), "start\n");
        assert_eq!(results(&world), ["[no result was recorded]"]);
        world.dsh(&["replay", "--verify"]).ok();
    }
}

#[test]
fn an_answer_that_was_recorded_but_not_handed_over_is_not_lost() {
    let (world, model) = (claude("echo start >> starts; answer kept", json!({})), parent(CLAUDE));
    world.run(&model, &RUN).ok();
    let child = child_id(&world);
    let end = of_type(&world.events_of(&child), "turn/end")[0]["seq"].to_string();
    let original = world.session();
    let fork = world.dsh(&["fork", &child, "--at", &end]).ok();
    let fork = fork.trim().split('.').next().unwrap();
    assert_ne!(fork, original);
    world.run(&model, &["resume", fork]).ok();
    assert_eq!(model.requests().len(), 3);
    assert_has(&model.requests()[2].results()[0], &["completed", "kept"]);
    assert_eq!(world.read("starts"), "start\n");
}

#[test]
fn its_tokens_count_against_the_budget_which_stops_it() {
    let calls = printing((0..2000).map(|n| tool_use(&n.to_string())));
    let (world, model) = (claude(&format!("{calls}sleep 300"), json!({})), parent(CLAUDE));
    let ended = world.run(&model, &[&RUN[..], &["--max-tokens", "20k"]].concat());
    ended.fails(1, &["the budget is spent"]);
    assert!(results(&world).len() < 250 && model.requests().len() == 1);
}

#[test]
fn a_cost_limit_is_passed_on_or_else_the_program_is_not_started() {
    let world = claude("answer \"$(echo \"$*\" | grep -o 'max-budget-usd=[0-9]')\"", json!({}));
    assert_has(&told(&world, CLAUDE, &["--max-cost", "2.5"]), &["max-budget-usd=2"]);
    let world = world_with("subagent-codex", "touch started", json!({}));
    assert_has(&told(&world, "subagent_codex", &["--max-cost", "2.5"]), &["cannot be kept"]);
    assert!(!world.exists("started"));
}
