//! Ignored files: the ordinary ones are captured, and the large ones named.

use std::time::{Duration, SystemTime};

use super::*;

fn vast(world: &World, folder: &str) {
    (0..2100).for_each(|n| drop(world.write(format!("{folder}/{n}"), n.to_string())));
}

/// File times move in ticks, and a snapshot tells what is older than itself by them.
fn let_a_tick_pass(world: &World) {
    let time = || world.write("../clock", "").metadata().unwrap().modified().unwrap();
    let start = time();
    wait_until("the file clock has moved on", || time() > start + Duration::from_millis(30));
}

#[test]
fn a_database_a_dot_env_and_a_data_folder_come_back_with_their_times_and_show_in_no_diff() {
    let world = World::new();
    world.write(".gitignore", ".env\n*.sqlite\ndata/\n");
    for path in [".env", "dev.sqlite", "data/deep/rows"] {
        world.write(path, "PRIVATE=words\n");
    }
    let old = SystemTime::UNIX_EPOCH + Duration::new(1_700_000_000, 5);
    fs::File::open(world.workspace.join("dev.sqlite")).unwrap().set_modified(old).unwrap();
    let before = contents(&world.workspace);
    world.play(&[], [bash("rm -r data .env; echo wiped > dev.sqlite; touch new.sqlite")]);
    let (session, after) = (world.session(), contents(&world.workspace));
    assert!(!world.dsh(&["replay", "--full"]).ok().contains("PRIVATE"));
    assert_eq!(world.dsh(&["changes"]).ok(), "");
    world.dsh(&["export", "--files", "-o", "../run.dsh"]).ok();
    let archive = zstd::decode_all(fs::File::open(world.workspace.join("../run.dsh")).unwrap());
    assert!(!String::from_utf8_lossy(&archive.unwrap()).contains("PRIVATE"));

    let told = rewind(&world, &session, "0");
    assert_eq!(contents(&world.workspace), before);
    assert_eq!(world.workspace.join("dev.sqlite").metadata().unwrap().modified().unwrap(), old);
    undo(&world, &told);
    assert_eq!(contents(&world.workspace), after);
}

#[test]
fn one_that_only_someone_else_has_written_is_left_alone() {
    let world = World::new();
    world.write(".gitignore", "*.sqlite\nlogs\n");
    world.write("dev.sqlite", "old");
    world.play(&[], [bash("touch a")]);
    world.write("dev.sqlite", "what the user's server wrote");
    world.write("logs/today", "x");
    rewind(&world, &world.session(), "0");
    assert!(!world.exists("a") && world.exists("logs/today"));
    assert_eq!(world.read("dev.sqlite"), "what the user's server wrote");
}

#[test]
fn in_a_large_one_a_rewind_names_what_has_changed_and_leaves_it() {
    let world = World::new();
    world.write(".gitignore", "deps\nfresh\n");
    vast(&world, "deps/a");
    world.write("deps/b/gone", "x");
    let_a_tick_pass(&world);
    world.play(&[], [bash("echo new > deps/a/7; rm deps/b/gone; cp -r deps fresh")]);
    assert!(stored(&world) < 10_000, "{}", stored(&world));
    let told = rewind(&world, &world.session(), "0");
    assert_has(
        &told,
        &[
            "no snapshot holds them",
            "deps/a/7, deps/b/ (something in it was removed",
            "fresh/ (new)",
        ],
    );
    assert!(!told.contains("has to change") && !told.contains("deps/a/8"), "{told}");
    assert!(world.read("deps/a/7") == "new\n" && world.exists("fresh/a/7"));
}

#[test]
fn what_was_moved_out_of_a_large_one_or_in_from_outside_is_not_deleted() {
    let world = World::new();
    world.write(".gitignore", "/app/data\n");
    vast(&world, "app/data");
    world.write("app/main", "code");
    world.write("../thesis", "years of work");
    let_a_tick_pass(&world);
    world.play(
        &["--permission", "danger-full-access"],
        [bash("mv app web; mv ../thesis .; touch web/new")],
    );
    let told = rewind(&world, &world.session(), "0");
    assert_has(&told, &["stay as the only copies: thesis, web/data/0"]);
    assert_eq!([world.read("thesis"), world.read("web/data/7")], ["years of work", "7"]);
    assert!(world.exists("app/main") && !world.exists("web/main") && !world.exists("web/new"));
}

#[test]
fn past_the_limit_the_smallest_are_captured_and_one_that_has_grown_still_comes_back() {
    let world = World::new();
    world.patch("- {id: snapshots, config: {maxIgnoredBytes: 50000}}");
    world.write(".gitignore", "*.o\n.env\ndata\n");
    world.write("a.o", "x".repeat(45_000));
    world.write(".env", "A=1");
    world.write("data/0", "old");
    world.play(&[], [bash("echo > .env; echo > a.o; cd data; seq 0 2100 | xargs touch; echo > 0")]);
    let told = rewind(&world, &world.session(), "0");
    assert_eq!([world.read(".env"), world.read("data/0"), world.read("a.o")], ["A=1", "old", "\n"]);
    assert_has(&told, &["no snapshot holds them", "a.o"]);
}

#[test]
fn a_database_is_not_parted_from_the_log_that_the_user_has_written() {
    let world = World::new();
    world.write(".gitignore", "dev.db*\n");
    world.write("dev.db", "\0old");
    world.play(&[], [bash("printf '\\0migrated' > dev.db")]);
    let session = world.session();
    world.write("dev.db-wal", "\0rows");
    world.dsh(&["undo", "--yes"]).fails(0, &["cannot be parted: dev.db, dev.db-wal"]);
    assert!(world.read("dev.db") == "\0migrated" && world.exists("dev.db-wal"));
    rewind(&world, &session, "0");
    assert!(world.read("dev.db") == "\0old" && !world.exists("dev.db-wal"));
}

#[test]
fn what_was_moved_out_of_a_large_one_stays_though_it_was_then_edited_or_took_a_files_place() {
    let world = World::new();
    world.write(".gitignore", "data\n");
    vast(&world, "data");
    world.write("a", "old");
    let_a_tick_pass(&world);
    world.play(&[], [bash("mv data/7 seven; echo more >> seven; mv data/9 a")]);
    world.dsh(&["undo", "--yes"]).fails(0, &["only copies: a, seven"]);
    assert_eq!([world.read("seven"), world.read("a")], ["7more\n", "9"]);
}

#[test]
fn one_that_the_run_uncovered_is_exported_only_when_asked() {
    let world = World::new();
    world.write(".gitignore", "private\n");
    world.write("private", "a diary");
    world.play(&[], [bash("rm .gitignore"), bash("echo private > .gitignore")]);
    world.dsh(&["export", "--files", "-o", "../run.dsh"]).fails(1, &["private (ignored at first)"]);
    world.dsh(&["export", "--files", "--with-secrets", "-o", "../run.dsh"]).ok();
}
