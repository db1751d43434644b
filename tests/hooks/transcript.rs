//! The file at `transcript_path`.

use std::{os::unix::fs::PermissionsExt, path::Path};

use super::*;

fn latest(world: &World) -> (String, Vec<Value>) {
    let path = heard(world).pop().unwrap()["transcript_path"].as_str().unwrap().to_owned();
    let entries = world.read(&path).lines().map(|line| line.parse::<Value>().unwrap()).collect();
    (path, entries)
}

#[test]
fn it_holds_each_message_once_and_no_key_and_goes_with_its_session() {
    let world = World::new();
    claude(&world, json!({"PreToolUse": [group("", KEEP)], "Stop": [group("", KEEP)]}));
    world.write("notes", format!("año {API_KEY}"));
    let model = Model::playing([read("notes"), Reply::say("First."), Reply::say("Second.")]);
    world.run(&model, &["headless", "Read it"]).ok();
    world.run(&model, &["resume", &world.session(), "Again"]).ok();

    let (path, mut entries) = latest(&world);
    assert!(entries.windows(2).all(|pair| pair[1]["parentUuid"] == pair[0]["uuid"]));
    entries.retain(|entry| entry["isMeta"] == false);
    let kinds: Value = entries.iter().map(|entry| entry["type"].clone()).collect();
    assert_eq!(kinds, json!(["user", "assistant", "user", "assistant", "user", "assistant"]));
    let content = |place: usize| &entries[place]["message"]["content"];
    assert_eq!(content(0), "Read it");
    let call = content(1).as_array().unwrap().last().unwrap();
    assert_eq!(call["name"], "Read");
    assert_eq!(call["input"]["file_path"], json!(world.workspace.join("notes")));
    assert_eq!(content(2)[0]["tool_use_id"], call["id"]);
    assert_eq!(content(5)[0]["text"], "Second.");
    assert!(world.read(&path).contains("año") && !world.read(&path).contains(API_KEY));
    assert_eq!(Path::new(&path).metadata().unwrap().permissions().mode() & 0o077, 0);

    world.dsh(&["rm", &world.session()]).ok();
    assert!(!world.exists(&path));
}

#[test]
fn a_hook_can_save_it_before_a_compaction() {
    let world = World::new();
    claude(&world, json!({"PreCompact": [group("manual", KEEP), group("auto", "touch auto")]}));
    let mut replies = vec![bash("seq 2000"); 6];
    replies.push(done());
    world.play(&[], replies);
    let model = Model::start(|_| Reply::say("It counted."));
    assert_has(&world.run(&model, &["resume", "/compact the numbers"]).ok(), &["Compacted"]);
    assert_eq!(heard(&world)[0]["custom_instructions"], "the numbers");
    assert_eq!(latest(&world).1.iter().filter(|it| it["type"] == "assistant").count(), 7);
    assert!(!world.exists("auto"));
}
