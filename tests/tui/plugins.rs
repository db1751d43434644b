//! What a script plugin shows in the terminal, and what it asks there.

use super::*;
use crate::userland::{example, module, running};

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
fn a_card_has_one_text_while_folded_and_another_when_unfolded() {
    let card = "card: () => ({ folded: 'In brief', text: 'At length' })";
    let setup =
        format!("dsh.tool({{ name: 'tale', description: 'A tool', run: () => 'told', {card} }});");
    let (world, model) =
        (running(&module("", &setup)), Model::playing([Reply::call("tale", json!({}))]));
    let mut screen = Screen::open(&world, &model, &["Tell it"]);
    screen.until_said("done").until("└ In brief");
    assert!(!screen.all().contains("At length"));
    screen.press("\x0f").until("unfolded").until("└ At length");
    assert!(!screen.text().contains("In brief"));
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

#[test]
fn a_plugin_draws_in_each_place() {
    let world = with("every-place.ts");
    let model =
        Model::playing([held_command(), Reply::say("Arrived").with_reasoning("Hidden words")]);
    let mut screen = Screen::open(&world, &model, &[]);
    screen.until("┆ Welcome aboard").until("┆ Turns so far: 0").until("┆ Type # for a ticket");
    assert_eq!(screen.until("── the main line ──").cell("Welcome").fgcolor(), vt100::Color::Idx(2));
    screen.send("Sail").until("~ Rowing").until("≈ Rowing").until_gone("Welcome aboard");
    world.write("go", "");
    screen.until_said("Arrived").until("∴ Reading the charts (ctrl+o)").until("Turns so far: 1");
    screen.quit();
}

#[test]
fn a_plugin_completes_a_word_writes_the_draft_and_takes_keys_until_escape() {
    let (world, model) = (with("every-place.ts"), Model::playing([]));
    let mut screen = Screen::open(&world, &model, &[]);
    screen.until("Welcome aboard").press("fix #3").until("The export has no header");
    screen.press("\t").until("› fix #31").press("\x03");
    screen.send("/log Fog").until("every-place · Log: Fog").until("› about that entry");
    screen.press("\x1b[18~").until("every-place has the keys").until("u for capitals");
    screen.press("xu").until("› ABOUT THAT ENTRY");
    screen.press(ESC).until_gone("u for capitals").until_gone("has the keys");
    screen.send(" now").until_said("done").quit();
    assert!(model.requests()[0].user_said("ABOUT THAT ENTRY now"));
    assert!(!model.requests()[0].json.to_string().contains("Fog"));
}

#[test]
fn a_plugin_warns_before_leaving_starts_a_session_and_quits() {
    let (world, model) = (with("every-place.ts"), Model::playing([]));
    let mut screen = Screen::open(&world, &model, &["First"]);
    let warning = "Plugin every-place: The log is not written up.";
    screen.until_said("done").send("/new").until(warning).press("n").until_gone(warning);
    screen.send("/next the export").until(warning).press("y").until("This is a new session");
    screen.until("› Next: the export").press("\r").until("Turns so far: 1").until(READY);
    assert_eq!(screen.send("/ashore").ended(), Some(0));
    assert!(!model.requests().last().unwrap().user_said("First"));
}

#[test]
fn a_drawing_is_redrawn_on_its_timer_stays_text_and_gives_way_to_an_approval() {
    let source = r"export default { name: 'demo', permissions: { interface: true }, setup(dsh) {
        let drawn = 0;
        dsh.show('above', () => (++drawn < 9 ? { text: 'early', everyMs: 1 } : 'late \x1b[2J'));
        dsh.panel({ title: 'Game', render: () => 'board', key() {} });
        dsh.command({ name: 'play', run: async (_, ctx) => (await ctx.ui.focus('Game'), { prompt: 'Go' }) });
    } };";
    let (world, model) = (running(source), Model::playing([escalated("touch made")]));
    let mut screen = Screen::open(&world, &model, &[]);
    screen.until("┆ late ␛[2J").send("/play").until("tab to answer").until_gone("┆ late");
    screen.press("y1\t").until_asked().press("n").until_said("done");
    assert!(!world.exists("made"));
}

#[test]
fn the_user_judges_each_call_for_a_plugin_that_failed_before_it_could_say_what_it_is() {
    let (world, model) = (running("{,"), Model::playing([bash("touch one"), bash("touch two")]));
    let mut screen = Screen::open(&world, &model, &["Go"]);
    screen.until("may be a guard").until_asked().press("1");
    model.wait_for_requests(2);
    screen.until("\"touch two\"").until_asked().press("2").until_said("done");
    assert_eq!((world.exists("one"), world.exists("two")), (true, false));
}

#[test]
fn a_plugin_cannot_answer_the_question_about_quitting() {
    let world = running(
        "export default { name: 'demo', permissions: { interface: true }, setup(dsh) {
            dsh.leaving(() => 'Unsaved work');
            dsh.command({ name: 'go', async run(_, { ui }) { await ui.quit(); await ui.quit() } });
        } };",
    );
    let model = Model::playing([]);
    let mut screen = Screen::open(&world, &model, &[]);
    screen.until(READY).send("/go").until("Unsaved work").press("n").until_gone("Unsaved work");
    screen.send("Still here").until_said("done");
}

#[test]
fn a_plugin_is_not_asked_to_complete_a_word_of_a_shell_command() {
    let world = running(
        "export default { name: 'demo', permissions: { interface: true }, setup(dsh) {
            const heard = [];
            dsh.show('status', () => 'listening');
            dsh.complete('$', (typed) => [{ text: 'x', detail: `heard ${heard.push(typed)} words` }]);
        } };",
    );
    let model = Model::playing([]);
    let mut screen = Screen::open(&world, &model, &[]);
    screen
        .until("listening")
        .press("!echo $a")
        .until("echo $a")
        .press("\x03")
        .until_gone("echo $a");
    screen.press("$").until("heard 1 words");
}
