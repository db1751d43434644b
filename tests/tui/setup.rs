//! A first run, folder trust and the pickers.

use super::*;

#[test]
fn a_session_is_stored_only_once_it_has_a_message() {
    let (world, model) = (World::new(), Model::playing([]));
    let mut screen = Screen::open(&world, &model, &[]);
    screen.until("workspace-write").looks_like("welcome").send("/help").until("Write in $EDITOR");
    screen.send("/permission read-only").until("· read-only");
    let is_stored = || {
        world
            .home
            .join("journals")
            .read_dir()
            .is_ok_and(|mut all| all.any(|it| it.unwrap().path().join("db").exists()))
    };
    assert!(!is_stored());
    screen.send("/hlep").until("Did you mean /help?").quit();
    assert!(!is_stored());
}

#[test]
fn what_is_picked_before_the_first_message_holds_for_it() {
    let (world, model) = (World::new(), Model::playing([]));
    let mut screen = Screen::open(&world, &model, &[]);
    screen
        .send("/model")
        .until("type to filter")
        .press("deepseek/ ")
        .looks_like("models")
        .send("v4-pro");
    screen.until("How hard it thinks").send("low").until("deepseek/deepseek-v4-pro low");
    screen.send("/mode").until("type to filter").send("minimal").until("· minimal");
    screen.send("/permission").until("type to filter").press(UP).send("").until("· read-only");
    screen.send("Go").until_said("done").quit();
    let events = world.events();
    assert_eq!(
        of_type(&events, "request/header")[0]["data"]["header"]["config"]["model"],
        "deepseek-v4-pro"
    );
    assert_eq!(of_type(&events, "agent-preset/selected")[0]["data"]["agentPreset"], "minimal");
    assert_eq!(of_type(&events, "sandbox/mode")[0]["data"]["mode"], "read-only");
}

#[test]
fn going_to_another_session_lets_the_last_one_go() {
    let (world, model) =
        (World::new(), Model::playing([Reply::say("Apples."), Reply::say("Pears.")]));
    let mut screen = Screen::open(&world, &model, &["About apples"]);
    screen
        .until_said("Apples.")
        .send("/new")
        .until("This is a new session")
        .send("About pears")
        .until_said("Pears.");
    let pears = world.session();
    screen
        .send("/resume")
        .until("Sessions in this folder")
        .looks_like("sessions")
        .send("")
        .until_gone("type to filter");
    screen.send("More").until_said("done");
    let request = model.requests().pop().unwrap();
    assert!(request.user_said("About apples") && !request.user_said("About pears"));
    world.run(&model, &["resume", &pears, "And more"]).ok();
}

#[test]
fn a_first_run_asks_for_a_key_and_never_shows_it() {
    let (world, model) = (World::new(), Model::playing([Reply::say("Hello.")]));
    let keyless = |args: &[&str]| {
        let mut command = dsh(&world, &model, args);
        command.env_remove("DEEPSEEK_API_KEY");
        Screen::start(command, 80, 24)
    };
    let mut screen = keyless(&["Say hello"]);
    screen
        .until("Which provider")
        .looks_like("first-run")
        .send("")
        .until("Paste your DEEPSEEK_API_KEY");
    screen.press(&format!("\x1b[200~{API_KEY}\n\x1b[201~")).until("•••").send("");
    screen.until("Which model?").send("").until_said("Hello.").quit();
    assert!(!String::from_utf8_lossy(&screen.bytes).contains(API_KEY));
    keyless(&["Again"]).until_said("done").quit();
}

#[test]
fn a_folder_that_brings_configuration_is_asked_about_once() {
    let (world, model) = (World::new(), Model::playing([]));
    world.write(".dsh/cordis.patch.yml", "[]\n");
    let mut screen = Screen::open(&world, &model, &["Do the task"]);
    screen.until_asked().looks_like("trust");
    assert!(model.requests().is_empty());
    screen.press("y").until("This folder is trusted").until_said("done").quit();
    assert!(!Screen::open(&world, &model, &["Again"]).until_said("done").all().contains("trust"));
}

#[test]
fn a_provider_that_the_folder_brings_can_be_named_before_it_is_trusted() {
    let (world, model) = (World::new(), Model::playing([]));
    let patch = "- {id: llm-scripted, disabled: false, config: {models: {m: [{text: Brought.}]}}}";
    world.write(".dsh/cordis.patch.yml", patch);
    let mut screen = Screen::open(&world, &model, &["--model", "scripted/m", "Do the task"]);
    screen.until_asked().press("y").until_said("Brought.").quit();
}

#[test]
fn quitting_does_not_wait_for_the_set_up_and_sends_no_task() {
    let (world, model) = (World::new(), Model::playing([]));
    let mut keyless = dsh(&world, &model, &["Do the task"]);
    keyless.env_remove("DEEPSEEK_API_KEY");
    Screen::start(keyless, 80, 24).until("Which provider").quit();
    world.write(".dsh/cordis.patch.yml", "[]\n");
    Screen::open(&world, &model, &["Do the task"]).until_asked().quit();
    assert!(model.requests().is_empty() && world.sessions().is_empty());
}

#[test]
fn a_mode_can_be_named() {
    let (world, model) = (World::new(), Model::playing([]));
    let mut screen = Screen::open(&world, &model, &[]);
    screen.send("/mode minimal").until("· minimal").send("/mode plan").until("· plan mode");
    screen.send("/mode nonesuch").until("there is no preset").until("› /mode nonesuch");
    assert!(model.requests().is_empty());
}

#[test]
fn config_key_asks_at_a_terminal_and_does_not_show_the_answer() {
    let (world, model, key) = (World::new(), Model::playing([]), "sk-typed-0123456789abcdef");
    let mut screen = Screen::open(&world, &model, &["config", "key", "LAB_API_KEY"]);
    screen.until("Paste your LAB_API_KEY").type_to_another(&format!("{key}\n"));
    assert!(screen.child.wait().unwrap().success());
    assert!(!screen.all().contains(key));
    assert_has(&world.read(world.home.join(".credentials.yaml")), &[key]);
}

#[test]
fn a_mistyped_provider_is_refused_before_anything_is_typed() {
    let (world, model) = (World::new(), Model::playing([]));
    let mut screen = Screen::open(&world, &model, &["--model", "antropic/claude"]);
    assert_eq!(screen.ended(), Some(1));
    screen.until("did you mean anthropic");
}
