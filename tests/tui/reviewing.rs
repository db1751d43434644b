//! Seeing what changed, reverting part of it, and undoing turns.

use super::*;

fn numbered(changed: &[u32]) -> String {
    (1..=30)
        .map(|n| if changed.contains(&n) { format!("new {n}\n") } else { format!("{n}\n") })
        .collect()
}

/// The first turn changes two distant lines and adds a file; the second deletes a folder.
fn worked() -> (World, Model, Screen) {
    let world = World::new();
    world.write("a.txt", numbered(&[]));
    world.write("old/deep/b.txt", "kept?\n");
    let model = Model::playing([
        bash("sed -i 's/^\\(2\\|28\\)$/new &/' a.txt; echo fresh > c.txt"),
        Reply::say("First."),
        bash("rm -r old"),
        Reply::say("Second."),
    ]);
    let mut screen = Screen::open(&world, &model, &["Change two lines"]);
    screen.until_said("First.").send("Clear out").until_said("Second.");
    (world, model, screen)
}

#[test]
fn a_turn_ends_with_its_files_and_a_hunk_or_a_file_can_be_reverted_and_put_back() {
    let (world, model, mut screen) = worked();
    screen.looks_like("changed-files");
    world.write("a.txt", numbered(&[2, 15, 28]));
    screen.send("/diff").until("Changes in the whole session").looks_like("review");
    screen.press("nr").until("Reverted one hunk of the change to a.txt");
    assert_eq!(world.read("a.txt"), numbered(&[2, 15]));
    screen.press("r").until("Put back one hunk");
    assert_eq!(world.read("a.txt"), numbered(&[2, 15, 28]));
    screen.press("R").until("Reverted the change to a.txt");
    assert_eq!(world.read("a.txt"), numbered(&[15]));
    screen.press("]r").until("Reverted the change to c.txt");
    screen
        .press("\x1b[D")
        .until("Changes in turn 2 of 2")
        .press("r")
        .until("change to old/deep/b.txt");
    assert!(!world.exists("c.txt") && world.read("old/deep/b.txt") == "kept?\n");
    screen.press("q").until(READY).send("Go on").until_said("done");
    let told = model.requests().pop().unwrap().user_text();
    assert!(
        told.find("has reverted the change that you made to c.txt").unwrap()
            < told.find("Go on").unwrap()
    );
}

#[test]
fn reverting_every_hunk_gives_the_very_bytes_back() {
    for seed in 1..=3_u64 {
        let mut state = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let mut roll = |sides: u64| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            ((state >> 33) % sides) as usize
        };
        let endings: [&[u8]; 4] = [b"\n", b"\r\n", b"\rmore\n", b"\xe9\n"];
        let old: Vec<_> =
            (0..60).map(|n| [format!("line {n}").as_bytes(), endings[roll(4)]].concat()).collect();
        let mut new = old.clone();
        for place in [55, 40, 20, 2] {
            let added = (0..roll(3)).map(|n| format!("added {place} {n}\n").into_bytes());
            new.splice(place..place + 1 + roll(3), added.collect::<Vec<_>>());
        }
        let (world, old) = (World::new(), [old.concat(), b"no ending".into()].concat());
        let file = world.write("a.txt", &old);
        world.write("next", new.concat());
        let model = Model::playing([bash("cat next > a.txt")]);
        let mut screen = Screen::open(&world, &model, &["Change it"]);
        screen.until_said("done").send("/diff 1").until("Changes in turn 1");
        for hunk in 1..=4 {
            screen.press("rn");
            wait_until("the hunk is reverted", || {
                of_type(&world.events(), "command/done").len() == hunk
            });
        }
        assert_eq!(std::fs::read(file).unwrap(), old, "seed {seed}");
    }
}

#[test]
fn escape_twice_takes_back_files_and_conversation_and_that_can_be_taken_back() {
    let (world, model, mut screen) = worked();
    screen.press(ESC).until("press esc again").press(ESC).until("before which message?");
    screen.press(DOWN).send("").until("Went back to before turn 1, with 3 changes");
    wait_until("the prompt is in the editor", || screen.text().contains("─\n› Change two lines"));
    assert!(
        world.read("a.txt") == numbered(&[])
            && world.exists("old/deep/b.txt")
            && !world.exists("c.txt")
    );
    screen.press("\x03").send("/redo").until("Took back the undo, with 3 changes");
    assert!(world.read("a.txt") == numbered(&[2, 28]) && !world.exists("old"));

    world.write("mine.txt", "mine");
    screen
        .send("/undo")
        .until("Take back the last undo")
        .send("")
        .until("kept, as changed by someone else: mine.txt");
    screen.press("y").until("Went back to before turn 2").send(" gently").until_said("done");
    assert!(world.exists("old/deep/b.txt") && world.exists("mine.txt"));
    let request = model.requests().pop().unwrap();
    assert_eq!(
        (request.user_text().matches("Clear out").count(), request.user_said("Clear out gently")),
        (1, true)
    );
}

#[test]
fn a_turn_lists_what_its_subagents_changed_and_not_what_the_user_did() {
    let world = World::new();
    let model = Model::start(|request| match request.results().len() {
        0 if request.user_said("task:child") => bash("echo x > by-child.txt; ls no-such-file"),
        0 => bash("touch gone.txt"),
        1 if request.user_said("task:root") => {
            Reply::call("subagent", json!({"description": "Help", "prompt": "task:child"}))
        }
        2 => bash("rm gone.txt"),
        _ => Reply::say("Over."),
    });
    let mut screen = Screen::open(&world, &model, &["task:root"]);
    screen.until("± Changed 1 file · /diff 1 · /undo\n  added    by-child.txt").until(READY);
    screen
        .press("\x14")
        .until("f fork")
        .press("Gd")
        .until("Changes in turn 1")
        .until("by-child.txt")
        .press("q");
    screen.press("x").until("1 in subagents").send("").until("No such file");
    screen.press("q").until_gone("No such file").send("/NO-SUCH-FILE").until("in subagents");
}

#[test]
fn a_rewind_can_go_to_before_the_first_turn() {
    let (world, model, mut screen) = worked();
    screen.send("/rewind turn:0").until("y rewinds").press("y").until("forked").until(READY);
    screen.send("Something else").until_said("done");
    assert!(
        !world.exists("c.txt") && !model.requests().pop().unwrap().user_said("Change two lines")
    );
}

#[test]
fn a_file_whose_name_cannot_be_typed_is_not_taken_for_another() {
    let (world, model) = (World::new(), Model::playing([bash("echo a > sp; echo b > 'sp '")]));
    let mut screen = Screen::open(&world, &model, &["Go"]);
    screen
        .until_said("done")
        .send("/diff")
        .until("file 1 of 2")
        .press("]R")
        .until("Reverted the change");
    assert!(world.exists("sp") && !world.exists("sp "));
}
