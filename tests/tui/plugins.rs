//! What a script plugin shows in the terminal, and what it asks there.

use super::*;
use crate::userland::example;

fn with(file: &str) -> World {
    let world = World::new();
    world.patch(&json!([{"insert": [{"id": "it", "name": example(file)}]}]).to_string());
    world
}

#[test]
fn a_card_a_status_item_a_key_and_a_panels_form_are_drawn_and_work() {
    let (world, model) =
        (with("notes.ts"), Model::playing([Reply::call("notes", json!({"note": "Port 8080"}))]));
    let mut screen = Screen::open(&world, &model, &["Remember"]);
    screen.until_said("done").until("notes: 1").until("1 kept").looks_like("plugin");
    screen
        .send("/panel")
        .until_asked()
        .send("Use tabs")
        .until("Remove the last")
        .until_asked()
        .press("1");
    screen.until("notes: 2").until("  2. Use tabs").until(READY);
    screen.press("\x1b[17~").until("/notes\n  1. Port 8080");
    screen.quit();
    assert_eq!(
        of_type(&world.events(), "command/done")[1]["data"]["text"],
        "1. Port 8080\n2. Use tabs"
    );
}

#[test]
fn a_guard_asks_before_a_command() {
    let (world, model) = (with("ask-first.ts"), Model::playing([bash("rm -r build")]));
    world.write("build/a", "");
    let mut screen = Screen::open(&world, &model, &["Clean up"]);
    screen.until_asked().until("Plugin ask-first").press("2").until_said("done");
    assert!(world.exists("build/a"));
    assert_has(&model.requests()[1].results()[0], &["the user answered: No"]);
}
