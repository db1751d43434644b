//! `edit` and `write` change what was asked for, and nothing else about a file.

use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};

use rustix::fs::{XattrFlags, getxattr, setxattr};

use super::*;

#[test]
fn every_form_of_a_file_reads_and_changes_like_the_clean_one() {
    let world = World::new();
    let before = forms("año\nuno\ndos\nfin");
    let mut replies = Vec::new();
    for (name, content) in &before {
        world.write(name, content);
        world.write(format!("copy/{name}"), content);
        replies.extend([read(name), edit(name, "año\nuno\ndos", "año\nún\ny\ndos")]);
        let copy = format!("copy/{name}");
        replies.extend([read(&copy), write(&copy, "año\nún\ny\ndos\nfin")]);
    }
    let results = world.play(&[], replies);
    for ((name, after), results) in forms("año\nún\ny\ndos\nfin").iter().zip(results.chunks(4)) {
        assert_eq!(results[0], "1: año\n2: uno\n3: dos\n4: fin", "{name}");
        assert_eq!(bytes(&world, name), *after, "{name}: {}", results[1]);
        assert_eq!(bytes(&world, &format!("copy/{name}")), *after, "{name}: {}", results[3]);
    }
}

#[test]
fn lines_that_end_in_a_bare_carriage_return_are_lines() {
    let world = World::new();
    world.write("a.txt", "one\rtwo\r");
    let results = world.play(&[], [read("a.txt"), edit("a.txt", "one\ntwo", "one\n2\n3")]);
    assert_eq!(results[0], "1: one\n2: two");
    assert_eq!(world.read("a.txt"), "one\r2\r3\r");
}

#[test]
fn an_ascii_edit_leaves_a_stray_byte_elsewhere_alone() {
    let world = World::new();
    let rest = b"\n2\n3\n4\n5\n6\n7\n\xC3\xA9\nma\xF1ana\n";
    world.write("a.txt", [b"one", &rest[..]].concat());
    world.play(&[], [read("a.txt"), edit("a.txt", "one", "1")]);
    assert_eq!(bytes(&world, "a.txt"), [b"1", &rest[..]].concat());
}

#[test]
fn a_character_that_latin_1_lacks_is_refused_with_no_write() {
    let world = World::new();
    world.write("a.txt", b"ma\xF1ana\n");
    let results = world.play(&[], [read("a.txt"), edit("a.txt", "ana", "日")]);
    has(&results[1], "windows-1252, which has no '日'");
    assert_eq!(bytes(&world, "a.txt"), b"ma\xF1ana\n");
}

#[test]
fn mixed_line_endings_inside_a_match_stay_as_they_were() {
    let world = World::new();
    world.write("a.txt", "a\r\nb\nc\r\nd\n");
    world.play(&[], [read("a.txt"), edit("a.txt", "a\nb\nc\nd", "a\r\nB\r\nc\r\nD")]);
    assert_eq!(world.read("a.txt"), "a\r\nB\nc\r\nD\n");
}

#[test]
fn a_miss_shows_the_nearest_match_with_its_tabs() {
    let world = World::new();
    let makefile = "clean:\n\trm -f app\n\nbuild:\n\tcc -o app main.c \n";
    world.write("Makefile", makefile);
    let miss = edit("Makefile", "build:\n    cc -o app main.c", "build:\n    cc -O2 main.c");
    let results = world.play(&[], [read("Makefile"), miss]);
    has(&results[1], "differs only in whitespace");
    has(&results[1], "4: build:\n5: →cc -o app main.c·");
    assert_eq!(world.read("Makefile"), makefile);
}

#[test]
fn several_matches_change_only_when_all_are_asked_for() {
    let world = World::new();
    world.write("a.txt", "x = 1\ny = 2\nx = 3\n");
    let all =
        json!({"file_path": "a.txt", "old_string": "x", "new_string": "z", "replace_all": true});
    let results =
        world.play(&[], [read("a.txt"), edit("a.txt", "x", "q"), Reply::call("edit", all)]);
    has(&results[1], "2 times (lines 1, 3)");
    assert_eq!(world.read("a.txt"), "z = 1\ny = 2\nz = 3\n");
    let events = world.events();
    let diff = &of_type(&events, "tool/result")[2]["data"]["meta"]["diff"];
    assert_eq!(diff, "@@ -1,3 +1,3 @@\n-x = 1\n+z = 1\n y = 2\n-x = 3\n+z = 3\n");
}

