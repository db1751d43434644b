//! A session's start and end, its prompts, and the ends of its turns.

use super::*;

fn field(world: &World, name: &str) -> Value {
    heard(world).iter().map(|it| it[name].clone()).collect()
}

#[test]
fn the_first_request_has_what_start_and_prompt_hooks_said() {
    let world = World::new();
    let start = [group("startup", "echo on branch año"), group("", KEEP)];
    let prompt = answering("UserPromptSubmit", json!({"additionalContext": "ticket 7"}));
    claude(
        &world,
        json!({"SessionStart": start, "UserPromptSubmit": [group("", &prompt)], "SessionEnd": [group("", KEEP)]}),
    );
    let model = Model::playing([bash("true"), done(), done()]);
    world.run(&model, &["headless", "Hello"]).ok();
    assert_has(&model.requests()[0].user_text(), &["on branch año", "ticket 7"]);
    world.run(&model, &["resume", &world.session(), "Again"]).ok();
    let last = model.requests()[2].user_text();
    assert_eq!((last.matches("on branch").count(), last.matches("ticket 7").count()), (1, 2));
    assert_eq!(field(&world, "source"), json!(["startup", null, "resume", null]));
    assert_eq!(heard(&world)[3]["hook_event_name"], "SessionEnd");
}

#[test]
fn a_refused_prompt_never_reaches_the_model() {
    let world = World::new();
    let guard = "! grep -q hunter2 || { echo it holds a password >&2; exit 2; }";
    codex(&world, json!({"UserPromptSubmit": [group("", guard)]}));
    let model = Model::playing([done()]);
    world.run(&model, &["headless", "Use hunter2; $(touch made)"]).fails(1, &["holds a password"]);
    world.run(&model, &["resume", &world.session(), "Hello"]).ok();
    assert!(model.requests().len() == 1 && !model.requests()[0].user_said("hunter2"));
    assert!(!world.exists("made"));
}

#[test]
fn a_stop_hook_keeps_the_model_working_until_it_is_content() {
    let world = World::new();
    let check = format!("{KEEP}; test -e made || {{ echo make it >&2; exit 2; }}");
    claude(&world, json!({"Stop": [group("", &check)]}));
    let model = Model::playing([Reply::say("Early."), write("made"), done()]);
    assert_eq!(world.run(&model, &["headless", "Work"]).ok(), "Done.\n");
    assert!(model.requests()[1].user_said("make it"));
    assert_eq!(field(&world, "stop_hook_active"), json!([false, true]));
    assert_eq!(field(&world, "last_assistant_message"), json!(["Early.", "Done."]));
}

#[test]
fn a_stop_loop_is_bounded_across_a_crash_and_starts_afresh_each_turn() {
    let world = World::new();
    claude(
        &world,
        json!({"Stop": [group("", &printing(json!({"decision": "block", "reason": "more"})))]}),
    );
    let hanging = Model::playing([done(), done(), done(), done().then_hang()]);
    let running = world.start(&hanging, &["headless", "Work"]);
    hanging.wait_for_requests(4);
    running.kill();
    let model = Model::start(|_| done());
    world.run(&model, &["resume"]).fails(0, &["still objects after 8", "maxStopBlocks"]);
    assert_eq!(model.requests().len(), 6);
    world.patch("- {id: hooks, config: {maxStopBlocks: 1}}");
    world.run(&model, &["resume", &world.session(), "Again"]).ok();
    assert_eq!(model.requests().len(), 8);
}

#[test]
fn a_subagent_has_events_of_its_own() {
    let world = World::new();
    let start = answering("SubagentStart", json!({"additionalContext": "be brief"}));
    let once = "grep -q '\"stop_hook_active\":true' || { echo check again >&2; exit 2; }";
    let all = [group("", KEEP)];
    let hooks = json!({"SubagentStart": [group("", &start)], "SubagentStop": [group("", once)], "Stop": all, "UserPromptSubmit": all});
    claude(&world, hooks);
    let child = Reply::call("subagent", json!({"description": "One", "prompt": "Child"}));
    let model = Model::playing([child, Reply::say("Early."), Reply::say("Checked."), done()]);
    world.run(&model, &["headless", "Delegate"]).ok();
    let requests = model.requests();
    assert!(requests[1].user_said("be brief") && requests[2].user_said("check again"));
    assert_has(&requests[3].results()[0], &["Checked."]);
    assert_eq!(field(&world, "hook_event_name"), json!(["UserPromptSubmit", "Stop"]));
}
