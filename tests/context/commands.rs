//! Slash commands from the command line.

use super::*;

#[test]
fn a_command_is_journaled_and_asks_no_model() {
    let world = World::new();
    let help = world.dsh(&["headless", "/help"]).ok();
    in_order(&help, &["/help", "/model", "/permission", "/memory", "/plan"]);
    let events = world.events();
    let (run, done) = (of_type(&events, "command/run")[0], of_type(&events, "command/done")[0]);
    assert_eq!(run["data"]["commandId"], done["data"]["commandId"]);
    assert_eq!(done["data"]["text"], help.trim_end());
    assert!(of_type(&events, "turn/start").is_empty());
    in_order(&world.dsh(&["replay"]).ok(), &["command /help", "command done"]);
    assert_eq!(world.dsh(&["resume", "/model"]).ok(), "Model: deepseek/deepseek-flash\n");
}

#[test]
fn a_task_that_starts_with_a_slash_is_still_a_task() {
    let world = World::new();
    for task in [
        "/usr/bin/x fails",
        "/help/index is blank",
        "/plan.md is old",
        "/login fails",
        "/usr",
        " /help",
        "// why?",
        "/",
    ] {
        assert_eq!(ours(&told(&world, task)), task);
        assert!(of_type(&world.events(), "command/run").is_empty(), "{task}");
    }
}

#[test]
fn a_mistyped_command_runs_nothing_and_says_what_to_do() {
    let (world, model) = (World::new(), Model::playing([]));
    for (typed, advice) in [
        ("/plna delete the old code", "Did you mean /plan?"),
        ("/frobnicate", "/help lists them"),
        ("/help returns 404", "put a space before the slash"),
        ("/model flash", "PROVIDER/MODEL"),
        ("/model nowhere/x", "nowhere"),
        ("/permission read-only everything", "workspace-write"),
        ("/plan approve", "no plan is waiting"),
    ] {
        world.run(&model, &["headless", typed]).fails(1, &[advice]);
        let events = world.events();
        assert_eq!(of_type(&events, "command/done")[0]["data"]["kind"], "error");
        assert!(of_type(&events, "sandbox/mode").is_empty());
    }
    assert!(model.requests().is_empty());
}

#[test]
fn model_and_permission_apply_to_the_rest_of_the_session() {
    let world = World::new();
    told(&world, "Go");
    let session = world.session();
    let resume = |typed| world.dsh(&["resume", &session, typed]).ok();
    assert_eq!(resume("/permission"), "Permission: workspace-write, without network\n");
    assert_eq!(resume("/permission read-only network"), "Permission: read-only, with network\n");
    assert_eq!(resume("/model deepseek/deepseek-v4-pro"), "Model: deepseek/deepseek-v4-pro\n");
    let request = last_request(&world, &["resume", &session, "Write"], [write("a.txt", "a")]);
    assert_eq!(request.json["model"], "deepseek-v4-pro");
    assert_eq!(ours(&request.user_text()), "Go\nWrite");
    assert!(!world.exists("a.txt"));
}

#[test]
fn a_restarted_front_end_does_not_run_its_command_again() {
    let world = World::new();
    inject(&world, "agent/pre-step", 1, "{restart: headless}");
    let model = Model::playing([]);
    assert_eq!(world.run(&model, &["headless", "/plan THE TASK"]).ok(), "done\n");
    let events = world.events();
    for kind in ["command/run", "command/done", "turn/start"] {
        assert_eq!(of_type(&events, kind).len(), 1, "{kind}");
    }
    in_order(&model.requests().pop().unwrap().user_text(), &["THE TASK"]);
}

#[test]
fn a_session_that_only_answered_a_command_is_not_the_one_to_resume() {
    let world = World::new();
    told(&world, "First");
    world.dsh(&["headless", "/help"]).ok();
    assert_eq!(ours(&last_request(&world, &["resume", "Go on"], []).user_text()), "First\nGo on");

    world.dsh(&["headless", "/plan"]).ok();
    let request = last_request(&world, &["resume", "Go on"], []);
    assert!(request.user_said("Plan mode is on") && !request.user_said("First"));
}
