//! `@file` in what the user types.

use super::*;

#[test]
fn files_ranges_and_folders_come_ahead_of_the_message() {
    let world = World::new();
    world.write("my notes/é.txt", "\u{feff}ONE\r\nTWO\r\n");
    world.write("my notes/AGENTS.md", "RULE");
    world.write("b.rs", "first\nsecond\nthird\n");
    world.write("example.com", "MAIL");
    let task = "See @\"my notes/é.txt\", (@b.rs:2) and @my\\ notes. Mail me@example.com or @alice";
    let text = told(&world, task);
    in_order(&text, &[">\n1: ONE\n2: TWO\n<", ">\n2: second\n<", "AGENTS.md\né.txt", "RULE", task]);
    lacks(&text, &["MAIL", "third"]);
}

#[test]
fn a_referenced_file_counts_as_read_and_is_sent_again_only_when_changed() {
    let world = World::new();
    world.write("a.txt", "old words\n");
    let edit = Reply::call(
        "edit",
        json!({"file_path": "a.txt", "old_string": "old", "new_string": "new"}),
    );
    last_request(&world, &["headless", "Fix @a.txt and @./a.txt"], [edit]);
    assert_eq!(world.read("a.txt"), "new words\n");
    told_on_resume(&world, "Check @a.txt");
    in_order(&told_on_resume(&world, "And @a.txt?"), &["1: old words", "1: new words"]);
}

#[test]
fn what_cannot_be_shown_whole_is_reported_and_the_task_goes_on() {
    let world = World::new();
    world.write("long.txt", "line\n".repeat(3000));
    world.write("data.bin", [0, 1, 2, 0]);
    assert!(world.program("mkfifo").arg("pipe").status().unwrap().success());
    let model = Model::playing([]);
    let ended =
        world.run(&model, &["headless", "@long.txt @data.bin @pipe @src/mian.rs @long.txt:9999"]);
    ended.fails(0, &["long.txt cut", "data.bin skipped", "pipe skipped", "no line 9999"]);
    ended.fails(0, &["src/mian.rs skipped: there is no such file"]);
    in_order(&model.requests()[0].user_text(), &["2000: line\n</file>", "read from line 2001"]);
}

#[test]
fn many_large_references_stay_within_a_bound() {
    let world = World::new();
    let names: Vec<_> = (0..150).map(|n| format!("@{n}.txt")).collect();
    for name in &names {
        world.write(&name[1..], format!("{}\n", "x".repeat(99)).repeat(400));
    }
    let model = Model::playing([]);
    world.run(&model, &["headless", &names.join(" ")]).fails(0, &["first 100", "all the room"]);
    assert!((200_000..220_000).contains(&model.requests()[0].user_text().len()));
}

#[test]
fn the_cut_in_a_long_line_leaves_no_part_of_a_key() {
    let world = World::new();
    world.write("long.json", format!("{}{API_KEY}", "x".repeat(1980)));
    let model = Model::playing([Reply::say("Done.")]);
    world.run(&model, &["headless", "Explain @long.json"]).ok();
    let told = model.requests()[0].user_text();
    assert!(told.contains("Lines are cut") && !told.contains(&API_KEY[..10]));
}

#[test]
fn the_model_is_told_of_a_reference_that_was_skipped() {
    let (world, model) = (World::new(), Model::playing([]));
    world.write("data.bin", b"\0\0");
    world.run(&model, &["headless", "Ask @alice about @data.bin and @src/mian.rs"]).ok();
    let told = model.requests()[0].user_text();
    assert_has(&told, &["could not be attached", "data.bin skipped", "src/mian.rs skipped"]);
    assert!(!told.contains("alice skipped"));
}
