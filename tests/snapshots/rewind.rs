//! `dsh rewind`.

use std::{os::unix::fs::symlink, process::Stdio};

use super::*;

#[test]
fn an_edit_and_a_deletion_by_shell_are_both_taken_back_with_or_without_git() {
    for world in [World::new(), plain_world()] {
        world.write("code", "old\n");
        world.write("untracked", "notes\n");
        let before = contents(&world.workspace);
        world.play(&[], [read("code"), edit("code", "old", "new"), bash("rm untracked")]);
        let (session, first) = (world.session(), step_ends(&world).remove(0));

        world.dsh(&["fork", "--at", &first, "--into", "../copy"]).ok();
        assert_eq!(contents(&world.root.path().join("copy")), before);
        assert_eq!(world.read("code"), "new\n");

        rewind(&world, &session, &first);
        assert_eq!(contents(&world.workspace), before);
        let model = Model::playing([]);
        world.run(&model, &["resume"]).ok();
        assert_eq!(model.requests()[0].results().len(), 1);
        assert!(!model.requests()[0].user_said("no longer"));
    }
}

#[test]
fn it_previews_and_changes_nothing_until_the_user_agrees() {
    let world = World::new();
    world.write("a", "1");
    world.play(&[], [bash("echo 2 > a; touch b")]);
    let (events, size) = (world.events(), stored(&world));
    world.write("c", "typed just now");
    world.dsh(&["rewind", "--to", "0"]).fails(1, &["revert     a", "delete     b", "--yes"]);
    assert_eq!((world.events(), stored(&world), world.read("a")), (events, size, "2\n".into()));

    let answer = fs::File::open(world.write("../answer", "y\r\n")).unwrap();
    Running::start(world.command(&["rewind", "--to", "0"]).stdin(answer)).wait().ok();
    assert_eq!(world.read("a"), "1");
}

#[test]
fn it_flags_other_peoples_changes_can_spare_them_and_leaves_the_rest_untouched() {
    let world = World::new();
    let quiet = world.write("quiet", "same");
    let written = quiet.metadata().unwrap().modified().unwrap();
    world.play(&[], [bash("touch mine shared")]);
    let session = world.session();
    world.write("shared", "the user's");
    world.dsh(&["rewind", "--to", "0", "--yes", "--keep-others"]).ok();
    assert!(!world.exists("mine") && world.exists("shared"));

    let told = rewind(&world, &session, "0");
    assert!(
        told.contains("! delete     shared  (both changed it: by the agent, and by someone else)"),
        "{told}"
    );
    assert!(!world.exists("shared"));
    undo(&world, &told);
    assert_eq!(world.read("shared"), "the user's");
    assert_eq!(quiet.metadata().unwrap().modified().unwrap(), written);
}

#[test]
fn in_a_monorepo_a_huge_file_is_skipped_and_the_other_packages_are_untouched() {
    let mut world = World::new();
    let other = world.write("pkg/b/code", "old");
    world.write("pkg/a/code", "old");
    world.workspace.push("pkg/a");
    let huge = world.workspace.join("huge.bin");
    fs::File::create(&huge).unwrap().set_len(5 << 30).unwrap();
    let model = Model::playing([bash("echo new > code; echo more >> huge.bin")]);
    world.run(&model, &["headless", "Work"]).fails(0, &["skip huge.bin"]);
    fs::write(&other, "the user's").unwrap();

    let told = rewind(&world, &world.session(), "0");
    assert!(told.contains("huge.bin was too large") && !told.contains("pkg/b"), "{told}");
    assert_eq!([world.read("code"), world.read(other)], ["old", "the user's"]);
    assert_eq!(huge.metadata().unwrap().len(), (5 << 30) + 5);
    assert!(stored(&world) < 10_000);
}

#[test]
fn it_never_removes_or_overwrites_what_it_holds_no_copy_of() {
    let world = World::new();
    world.patch("- {id: snapshots, config: {maxFileBytes: 100}}");
    world.write(".gitignore", ".env\n*.o\n");
    world.write(".env", "SETTING=1");
    world.write("grown", "small");
    world.write("hidden-later", "old");
    let command = "mkdir d; touch d/a.c; seq 100 > d/a.o; seq 100 > grown; seq 100 > big
        echo new > hidden-later; printf '*.o\\nhidden-later\\n' > .gitignore";
    world.play(&[], [bash(command)]);
    let last = contents(&world.workspace);

    let told = rewind(&world, &world.session(), "0");
    assert!(told.contains("grown is too large"), "{told}");
    assert!(world.exists(".env") && world.exists("d/a.o") && world.exists("big"));
    assert!(!world.exists("d/a.c") && world.read("grown").len() > 100);
    assert_eq!(world.read("hidden-later"), "old");
    undo(&world, &told);
    assert_eq!(contents(&world.workspace), last);
}

