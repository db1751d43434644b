//! Writing a message.

use super::*;

fn sent(model: &Model, text: &str) {
    let request = model.requests().pop().unwrap();
    assert!(request.user_said(text), "{}", request.user_text());
}

#[test]
fn lines_are_broken_by_key_or_paste_and_only_enter_sends() {
    let (world, model) = (World::new(), Model::playing([]));
    let mut screen = Screen::open(&world, &model, &[]);
    let long: String = (0..500).map(|n| format!("row {n}\r\n")).collect();
    screen.press("one\ntwo\\\rthree\x1b[13;2u\x1b[200~four\r五\x1b[201~ ");
    screen.press(&format!("\x1b[200~{long}\x1b[201~")).looks_like("editor");
    screen.send("").until_said("done");
    sent(&model, &format!("one\ntwo\nthree\nfour\n五 {}", long.replace('\r', "").trim_end()));
    assert_eq!(model.requests().len(), 1);
}

#[test]
fn the_cursor_follows_wide_characters_and_wrapped_rows() {
    let (world, model) = (World::new(), Model::playing([]));
    let mut screen = Screen::start(dsh(&world, &model, &[]), 20, 12);
    screen.press("你好世界你好世界你好🙂e\u{301}\x7f").until("› 你好世界你好世界\n  你好🙂\n");
    wait_until("the cursor is after the emoji", || screen.emulated().cursor_position().1 == 8);
    screen.press(UP).press("X").send("").until("done");
    sent(&model, "你好世X界你好世界你好🙂");
}

#[test]
fn history_outlives_the_process_and_holds_no_key() {
    let (world, model) = (World::new(), Model::playing([Reply::say("One."), Reply::say("Two.")]));
    let mut screen = Screen::open(&world, &model, &[]);
    screen
        .send("first message")
        .until_said("One.")
        .send(&format!("second {API_KEY}"))
        .until_said("Two.");
    screen.press("draft").press(UP).press(UP).until("─\n› first message\n─");
    screen.press(DOWN).press(DOWN).until("› draft").press("\x03").quit();
    assert!(!world.read(world.home.join("terminal-history.jsonl")).contains(API_KEY));

    let mut screen = Screen::open(&world, &model, &[]);
    wait_until("the history is read", || screen.press(UP).text().contains("› first message"));
    screen
        .press("\x03\x12")
        .until("Earlier messages")
        .send("sec")
        .until("─\n› second [secret removed");
}

#[test]
fn files_and_commands_are_completed() {
    let (world, model) = (World::new(), Model::playing([]));
    world.write(".gitignore", "target\n");
    world.write("target/notes.md", "built");
    world.write("docs/my notes.md", "the secret word is pelican");
    world.write("src/main.rs", "");
    let mut screen = Screen::open(&world, &model, &[]);
    screen
        .press("/p")
        .until("/permission")
        .press("\x15Read @nots")
        .until("my notes.md")
        .looks_like("completion");
    screen.press("\t").until("@\"docs/my notes.md\"").send("").until_said("done");
    sent(&model, "pelican");
    screen.press("/tra").until("/trajectory").send("").until("f fork");
}

#[test]
fn the_users_editor_writes_the_message() {
    let (mut world, model) = (World::new(), Model::playing([]));
    let editor = world.write(
        "edit.sh",
        r#"read word; printf '\357\273\277%s and %s\r\n' "$(cat "$2")" "$word" > "$2""#,
    );
    world.set_env("EDITOR", &format!("sh {} --wait", editor.display()));
    let mut screen = Screen::open(&world, &model, &[]);
    screen.press("typed").until("› typed").press("\x07");
    wait_until("the editor has the terminal", || screen.is_cooked());
    screen.type_to_another("edited\n").until("› typed and edited").send("").until_said("done");
    sent(&model, "typed and edited");
}

#[test]
fn the_users_own_command_is_shown_and_told_with_the_next_message() {
    let (world, model) = (World::new(), Model::playing([]));
    let mut screen = Screen::open(&world, &model, &[]);
    screen.send("!echo $((6*7)) >&2; exit 2").until("42\n  [exit code: 2]");
    screen.send("!echo be$((1+1))gun; sleep 600").until("│ be2gun").press(ESC).until("[stopped]");
    assert!(model.requests().is_empty() && world.sessions().is_empty());
    screen.send("Why?").until_said("done");
    sent(&model, "42\n[exit code: 2]");
}

#[test]
fn the_users_own_command_loses_its_colours_and_cannot_flood_the_scrollback() {
    let (world, model) = (World::new(), Model::playing([]));
    let mut screen = Screen::open(&world, &model, &[]);
    screen.send(r"!seq 5000; printf '\e[32mhalf\e[0m\rall'").until("  5000\n  half\n  all\n");
    assert_has(&screen.all(), &["  100\n  … 4802 more lines (ctrl+o)\n"]);
    screen.press("\x0f").until("unfolded").send("/2500").until("  2500\n  2501");
}

#[test]
fn enter_only_completes_a_command_that_needs_more() {
    let (world, model) = (World::new(), Model::playing([]));
    let mut screen = Screen::open(&world, &model, &["Do the task"]);
    screen.until_said("done").press("/ren").until("/rename").send("").send("Apples");
    screen.until("now called Apples");
}
