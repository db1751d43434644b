//! `dsh undo` and `dsh changes`.

use super::*;

fn go_on(world: &World, prompt: &str, command: &str) {
    world.run(&Model::playing([bash(command)]), &["resume", prompt]).ok();
}

#[test]
fn each_undo_takes_back_one_turn_with_its_prompt_and_keeps_the_users_work() {
    let world = World::new();
    world.play(&[], [bash("echo 1 > a")]);
    world.write("between", "the user's");
    go_on(&world, "SECOND PROMPT", "echo 2 > a; touch b");
    world.write("after", "the user's");
    world.dsh(&["undo"]).fails(
        1,
        &["SECOND PROMPT", "revert     a", "kept, as changed by someone else: after", "--yes"],
    );

    let fork = world.dsh(&["undo", "--yes"]).ok();
    assert_eq!((fork.trim(), world.read("a")), (&*world.session(), "1\n".into()));
    assert!(!world.exists("b") && world.exists("between") && world.exists("after"));
    let model = Model::playing([]);
    world.run(&model, &["resume", "THIRD PROMPT"]).ok();
    let sent = model.requests();
    assert!(sent.len() == 1 && sent[0].user_said("Do the task") && !sent[0].user_said("SECOND"));

    for _ in 0..2 {
        world.dsh(&["undo", "--yes"]).ok();
    }
    assert!(!world.exists("a") && world.exists("between"));
    world.dsh(&["undo", "--yes"]).fails(1, &["no turn of yours"]);
}

#[test]
fn a_turn_that_was_killed_is_taken_back_and_so_is_the_undo() {
    let world = World::new();
    world.write("precious", "x");
    let model = Model::playing([bash("rm precious; touch started; sleep 60")]);
    let run = world.start(&model, &["headless", "Work"]);
    world.wait_for_file("started");
    run.kill();
    let told = world.dsh(&["undo", "--yes", "--all"]).stderr;
    assert!(world.exists("precious") && !world.exists("started"), "{told}");
    undo(&world, &told);
    assert!(!world.exists("precious") && world.exists("started"));
}

#[test]
fn the_patch_applies_both_ways_whatever_the_files_are() {
    let world = World::new();
    for (path, content) in [
        ("crlf", &b"a\r\nb\rc\r\n"[..]),
        ("latin", b"caf\xe9\n"),
        ("bin", b"\0old"),
        ("gone", b"x"),
        ("run", b""),
        ("turns", b"file\n"),
        ("dir/x", b"x\n"),
    ] {
        world.write(path, content);
    }
    let before = contents(&world.workspace);
    let work = r#"printf 'a\r\nB\rc\r' > crlf; printf 'th\351\n' >> latin; (printf '\0'; seq 900) > bin; rm -r gone turns dir
        chmod +x run; ln -s crlf turns; touch empty; echo 1 | tee 'a b' 'é"q' dir "$(printf 'odd\377\nname')"; printf '\0' > zero"#;
    world.play(&[], [bash(work)]);
    let (after, patch) =
        (contents(&world.workspace), fs::File::create(world.root.path().join("patch")));
    assert!(world.command(&["changes"]).stdout(patch.unwrap()).status().unwrap().success());
    git(&world, "apply --reverse ../patch");
    assert_eq!(contents(&world.workspace), before);
    git(&world, "apply ../patch");
    assert_eq!(contents(&world.workspace), after);
}

#[test]
fn a_turns_patch_has_its_changes_alone_with_paths_from_the_top_of_the_repository() {
    let mut world = World::new();
    world.write("pkg/a", "0\n");
    world.workspace.push("pkg");
    world.play(&[], [bash("echo 1 > a")]);
    world.write("mine", "the user's\n");
    go_on(&world, "Go on", "echo 2 > a");
    go_on(&world, "Just look", "true");
    let second = world.dsh(&["changes", "--turn", "2"]).ok();
    assert_eq!(
        second,
        "diff --git a/pkg/a b/pkg/a\n--- a/pkg/a\n+++ b/pkg/a\n@@ -1 +1 @@\n-1\n+2\n"
    );
    assert_has(&world.dsh(&["changes"]).ok(), &["-0\n+2\n"]);
    world.dsh(&["changes", "--turn", "3"]).fails(0, &["changed no file in turn 3"]);
    world.dsh(&["changes", "--turn", "4"]).fails(1, &["only 3 turns"]);
    world.write("../../patch", second);
    git(&world, "apply --reverse ../../patch");
    assert_eq!(world.read("a"), "1\n");
}

