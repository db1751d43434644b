//! Mistakes get their cause and the next step, and lose nothing.

use super::*;

#[test]
fn a_missing_key_is_named_and_the_task_is_kept() {
    let (world, model) = (World::new(), Model::playing([]));
    let mut keyless = world.command(&["headless", "a precious task"]);
    Running::start(keyless.env("DEEPSEEK_BASE_URL", model.url()).env_remove("DEEPSEEK_API_KEY"))
        .wait()
        .fails(1, &["DEEPSEEK_API_KEY", "dsh resume"]);
    assert_eq!(world.sessions()[0]["status"], "interrupted");
    assert_eq!(world.run(&model, &["resume"]).ok(), "done\n");
    assert!(model.requests()[0].user_said("a precious task"));
}

#[test]
fn an_unreachable_endpoint_is_named_and_the_task_is_kept() {
    let world = World::new();
    world.patch("- {id: llm-retry, disabled: true}");
    world.dsh(&["headless", "a precious task"]).fails(1, &["127.0.0.1:0", "dsh resume"]);
    assert_eq!(world.run(&Model::playing([]), &["resume"]).ok(), "done\n");
}

#[test]
fn unknown_sessions_and_events_say_where_to_look() {
    let world = World::new();
    world.dsh(&["resume"]).fails(1, &["no session in", "dsh headless"]);
    world.play(&[], []);
    for command in [
        &["resume", "zzz"][..],
        &["replay", "zzz"],
        &["fork", "zzz", "--at", "0"],
        &["headless", "--session-id", "zzz", "go"],
    ] {
        world.dsh(command).fails(1, &["no session zzz", "dsh sessions"]);
    }
    world.dsh(&["replay", "../journals"]).fails(1, &["cannot be a session id"]);
    world.dsh(&["fork", "--at", "9999"]).fails(1, &["no event 9999", "its last is"]);
    world.dsh(&["fork", "--at", "turn:2"]).fails(1, &["turn 2", "no end"]);
    world.dsh(&["fork", "--at", "later"]).fails(2, &["turn:N"]);
    world.dsh(&["replay", "--request", "0"]).fails(1, &["not in a step"]);
    assert_eq!(world.sessions().len(), 1);
}

#[test]
fn mistakes_in_usage_exit_with_2_and_start_nothing() {
    let world = World::new();
    world.dsh(&["sesions"]).fails(2, &["did you mean \"dsh sessions\""]);
    world.dsh(&["sesions", "--all"]).fails(2, &["similar subcommand", "sessions"]);
    world.dsh(&["--resume"]).fails(2, &["similar subcommand"]);
    world.dsh(&["config", "key", "deepseek"]).fails(2, &["DEEPSEEK_API_KEY"]);
    world.dsh(&["config", "provider", "lab", "http://127.0.0.1:1"]).fails(2, &["give a map"]);
    world.dsh(&["import"]).fails(2, &["name an archive"]);
    world.dsh(&["headless"]).fails(2, &["no task"]);
    world.dsh(&["headless", "  "]).fails(2, &["no task"]);
    world.dsh(&["headless", "--model", "flash", "go"]).fails(2, &["PROVIDER/MODEL"]);
    world.dsh(&["--model", "a/b", "resume"]).fails(2, &["after the command"]);
    assert_eq!(world.sessions().len(), 0);
}

#[test]
fn a_mistyped_provider_starts_no_session_and_changes_none() {
    let world = World::new();
    world.dsh(&["headless", "--model", "antropic/x", "go"]).fails(1, &["did you mean anthropic"]);
    assert_eq!(world.sessions().len(), 0);
    world.play(&[], []);
    world.dsh(&["resume", "--model", "antropic/x", "go on"]).fails(1, &["did you mean anthropic"]);
    world.run(&Model::playing([]), &["resume", "go on"]).ok();
}

#[test]
fn dsh_log_traces_to_stderr() {
    let (mut world, model) = (World::new(), Model::playing([]));
    assert_eq!(world.run(&model, &["headless", "quietly"]).stderr, "");
    world.set_env("DSH_LOG", "debug");
    let ended = world.run(&model, &["headless", "loudly"]);
    assert!(ended.stderr.contains("agent-loop") && ended.stdout == "done\n", "{ended:?}");
}

#[test]
fn a_lone_word_after_resume_is_a_message_only_if_it_could_be_no_id() {
    let (world, model) = (World::new(), Model::playing([]));
    world.play(&[], []);
    world.run(&model, &["resume", "continue"]).fails(1, &["goes after the session's id"]);
    world.run(&model, &["resume", "继续"]).ok();
    assert!(model.requests()[0].user_said("继续"));
}

#[test]
fn the_words_after_a_session_are_one_message() {
    let (world, model) = (World::new(), Model::playing([]));
    world.play(&[], []);
    world.run(&model, &["resume", "go", "on"]).fails(1, &["no session go", "in quotes"]);
    world.run(&model, &["resume", &world.session()[..1], "test", "fails"]).fails(1, &["in quotes"]);
    world.run(&model, &["resume", &world.session()[..4], "now", "the", "docs"]).ok();
    assert!(model.requests()[0].user_said("now the docs"));
}

#[test]
fn a_mistyped_command_with_its_arguments_sets_no_agent_to_work() {
    let (world, model) = (World::new(), Model::playing([]));
    world.run(&model, &["work", "on", "it"]).ok();
    world.run(&model, &["plugins", "list"]).fails(2, &["did you mean \"dsh plugin\""]);
    world.run(&model, &["resum", &world.session()]).fails(2, &["did you mean \"dsh resume\""]);
    assert_eq!(model.requests().len(), 1);
}
