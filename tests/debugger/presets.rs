//! `--preset`.

use super::*;

#[test]
fn minimal_has_two_tools_one_line_and_no_context_until_a_fork_changes_it() {
    let world = World::new();
    world.write("AGENTS.md", "house-rule");
    let shell = |command| Reply::call("bash", json!({"command": command}));
    let model = Model::playing([shell("kept=yes"), shell("echo $kept"), read("AGENTS.md")]);
    world.run(&model, &["headless", "--preset", "minimal", "Do the task"]).ok();
    world.run(&model, &["resume", "and more"]).ok();
    let request = model.requests().pop().unwrap();
    assert_eq!(request.tools(), ["bash", "str_replace_editor"]);
    assert_eq!(request.system().lines().count(), 1);
    assert!(!request.user_said("house-rule") && !request.user_said("<"), "{}", request.user_text());
    assert_has(&request.results().join("|"), &["yes", "there is no tool \"read\""]);

    let fork = id_from(&world, &["fork", "--at", "turn:1", "--preset", "standard"]);
    world.run(&model, &["resume", &fork, "go on"]).ok();
    let request = model.requests().pop().unwrap();
    assert!(request.user_said("house-rule") && request.tools().contains(&"read".into()));
    assert!(!request.tools().contains(&"str_replace_editor".into()));
    world.dsh(&["replay", &fork, "--verify"]).ok();
}

#[test]
fn a_users_preset_extends_another_however_it_was_saved_and_outlives_its_file() {
    let (world, model) = (World::new(), Model::playing([]));
    let file = "\u{feff}extends: minimal\r\nprompt: Sé breve.\r\nwithout: [bash]\r\n";
    let file = world.write(world.home.join("presets/my own.yml"), file);
    world.run(&model, &["headless", "--preset", "my own", "Do the task"]).ok();
    std::fs::remove_file(file).unwrap();
    world.run(&model, &["resume", "and more"]).ok();
    let request = model.requests().pop().unwrap();
    assert_eq!(
        (request.system(), request.tools()),
        ("Sé breve.".into(), vec!["str_replace_editor".into()])
    );
}

#[test]
fn a_missing_or_faulty_preset_is_named_and_starts_no_session() {
    let world = World::new();
    world.write(world.home.join("presets/circle.yml"), "extends: circle");
    world.write(world.home.join("presets/typo.yml"), "tool: [bash]");
    let run = |name| world.dsh(&["headless", "--preset", name, "Do the task"]);
    run("tiny").fails(2, &["no preset \"tiny\"", "minimal", "typo"]);
    run("circle").fails(1, &["circle.yml", "in a circle"]);
    run("typo").fails(1, &["typo.yml", "tool"]);
    assert!(world.sessions().is_empty());
}

#[test]
fn a_tool_in_another_spelling_is_not_passed_over() {
    let (world, model) = (World::new(), Model::playing([]));
    let file = world.write(world.home.join("presets/own.yml"), "without: [WebFetch]");
    let ended = world.run(&model, &["headless", "--preset", "own", "Do the task"]);
    ended.fails(1, &["WebFetch", "web_fetch"]);
    world.write(file, "without: [web_fetch]");
    world.run(&model, &["resume", "--preset", "own"]).ok();
    assert!(!model.requests()[0].tools().contains(&"web_fetch".into()));
}

#[test]
fn a_subagent_has_its_parents_preset() {
    let (world, model) = (World::new(), family());
    world.write(world.home.join("presets/own.yml"), "prompt: own-prompt");
    world.run(&model, &["headless", "--preset", "own", "Do the task"]).ok();
    assert_eq!(model.requests().iter().filter(|it| it.system() == "own-prompt").count(), 6);
}

#[test]
fn code_offers_only_run_code_and_its_runs_rerun() {
    let world = World::new();
    let code = "await tools.write({file_path: 'a.txt', content: 'one'}); return 'wrote it'";
    let model = Model::playing([Reply::call("run_code", json!({"code": code}))]);
    world.run(&model, &["headless", "--preset", "code", "Do the task"]).ok();
    assert_eq!(model.requests()[0].tools(), ["run_code"]);
    assert_eq!(world.read("a.txt"), "one");
    world.dsh(&["replay", "--rerun"]).ok();
}
