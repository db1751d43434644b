//! What is captured, when, and whose changes they are taken for.

use rustix::process::Signal;

use super::*;

#[test]
fn reading_takes_no_snapshot_and_a_run_that_only_looks_stores_nothing_twice() {
    let world = World::new();
    world.write("a.txt", "one\n");
    world.play(&[], [read("a.txt")]);
    assert!(of_type(&world.events(), "workspace/snapshot").is_empty());

    world.play(&[], [bash("echo hello"), bash("cat a.txt")]);
    assert_eq!(of_type(&world.events(), "workspace/snapshot").len(), 1);
    let size = stored(&world);
    world.play(&[], [bash("cat a.txt")]);
    assert_eq!(stored(&world), size);

    let model = Model::playing([bash("rm a.txt")]);
    world.run(&model, &["resume", "Now remove it"]).ok();
    rewind(&world, &world.session(), "turn:1");
    assert_eq!(world.read("a.txt"), "one\n");
}

#[test]
fn a_later_session_stores_only_what_is_new_and_git_is_never_written() {
    let world = World::new();
    let mut random = fastrand::Rng::with_seed(1);
    world.write("noise", (0..200_000).map(|_| random.u8(..)).collect::<Vec<_>>());
    commit_all(&world);
    // The sandbox mounts over this empty folder, and makes it if git has not, as it has not since 2.48.
    std::fs::create_dir_all(world.workspace.join(".git/branches")).unwrap();
    let repository = everything(&world.workspace.join(".git"));
    world.play(&[], [bash("cp noise copy")]);
    world.play(&[], [bash("rm noise")]);
    rewind(&world, &world.session(), "0");
    assert!((200_000..210_000).contains(&stored(&world)), "{}", stored(&world));
    assert_eq!(everything(&world.workspace.join(".git")), repository);
}

#[test]
fn the_first_snapshot_is_prepared_while_the_model_thinks_unless_nothing_may_be_changed() {
    let world = World::new();
    world.write("a.txt", "one\n");
    let slow =
        Reply::say("done").then_wait(|| std::thread::sleep(std::time::Duration::from_millis(300)));
    world.play(&["--permission", "read-only"], [slow]);
    assert_eq!(stored(&world), 0);

    let index = world.home.join("blobs/packs/shared-0.index");
    let is_prepared = move || index.metadata().is_ok_and(|index| index.len() > 0);
    world.play(
        &[],
        [Reply::say("done").then_wait(move || wait_until("it is prepared", &is_prepared))],
    );
    let size = stored(&world);
    world.play(&[], [bash("true")]);
    assert_eq!(stored(&world), size);
}

#[test]
fn runs_that_start_at_once_and_are_killed_store_one_copy_between_them() {
    let (world, mut random) = (plain_world(), fastrand::Rng::with_seed(2));
    for n in 0..100 {
        world.write(n.to_string(), (0..10_000).map(|_| random.u8(..)).collect::<Vec<_>>());
    }
    let model = Model::start(|_| bash("mktemp started.XXX; sleep 60"));
    let runs: Vec<_> = (0..4).map(|_| world.start(&model, &["headless", "Work"])).collect();
    wait_until("all have started", || fs::read_dir(&world.workspace).unwrap().count() == 104);
    runs.into_iter().for_each(|run| drop(run.kill()));
    assert!((1_000_000..1_100_000).contains(&stored(&world)), "{}", stored(&world));
}

#[test]
fn changes_between_calls_are_not_the_agents() {
    let world = World::new();
    let workspace = world.workspace.clone();
    let meddle = move || fs::write(workspace.join("theirs"), "x").unwrap();
    world.play(
        &[],
        [bash("touch one"), bash("rm one; mkdir empty").then_wait(meddle), write("two", "2")],
    );
    let expected = [
        "agent added one",
        "others added theirs",
        "agent added empty/",
        "agent deleted one",
        "agent added two",
    ];
    assert_eq!(recorded_changes(&world), expected);
}

