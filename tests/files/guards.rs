//! What keeps a file from being lost, and a secret from being shown.

use std::os::unix::fs::symlink;

use super::*;

const PLACEHOLDER: &str = "[secret removed by dsh]";

#[test]
fn a_file_must_have_been_read_as_it_is_now_also_before_a_resume() {
    let world = World::new();
    let names = ["unread", "changed", "touched"];
    names.iter().for_each(|name| drop(world.write(name, "old")));
    world.play(&[], [read("changed"), read("touched")]);
    world.write("changed", "old, and the user's work");
    world.write("touched", "old");

    let changes = names.iter().flat_map(|name| [edit(name, "old", "new"), write(name, "newer")]);
    let results = world.play(&["--session-id", &world.session()], changes);
    results[2..4].iter().for_each(|result| has(result, "you have not read it"));
    results[4..6].iter().for_each(|result| has(result, "has changed since you read it"));
    assert_eq!(names.map(|name| world.read(name)), ["old", "old, and the user's work", "newer"]);
}

#[test]
fn links_do_not_lead_a_write_out_of_the_workspace() {
    let world = World::new();
    let outside = world.write(world.user.join("notes.txt"), "mine");
    symlink(&outside, world.workspace.join("file")).unwrap();
    symlink(&world.user, world.workspace.join("folder")).unwrap();
    symlink(world.user.join("new"), world.workspace.join("dangling")).unwrap();
    let paths = [
        "file",
        "folder/new",
        "dangling",
        "absent/../folder/new",
        "../user/new",
        "~/new",
        ".git/hooks/pre-commit",
    ];
    let results = world.play(&[], [read("file")].into_iter().chain(paths.map(|it| write(it, "x"))));
    results[1..].iter().for_each(|result| has(result, "mode may not write"));
    assert_eq!(world.read(outside), "mine");
    assert!(!world.user.join("new").exists() && !world.exists(".git/hooks/pre-commit"));
}

#[test]
fn the_permission_decides_where_a_write_may_go() {
    let world = World::new();
    let results = world.play(&["--permission", "read-only"], [write("a.txt", "x")]);
    has(&results[0], "sandbox_permissions");
    assert!(!world.exists("a.txt"));
    world.play(&["--permission", "danger-full-access"], [write("~/a.txt", "x")]);
    assert_eq!(world.read(world.user.join("a.txt")), "x");
}

#[test]
fn hidden_files_stay_out_of_reads_and_searches() {
    let world = World::new();
    let key = world.write(world.user.join(".ssh/id_made_up"), "needle in the key\n");
    world.write(world.user.join("open.txt"), "needle in the open\n");
    symlink(&key, world.workspace.join("innocent")).unwrap();
    symlink(key.parent().unwrap(), world.workspace.join("keys")).unwrap();
    let results = world.play(
        &[],
        [
            read("innocent"),
            Reply::call("grep", json!({"pattern": "needle", "path": "keys"})),
            Reply::call("grep", json!({"pattern": "needle", "include": "keys/*"})),
            glob("keys/*"),
            Reply::call("grep", json!({"pattern": "needle", "path": "~"})),
            Reply::call("glob", json!({"pattern": "*", "path": "~"})),
            grep("needle"),
            glob("*"),
        ],
    );
    results[..4].iter().for_each(|result| has(result, "mode may not read"));
    let open = world.user.join("open.txt").display().to_string();
    assert_eq!(results[4], format!("{open}\n  1: needle in the open"));
    assert_eq!(results[5..], [&open, "No matches.", "No files match."]);
}

#[test]
fn the_placeholder_is_never_written_over_a_key() {
    let world = World::new();
    world.write("app.ini", format!("name = old\nkey = {API_KEY}\n"));
    let results = world.play(
        &[],
        [
            read("app.ini"),
            write("app.ini", &format!("name = new\nkey = {PLACEHOLDER}\n")),
            edit("app.ini", "old", PLACEHOLDER),
            edit("app.ini", &format!("key = {PLACEHOLDER}"), "key ="),
            edit("app.ini", "old", "new"),
        ],
    );
    results[1..4].iter().for_each(|result| has(result, "a key that you are not shown"));
    assert_eq!(world.read("app.ini"), format!("name = new\nkey = {API_KEY}\n"));
}

#[test]
fn no_part_of_a_key_gets_out_through_a_cut_line_or_a_spill() {
    let world = World::new();
    let padded = |width| format!("{}{API_KEY}{}\n", "x".repeat(width), "y".repeat(20_000));
    world.write("long.txt", format!("top\n{}{}", padded(1985), padded(385)));
    world.write("many.txt", format!("key {API_KEY}\n").repeat(300));
    let replies = [
        read("long.txt"),
        grep("^x"),
        edit("long.txt", &format!("{} {}", "x".repeat(385), "y".repeat(9000)), "z"),
        edit("long.txt", "top", "start"),
        grep("^key"),
    ];
    let results = world.play(&[], replies);
    results[..3].iter().for_each(|result| has(result, "x… [line cut]"));
    let spill = world.read(results[4].rsplit(' ').next().unwrap().trim_end_matches(')'));
    assert_eq!(spill.matches(PLACEHOLDER).count(), 300);
    for text in [results.concat(), spill, json!(world.events()).to_string()] {
        assert!(!text.contains(&API_KEY[..8]), "{text}");
    }
}
