//! A setting is checked by one piece of code before it is saved, whoever saves it.

use super::*;
use crate::web::{server::Server, tab::Tab};

const WRONG: [(&str, &str, &str); 8] = [
    ("agent-loop", r#"{"model": "nobody/m"}"#, "nobody"),
    ("agent-loop", r#"{"effort": "hihg"}"#, "hihg"),
    ("agent-presets", r#"{"default": "standrd"}"#, "standrd"),
    ("tool-bash", r#"{"timeoutMs": 0}"#, "timeoutMs"),
    ("budget", r#"{"maxCost": -1}"#, "maxCost"),
    ("budget", r#"{"maxSteps": 0}"#, "maxSteps"),
    ("llm-pi-ai", r#"{"providers": {"lab": {"baseURL": "not a url"}}}"#, "baseURL"),
    ("llm-retry", r#"{"fallbackModels": ["no slash"]}"#, "fallbackModels"),
];

#[test]
fn a_wrong_setting_is_refused_with_its_cause_even_in_the_middle_of_a_step() {
    let (world, model) = (World::new(), Model::playing([held_command()]));
    let server = Server::start(&world, &model);
    server.say("a", "Go");
    world.wait_for_file("started");
    for (row, change, cause) in WRONG {
        world.dsh(&["config", "set", row, change]).fails(1, &[cause]);
        server.refuses(
            "plugin/configure",
            json!({"row": row, "change": change.parse::<Value>().unwrap()}),
            &[cause],
        );
    }
    assert!(!world.home.join("settings.yaml").exists());
}

#[test]
fn the_command_mends_settings_that_nothing_else_starts_with() {
    let world = World::new();
    world.write(
        world.home.join("settings.yaml"),
        "budget: {maxSteps: many}\nsandbox: {mode: wide}\nagent-loop: {model: nonsense}\n",
    );
    assert!(world.sessions().is_empty());
    world.dsh(&["config", "set", "budget", "null"]).ok();
    world.dsh(&["config", "set", "sandbox", "{mode: null}"]).ok();
    world.dsh(&["config", "model", "deepseek/deepseek-flash"]).ok();
    world.play(&[], []);
}

#[test]
fn a_reset_of_what_a_patch_sets_names_the_patch() {
    let world = World::new();
    world.patch("- {id: sandbox, config: {network: true}}");
    world.dsh(&["config", "set", "sandbox", "{network: null}"]).fails(1, &["cordis.patch.yml:1"]);
    world.dsh(&["config", "set", "sandbox", "{network: false}"]).ok();
    world.dsh(&["config", "set", "sandbox", "{network: null}"]).ok();
}

#[test]
fn one_sessions_open_approval_does_not_put_off_a_reload() {
    let world = World::new();
    let model =
        Model::start(|request| match request.user_said("Ask") && request.results().is_empty() {
            true => escalating(),
            false => Reply::say("done"),
        });
    let server = Server::start(&world, &model);
    server.say("a", "Ask");
    let mut asking = Tab::open(&server, "a");
    let first = asking.ask();
    server.call(
        "plugin/configure",
        json!({"row": "agent-loop", "change": {"model": "deepseek/deepseek-v4-pro"}}),
    );
    asking.until(|tab| !tab.asks[0].is_null() && tab.asks[0]["id"] != first["id"]);
    server.say("b", "Go");
    Tab::open(&server, "b").until_turns(1);
    assert_eq!(model.requests()[1].json["model"], "deepseek-v4-pro");
    server.call("ask/approve", json!({"ask": asking.asks[0]["id"], "verdict": "once"}));
    asking.until_turns(1);
    assert!(world.user.join("made").exists());
}
