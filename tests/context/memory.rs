//! Notes that last from session to session.

use std::path::PathBuf;

use super::*;

fn edit(arguments: Value) -> Reply {
    Reply::call("memory", arguments)
}

fn file(world: &World) -> PathBuf {
    world.dsh(&["headless", "/memory"]).ok().lines().next().unwrap().into()
}

#[test]
fn a_note_reaches_later_sessions_of_its_project_alone() {
    let mut world = World::new();
    world.play(&[], [edit(json!({"add": "Tests need\n--nocapture"}))]);
    let path = file(&world);
    assert_eq!(world.read(&path), "- Tests need --nocapture\n");

    world.write("sub/x", "");
    world.workspace.push("sub");
    in_order(&told(&world, "Go"), &["- Tests need --nocapture", "Go"]);
    assert_eq!(ledger(&world, "memory"), [format!("{} loaded", path.display())]);
    assert!(world.dsh(&["replay", "--json"]).ok().contains("- Tests need --nocapture"));

    world.write(".git", "gitdir: elsewhere");
    assert_eq!(ours(&told(&world, "Go")), "Go");
}

#[test]
fn the_users_own_edits_are_shown_and_kept() {
    let world = World::new();
    let path = world.write(file(&world), "\u{feff}# Mine\r\n\r\n* Stale  note\r\nProse, café");
    let replies = [
        edit(json!({"add": "Fresh note", "remove": "Stale note"})),
        edit(json!({"add": "- Fresh note"})),
        edit(json!({"add": "Lost", "remove": "Never written"})),
        edit(json!({"add": "long ".repeat(4000)})),
        edit(json!({})),
    ];
    let request = last_request(&world, &["headless", "Go"], replies);
    in_order(&request.user_text(), &["# Mine\n\n* Stale  note\nProse, café"]);
    in_order(&request.results().concat(), &["no note reads", "remove some first", "give a note"]);
    assert_eq!(world.read(&path), "\u{feff}# Mine\r\n\r\nProse, café\r\n- Fresh note\r\n");

    std::fs::remove_file(path).unwrap();
    in_order(&told_on_resume(&world, "Again"), &["# Mine", "have been deleted", "Again"]);
}

#[test]
fn no_key_is_written_into_the_notes() {
    let world = World::new();
    world.dsh(&["headless", &format!("/memory The key is {API_KEY}")]).ok();
    world.play(&[], [edit(json!({"add": format!("Use {API_KEY}")}))]);
    let notes = world.read(file(&world));
    assert!(notes.starts_with("- The key is ") && !notes.contains(API_KEY), "{notes}");
}

#[test]
fn an_edit_that_a_crash_cut_short_happens_once() {
    let world = World::new();
    let path = world.write(file(&world), "- Old\n");
    inject(&world, "tools/post-execute", 1, "kill");
    let model = Model::playing([edit(json!({"add": "New", "remove": "Old"}))]);
    assert_eq!(world.run(&model, &["headless", "Go"]).code, 137);
    world.patch("[]");
    assert!(last_request(&world, &["resume"], []).results()[0].starts_with("Saved"));
    assert_eq!(world.read(path), "- New\n");
}

#[test]
fn sessions_that_save_at_once_lose_no_note() {
    let world = World::new();
    let notes: Vec<_> = (0..12).map(|n| format!("/memory Note {n}")).collect();
    let start = |note: &String| Running::start(&mut world.command(&["headless", note]));
    for running in notes.iter().map(start).collect::<Vec<_>>() {
        running.wait().ok();
    }
    assert_eq!(world.read(file(&world)).lines().count(), notes.len());
}