#[test]
fn mode_owner_attributes_and_links_survive_an_edit() {
    let world = World::new();
    let (script, linked) = (world.write("run.sh", "old\n"), world.write("linked", "old text\n"));
    // Only root may give a file away; anyone else's must stay theirs.
    chown(&script, Some(1234), Some(4321)).ok();
    fs::set_permissions(&script, fs::Permissions::from_mode(0o2751)).unwrap();
    setxattr(&script, "user.origin", b"here", XattrFlags::empty()).unwrap();
    symlink("run.sh", world.workspace.join("alias")).unwrap();
    fs::hard_link(&linked, world.workspace.join("twin")).unwrap();
    let identity = || script.metadata().map(|it| (it.mode(), it.uid(), it.gid())).unwrap();
    let (before, reader) = (identity(), fs::File::open(&script).unwrap());

    let edits = ["alias", "linked"].map(|name| edit(name, "old", "n"));
    world.play(&[], [read("run.sh"), read("linked")].into_iter().chain(edits));
    assert_eq!((world.read("run.sh"), world.read("twin")), ("n\n".into(), "n text\n".into()));
    assert_eq!(identity(), before);
    let mut origin = [0; 4];
    getxattr(&script, "user.origin", &mut origin).unwrap();
    assert_eq!(&origin, b"here");
    assert!(world.workspace.join("alias").is_symlink());
    assert_eq!(std::io::read_to_string(reader).unwrap(), "old\n", "it was not swapped in whole");
    assert_eq!(world.workspace.read_dir().unwrap().count(), 5, "a staged copy was left");
    assert_eq!(world.home.join("staging").read_dir().unwrap().count(), 0);
}

#[test]
fn a_file_marked_read_only_is_not_replaced() {
    let world = World::new();
    fs::set_permissions(world.write("a.txt", "old"), fs::Permissions::from_mode(0o444)).unwrap();
    let results = world.play(&[], [read("a.txt"), edit("a.txt", "old", "new")]);
    has(&results[1], "Error: cannot");
    assert_eq!(world.read("a.txt"), "old");
}

#[test]
fn a_new_file_gets_its_folders_and_can_be_edited_at_once() {
    let world = World::new();
    let ordinary = world.write("ordinary", "").metadata().unwrap().mode();
    let path = "a/b c/d.txt";
    let results =
        world.play(&[], [write("a/", ""), write(path, "one\r\n"), edit(path, "one", "two")]);
    has(&results[0], "names a folder");
    assert_eq!(world.read("a/b c/d.txt"), "two\r\n");
    assert_eq!(world.workspace.join("a/b c/d.txt").metadata().unwrap().mode(), ordinary);
}

#[test]
fn a_large_file_can_be_edited_twice_after_reading_its_start() {
    let world = World::new();
    let filler = "filler filler filler filler filler filler filler filler\n".repeat(20_000);
    world.write("big.txt", format!("{filler}one\n"));
    let start = Reply::call("read", json!({"file_path": "big.txt", "limit": 1}));
    world.play(&[], [start, edit("big.txt", "one", "two"), edit("big.txt", "two", "three")]);
    assert!(world.read("big.txt") == format!("{filler}three\n"));
}

#[test]
fn a_list_of_one_edit_is_that_edit_and_a_longer_one_is_refused_whole() {
    let world = World::new();
    world.write("a.txt", "one two");
    let listed = |olds: &[&str]| {
        let edits: Vec<_> =
            olds.iter().map(|old| json!({"oldText": old, "newText": "x"})).collect();
        Reply::call("edit", json!({"path": "a.txt", "edits": edits}))
    };
    let results = world.play(&[], [read("a.txt"), listed(&["one", "two"]), listed(&["two"])]);
    has(&results[1], "nothing was done");
    assert_eq!(world.read("a.txt"), "one x");
}