#[test]
fn a_change_that_would_show_a_key_is_named_and_left_out() {
    let mut world = World::new();
    world.write("settings", format!("key = {API_KEY}\n"));
    world.play(&[], [bash("echo more | tee -a settings > other")]);
    world.set_env("DEEPSEEK_API_KEY", "");
    let ended = world.dsh(&["changes"]);
    ended.fails(0, &["\"settings\" was modified, and is not in the patch"]);
    assert!(ended.stdout.contains("b/other") && !ended.stdout.contains(API_KEY));
}

#[test]
fn what_may_be_someone_elses_can_be_taken_back_from_the_prompt() {
    let world = World::new();
    world.play(&[], [bash("touch a")]);
    world.write("b", "the user's");
    let answers = fs::File::open(world.write("../answers", "a\ny\n")).unwrap();
    Running::start(world.command(&["undo"]).stdin(answers))
        .wait()
        .fails(0, &["[y/a/N]", "! delete     b"]);
    assert!(!world.exists("a") && !world.exists("b"));
}

#[test]
fn a_file_comes_back_though_the_user_has_removed_the_folder_that_it_left_empty() {
    let world = World::new();
    world.write("d/x", "1");
    world.play(&[], [bash("rm d/x")]);
    fs::remove_dir(world.workspace.join("d")).unwrap();
    world.dsh(&["undo", "--yes"]).ok();
    assert_eq!(world.read("d/x"), "1");
}

#[test]
fn what_the_user_has_put_in_the_way_of_a_deleted_file_is_kept_and_the_rest_goes_back() {
    let world = World::new();
    for path in ["file", "folder/deep/x", "other"] {
        world.write(path, "old");
    }
    let before = contents(&world.workspace);
    world.play(&[], [bash("rm -r file folder other")]);
    let session = world.session();
    world.write("file/mine", "the user's");
    world.write("folder", "the user's");
    world.dsh(&["undo", "--yes"]).fails(0, &["cannot be parted: file, folder/deep/x"]);
    assert_eq!([world.read("file/mine"), world.read("folder")], ["the user's"; 2]);
    assert_eq!(world.read("other"), "old");
    world.dsh(&["undo", &session, "--yes", "--all"]).ok();
    assert_eq!(contents(&world.workspace), before);
}

#[test]
fn a_workspace_that_is_gone_comes_back_in_an_empty_folder() {
    let mut world = World::new();
    world.write("pkg/a", "old");
    let top = world.workspace.clone();
    world.workspace.push("pkg");
    world.play(&[], [bash("echo new > a")]);
    let session = world.session();
    let gone = std::mem::replace(&mut world.workspace, top);
    fs::remove_dir_all(&gone).unwrap();
    let undo = ["undo", session.as_str(), "--yes", "--all"];
    world.dsh(&undo).fails(1, &["is gone", "make an empty folder there"]);
    fs::create_dir(&gone).unwrap();
    world.dsh(&undo).ok();
    assert_eq!(world.read("pkg/a"), "old");
}

#[test]
fn the_command_for_what_was_kept_takes_back_no_earlier_turn() {
    let world = World::new();
    world.play(&[], [bash("touch first")]);
    go_on(&world, "Go on", "touch second");
    world.write("mine", "the user's");
    let told = world.dsh(&["undo", "--yes"]).stderr;
    let command = told.split_once("or run: dsh ").expect(&told).1.lines().next().unwrap();
    world.dsh(&command.split(' ').chain(["--yes"]).collect::<Vec<_>>()).ok();
    assert!(world.exists("first") && !world.exists("second") && !world.exists("mine"));
}