#[test]
fn a_cancelled_commands_changes_are_the_agents_and_later_ones_are_not() {
    let world = World::new();
    let model = Model::playing([bash("touch mine; sleep 60"), bash("true")]);
    let run = world.start(&model, &["headless", "Work"]);
    world.wait_for_file("mine");
    run.signal(Signal::INT);
    assert_eq!(run.wait().code, 130);
    world.write("theirs", "x");
    world.run(&model, &["resume"]).ok();
    assert_eq!(recorded_changes(&world), ["agent added mine", "others added theirs"]);

    // The snapshot came after the end of the turn, and still counts for it.
    rewind(&world, &world.session(), "turn:1");
    assert!(world.exists("mine") && !world.exists("theirs"));
}

#[test]
fn after_a_crash_the_commands_changes_are_told_from_later_ones_and_can_be_rewound() {
    let world = World::new();
    world.write("old/precious", "keep\n");
    let model = Model::playing([bash("rm old/precious; mkdir d; touch d/mine; sleep 60")]);
    let run = world.start(&model, &["headless", "Work"]);
    world.wait_for_file("d/mine");
    let pulse = world.home.join(format!("blobs/hints/{}.pulse", world.session()));
    let time = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    wait_until("the run is seen alive", || time(&pulse) > time(&world.workspace.join("d/mine")));
    run.kill();
    world.write("d/theirs", "x");
    world.run(&model, &["resume"]).ok();
    let expected = ["agent added d/mine", "unknown added d/theirs", "agent deleted old/precious"];
    assert_eq!(recorded_changes(&world), expected);

    let told = rewind(&world, &world.session(), "0");
    assert!(told.contains("d/theirs  (changed perhaps by someone else)"), "{told}");
    assert_eq!(world.read("old/precious"), "keep\n");
}

#[test]
fn what_a_background_job_changes_after_its_call_can_be_rewound() {
    let world = World::new();
    world.write("precious", "keep\n");
    let (go, precious) = (world.root.path().join("go"), world.workspace.join("precious"));
    let command = format!("until [ -e {} ]; do sleep 0.01; done; rm precious", go.display());
    let last = Reply::say("done").then_wait(move || {
        fs::write(&go, "").unwrap();
        wait_until("the job has removed it", || !precious.exists());
    });
    world.play(
        &[],
        [Reply::call("bash", json!({"command": command, "run_in_background": true})), last],
    );
    assert_eq!(recorded_changes(&world), ["unknown deleted precious"]);
    rewind(&world, &world.session(), "0");
    assert_eq!(world.read("precious"), "keep\n");
}

#[test]
fn ignore_rules_are_followed_however_they_were_saved() {
    let world = World::new();
    world.write(".gitignore", "\u{feff}*.o\r\n# note\r\n!keep.o\r\nmy café/\r\n[\r\n");
    world.write("sub/.gitignore", "/local\n");
    world.write(".git/info/exclude", "mine\n");
    world.write(world.user.join(".config/git/ignore"), "*.swp\n");
    world.play(
        &[],
        [bash("mkdir 'my café'; touch a.o keep.o 'my café/x' sub/local local mine a.swp")],
    );
    assert_eq!(recorded_changes(&world), ["agent added keep.o", "agent added local"]);
}

#[test]
fn the_dsh_home_inside_a_workspace_is_never_captured() {
    let mut world = World::new();
    world.home = world.workspace.join("state/home");
    world.write("state/home/notes", "private");
    world.play(&[], [bash("touch one"), bash("touch two")]);
    assert_eq!(recorded_changes(&world), ["agent added one", "agent added two"]);
    let copy = world.root.path().join("copy");
    world.dsh(&["fork", "--at", "turn:1", "--into", copy.to_str().unwrap()]).ok();
    assert!(copy.join("two").exists() && !copy.join("state/home").exists());
}

#[test]
fn a_workspace_past_the_limit_gets_one_notice_and_is_never_restored() {
    let world = World::new();
    world.patch("- {id: snapshots, config: {maxFiles: 3}}");
    let model = Model::playing([bash("touch a"), bash("touch b c d e"), bash("touch f")]);
    let ended = world.run(&model, &["headless", "Work"]);
    assert_eq!(ended.stderr.matches("snapshots are off").count(), 1, "{ended:?}");
    assert!(ended.stderr.contains("maxFiles") && world.exists("f"));
    let (session, steps) = (world.session(), step_ends(&world));
    world.dsh(&["rewind", "--to", &steps[0], "--yes"]).fails(1, &["none was changed", "3 files"]);

    world.patch("[]");
    world.dsh(&["rewind", "--to", &steps[1], "--yes"]).fails(1, &["snapshot", "failed"]);
    assert!(world.exists("f"));
    rewind(&world, &session, &steps[0]);
    assert!(contents(&world.workspace).keys().eq([Path::new("a")]));
}