#[test]
fn it_never_writes_through_a_link() {
    let world = World::new();
    let outside = world.write("../outside/a", "not ours").parent().unwrap().to_owned();
    for path in ["d/a", "d/b", "file", "hard"] {
        world.write(path, "ours");
    }
    let (before, untouched) = (contents(&world.workspace), contents(&outside));
    world.play(&[], [bash("rm -r d file hard")]);
    symlink(&outside, world.workspace.join("d")).unwrap();
    symlink(outside.join("a"), world.workspace.join("file")).unwrap();
    fs::hard_link(outside.join("a"), world.workspace.join("hard")).unwrap();
    rewind(&world, &world.session(), "0");
    assert_eq!((contents(&world.workspace), contents(&outside)), (before, untouched));
}

#[test]
fn a_file_that_changes_while_it_asks_is_left_alone() {
    let world = World::new();
    world.write("a", "1");
    world.play(&[], [bash("echo 2 > a")]);
    let (reading, mut typing) = std::io::pipe().unwrap();
    let run = Running::start(world.command(&["rewind", "--to", "0"]).stdin(Stdio::from(reading)));
    wait_until("it asks", || run.stderr().contains("Go ahead?"));
    world.write("a", "typed meanwhile");
    std::io::Write::write_all(&mut typing, b"y\n").unwrap();
    run.wait().fails(1, &["a: it has just changed again"]);
    assert_eq!(world.read("a"), "typed meanwhile");
}

#[test]
fn killed_half_way_it_can_be_run_again_and_still_undone() {
    let world = World::new();
    (1000..2000).for_each(|n| drop(world.write(format!("d/{n}"), n.to_string())));
    let before = contents(&world.workspace);
    world.play(&[], [bash("rm -r d; echo work > new")]);
    let (session, last) = (world.session(), contents(&world.workspace));
    let run = Running::start(&mut world.command(&["rewind", "--to", "0", "--yes"]));
    world.wait_for_file("d/1000");
    run.kill();

    let told = rewind(&world, &session, "0");
    assert!(!told.contains("someone else"), "{told}");
    assert_eq!(contents(&world.workspace), before);
    undo(&world, &told);
    assert_eq!(contents(&world.workspace), last);
}

#[test]
fn a_running_session_is_not_rewound() {
    let world = World::new();
    let model = Model::playing([bash("touch a"), Reply::say("…").then_hang()]);
    let _run = world.start(&model, &["headless", "Work"]);
    model.wait_for_requests(2);
    world.dsh(&["rewind", "--to", "0", "--yes"]).fails(1, &["is open in process"]);
    assert!(world.exists("a"));
}

#[test]
fn going_back_to_before_a_move_stays_in_the_new_folder() {
    let world = World::new();
    world.play(&[], [bash("echo 1 > a"), bash("echo 2 > a")]);
    let (first, original) = (step_ends(&world).remove(0), contents(&world.workspace));
    let moved = world.dsh(&["fork", "--at", "turn:1", "--into", "../copy"]).ok();
    let rewound = world.dsh(&["rewind", moved.trim(), "--to", &first, "--yes"]).ok();
    let forked = world.dsh(&["fork", moved.trim(), "--at", &first]).ok();
    for session in [rewound, forked] {
        let model = Model::playing([bash("echo more >> a")]);
        world.run(&model, &["resume", session.trim()]).ok();
    }
    assert_eq!(world.read("../copy/a"), "1\nmore\nmore\n");
    assert_eq!(contents(&world.workspace), original);
}

#[test]
fn sparing_others_brings_back_no_folder_that_they_removed() {
    let world = World::new();
    world.write("theirs/deep/a", "1");
    world.write("mine/deep/a", "1");
    world.play(&[], [bash("rm -r mine")]);
    fs::remove_dir_all(world.workspace.join("theirs")).unwrap();
    world.dsh(&["rewind", "--to", "0", "--yes", "--keep-others"]).ok();
    assert!(world.exists("mine/deep/a") && !world.exists("theirs"));
}

#[test]
fn it_names_a_changed_file_that_was_ignored_then_and_cannot_go_back() {
    let world = World::new();
    world.patch("- {id: snapshots, config: {maxIgnoredBytes: 0}}");
    world.write(".gitignore", "local\n");
    world.write("local", "old");
    world.play(&[], [bash("rm .gitignore"), bash("echo new > local")]);
    let told = rewind(&world, &world.session(), "0");
    assert!(told.contains("local was ignored, so there is no copy"), "{told}");
    assert_eq!(world.read("local"), "new\n");
}

#[test]
fn an_ignored_file_that_the_user_made_and_the_agent_then_edited_is_flagged() {
    let world = World::new();
    world.write(".gitignore", "local\n");
    world.play(&[], [bash("touch a")]);
    world.write("local/settings", "the user's old");
    let model = Model::playing([bash("touch b"), edit("local/settings", "old", "new")]);
    world.run(&model, &["resume", "Go on"]).ok();
    let session = world.session();
    world.dsh(&["rewind", "--to", "0"]).fails(1, &["! delete     local/settings"]);
    world.dsh(&["rewind", &session, "--to", "0", "--yes", "--keep-others"]).ok();
    assert!(world.read("local/settings") == "the user's old" && !world.exists("b"));
}
