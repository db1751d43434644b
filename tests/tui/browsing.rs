//! The trajectory browser.

use super::*;

fn write(content: &str) -> Reply {
    bash(&format!("echo {content} > a.txt"))
}

/// Two turns, each of which writes the file.
fn recorded() -> (World, Model) {
    let world = World::new();
    let model =
        Model::playing([write("one"), Reply::say("First."), write("two"), Reply::say("Second.")]);
    world.run(&model, &["headless", "Write one"]).ok();
    world.run(&model, &["resume", "Write two"]).ok();
    (world, model)
}

#[test]
fn it_moves_by_turn_and_step_and_shows_requests_and_diffs() {
    let (world, model) = recorded();
    let events = world.events().len();
    let mut screen = Screen::start(dsh(&world, &model, &["replay", "--interactive"]), 100, 20);
    screen.until("turn 2 completed").press("kk").looks_like("browser");
    screen.press("d").until("No file changed in this step");
    screen.press("[ld").until("-one\n     1 +two").looks_like("diffs").press("q");
    screen.press("r").until("The request at event").until("Write two");
    assert!(!screen.text().contains("echo two"));
    screen.press("qR").until("The body sent").until("\"model\": \"deepseek-flash\"");
    screen.press("qe").until("\"type\": \"step/start\"").press("q:").send("turn:1");
    wait_until("the cursor is there", || {
        screen.text().lines().any(|it| it.starts_with('›') && it.contains("turn 1 completed"))
    });
    screen.send("/no such words").until("No match").resize(170, 12);
    screen.press("G").until("│").press("kk").looks_like("browser-wide");
    assert_eq!(screen.press("q").ended(), Some(0));
    assert_eq!(world.events().len(), events);
}

#[test]
fn a_rewind_shows_what_it_would_do_and_then_does_it() {
    let (world, model) = recorded();
    let mut screen = Screen::open(&world, &model, &["resume"]);
    screen.until_said("Second.").press("\x14").until("f fork").press(":").send("turn:1");
    screen.press("w").until("y rewinds").looks_like("rewind").press("n").until("f fork");
    assert_eq!(world.read("a.txt"), "two\n");
    screen.press("w").until("y rewinds").press("y").until("forked").until(READY);
    assert_eq!(world.read("a.txt"), "one\n");
    screen.send("Write three").until_said("done");
    assert!(!model.requests().pop().unwrap().user_said("Write two"));
}

#[test]
fn a_row_is_searched_and_shown_past_what_the_list_keeps() {
    let world = World::new();
    world.play(&[], [bash("seq 2000; echo the-$((6*7))nd")]);
    let mut screen = Screen::open(&world, &Model::playing([]), &["replay", "-i"]);
    screen
        .until("f fork")
        .send("/THE-42ND")
        .until("Match 1 of 1")
        .send("")
        .until("bash done")
        .press("G")
        .until("2000\nthe-42nd");
}

#[test]
fn the_rewind_command_can_keep_what_the_user_has_changed() {
    let (world, model) = recorded();
    world.write("mine.txt", "mine");
    let mut screen = Screen::open(&world, &model, &["resume"]);
    screen.until_said("Second.").send("/rewind turn:9").until("turn 9 of session").press("\x03");
    screen.send("/rewind turn:1").until("mine.txt (changed by someone else)");
    screen.press("o").until("o undoes").press("y").until("forked");
    assert_eq!([world.read("a.txt"), world.read("mine.txt")], ["one\n", "mine"]);
    assert_eq!(model.requests().len(), 4);
}

#[test]
fn the_fork_command_asks_where_or_whether() {
    let (world, model) = recorded();
    let mut screen = Screen::open(&world, &model, &["resume"]);
    screen.until_said("Second.").send("/fork").until("press f to fork").press("q").until(READY);
    screen.send("/fork turn:1").until("Fork after event").press("y").until("forked").until(READY);
    screen.send("Write three").until_said("done");
    assert!(!model.requests().pop().unwrap().user_said("Write two"));
    assert_eq!(world.read("a.txt"), "two\n");
}

#[test]
fn a_bisect_goes_to_the_step_that_broke_the_command() {
    let (world, model) = recorded();
    let mut screen = Screen::open(&world, &model, &["replay", "-i"]);
    screen.until("f fork").press("b").send("! grep two a.txt").until("which changed a.txt");
    screen.press("q").until("f fork").press("d").until("+two");
}