#[test]
fn a_failed_snapshot_is_marked_and_an_older_one_does_not_stand_in() {
    let world = World::new();
    let (blobs, aside) = (world.home.join("blobs"), world.home.join("aside"));
    world.play(&[], [bash("echo 1 > a")]);
    fs::rename(&blobs, &aside).unwrap();
    fs::write(&blobs, "in the way").unwrap();
    let ended = world.run(&Model::playing([bash("echo 2 > a")]), &["resume", "Go on"]);
    ended.fails(0, &["a snapshot failed"]);
    fs::remove_file(&blobs).unwrap();
    fs::rename(&aside, &blobs).unwrap();

    world.dsh(&["rewind", "--to", "turn:2", "--yes"]).fails(1, &["failed"]);
    world.dsh(&["fork", "--at", "turn:2", "--into", "../copy"]).fails(1, &["failed"]);
    assert_eq!(world.read("a"), "2\n");
}

#[test]
fn a_session_whose_snapshots_were_deleted_takes_new_ones() {
    let world = World::new();
    world.play(&[], [bash("echo 1 > a")]);
    fs::remove_dir_all(world.home.join("blobs")).unwrap();
    fs::write(world.workspace.join("mine"), "kept").unwrap();
    let ended = world.run(&Model::playing([bash("echo 2 > a")]), &["resume", "Go on"]);
    assert!(ended.code == 0 && !ended.stderr.contains("snapshot failed"), "{}", ended.stderr);
    assert_eq!(world.read("a"), "2\n");

    world.dsh(&["undo", "--yes"]).ok();
    assert_eq!([world.read("a"), world.read("mine")], ["1\n", "kept"]);
}

#[test]
fn files_in_a_nested_repository_with_no_commits_are_captured() {
    let world = World::new();
    git(&world, "init -q nested");
    world.play(&[], [bash("echo 1 > nested/a; echo 1 > b"), bash("echo 2 > nested/a; echo 2 > b")]);
    rewind(&world, &world.session(), &step_ends(&world)[0]);
    assert_eq!([world.read("nested/a"), world.read("b")], ["1\n"; 2]);
    assert!(world.exists("nested/.git/HEAD"));
}

#[test]
fn a_tracked_file_is_captured_whatever_rule_matches_it_in_each_form_of_index() {
    for (format, version) in [("sha1", 2), ("sha1", 3), ("sha1", 4), ("sha256", 2)] {
        let mut world = plain_world();
        git(&world, &format!("init -q --object-format={format}"));
        world.write(".gitignore", "*.lock\ngen/\n");
        let long = format!("pkg/a{}", "x".repeat(200));
        for path in [&*long, "pkg/b.lock", "pkg/gen-x", "pkg/gen/deep/kept", "pkg/gen/loose"] {
            world.write(path, "old");
        }
        git(&world, &format!("add -f {long} pkg/b.lock pkg/gen-x pkg/gen/deep/kept"));
        if version == 3 {
            git(&world, "add -N .gitignore");
        }
        git(&world, &format!("update-index --index-version {version}"));
        if version == 4 {
            world.workspace.push("pkg");
        }
        let at = if version == 4 { "" } else { "pkg/" };
        let change = format!("cd ./{at}; echo new | tee b.lock gen/loose; rm -r gen/deep");
        world.play(&[], [bash(&change)]);
        let patch = world.dsh(&["changes"]).ok();
        rewind(&world, &world.session(), "0");
        let read =
            ["b.lock", "gen/deep/kept", "gen/loose"].map(|it| world.read(format!("{at}{it}")));
        assert_eq!(read, ["old"; 3], "{format} {version}");
        assert!(
            patch.contains("b.lock") && patch.contains("deep/kept") && !patch.contains("loose")
        );
    }
}
