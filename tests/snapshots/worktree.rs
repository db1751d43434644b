//! Sessions that work in a copy of their own, and bringing that work back.

use super::*;

const LINES: &str = "one\ntwo\nthree\nfour\nfive\nsix\nseven\n";

/// With a file that is not committed, a small ignored one, and a large ignored folder.
fn project() -> World {
    let world = World::new();
    world.write(".gitignore", "node_modules\n.env\n");
    for name in ["a.txt", "b.txt", "old/c.txt"] {
        world.write(name, LINES);
    }
    commit_all(&world);
    world.write("draft.txt", "not committed\n");
    world.write(".env", "COLOUR=blue\n");
    world.write("node_modules/left/index.js", "the package\n");
    shell(&world, &world.workspace.join("node_modules"), "seq 2100 | xargs touch");
    world
}

fn shell(world: &World, folder: &Path, script: &str) {
    Running::start(world.program("bash").args(["-c", script]).current_dir(folder)).wait();
}

/// Returns the worktree.
fn work(world: &World, command: &str) -> PathBuf {
    world.play(&["--worktree"], [bash(command)]);
    world.sessions()[0]["worktree"].as_str().unwrap().into()
}

#[test]
fn it_has_the_ignored_files_changes_nothing_and_its_work_merges_with_the_users() {
    let world = project();
    let before = contents(&world.workspace);
    let command =
        "cat draft.txt .env node_modules/left/index.js; touch node_modules/mine; echo A=1 >> .env
        sed -i s/one/ONE/ a.txt; rm -r old; mkdir new; echo made > new/d.txt";
    let model = Model::playing([
        bash(command),
        edit(&format!("{}/b.txt", world.workspace.display()), "two", "TWO"),
    ]);
    let ended = world.run(&model, &["headless", "--worktree", "Work"]);
    ended.fails(0, &["works in a copy", "dsh worktree apply"]);
    assert_has(&model.requests()[1].results()[0], &["not committed", "COLOUR=blue", "the package"]);
    assert_eq!(contents(&world.workspace), before);
    assert_has(&world.dsh(&["worktree"]).ok(), &[&world.session(), " 4 ", "Work"]);
    assert_has(&world.dsh(&["changes"]).ok(), &["+ONE", "+TWO", "+made"]);
    world.dsh(&["worktree", "remove"]).fails(1, &["a.txt", "--force"]);

    world.write("a.txt", LINES.replace("seven", "SEVEN"));
    world.dsh(&["gc"]).ok();
    assert_has(
        &world.dsh(&["worktree", "apply"]).ok(),
        &["Changed 4 files", "stay in the worktree: .env"],
    );
    assert_eq!(world.read("a.txt"), LINES.replace("one", "ONE").replace("seven", "SEVEN"));
    assert_eq!(
        (world.read("new/d.txt"), world.read(".env")),
        ("made\n".into(), "COLOUR=blue\n".into())
    );
    assert!(!world.exists("old") && !world.exists("node_modules/mine"));

    // What the user takes back out is not brought again.
    world.write("b.txt", LINES);
    let model =
        Model::playing([bash("true"), bash("true"), bash("true"), bash("echo more > e.txt")]);
    world.run(&model, &["-c", "More"]).ok();
    world.run(&Model::playing([]), &["-c", "/worktree apply"]).ok();
    assert_eq!(world.read("b.txt"), LINES);
    assert_eq!(world.sessions().len(), 1);
}

#[test]
fn a_conflict_leaves_the_folder_alone_and_is_settled_in_the_worktree() {
    let world = project();
    world.write("logo.bin", b"\0old");
    let copy = work(
        &world,
        "sed -i s/two/theirs/ a.txt b.txt; printf '\\0theirs' > logo.bin; echo x > new.txt",
    );
    world.write("a.txt", LINES.replace("two", "mine"));
    world.write("logo.bin", b"\0mine");
    fs::remove_file(world.workspace.join("b.txt")).unwrap();
    let before = contents(&world.workspace);
    let words = ["a.txt: both versions", "logo.bin.folder", "b.txt: one side deleted it"];
    world.dsh(&["worktree", "apply"]).fails(1, &words);
    assert_has(
        &world.read(copy.join("a.txt")),
        &["<<<<<<< worktree\ntheirs", "mine\n>>>>>>> folder"],
    );
    world.dsh(&["worktree", "apply"]).fails(1, &["still has conflicts", "a.txt, logo.bin.folder"]);
    assert_eq!(contents(&world.workspace), before);

    world.write(copy.join("a.txt"), "settled\n");
    fs::rename(copy.join("logo.bin.folder"), copy.join("logo.bin")).unwrap();
    world.dsh(&["worktree", "apply", &world.session()]).ok();
    let files = ["a.txt", "logo.bin", "new.txt"].map(|name| world.read(name));
    assert_eq!(files, ["settled\n", "\0mine", "x\n"]);
    assert_has(&world.read("b.txt"), &["theirs"]);
}

#[test]
fn removing_it_keeps_its_commits_and_the_session_goes_on_in_the_folder() {
    let world = project();
    let head = git(&world, "rev-parse HEAD");
    let copy = work(
        &world,
        "git checkout -qb fix; echo fixed > a.txt; git -c user.name=A -c user.email=a@b.invalid commit -qam Fix",
    );
    assert_has(&world.dsh(&["worktree", "apply"]).ok(), &["on the branch dsh/"]);
    assert_has(&world.dsh(&["worktree", "remove"]).ok(), &["is removed", "now works in"]);
    assert!(!copy.exists() && world.sessions()[0]["worktree"].is_null());
    assert_eq!(git(&world, "rev-parse HEAD"), head);
    assert_eq!(git(&world, "log -1 --format=%s --branches=dsh/*"), "Fix");

    let model = Model::start(|request| match request.results().len() {
        1 => bash("touch here"),
        _ => Reply::say("done"),
    });
    world.run(&model, &["headless", "--continue", "Go on"]).ok();
    assert!(world.exists("here") && model.requests()[0].user_said("no longer work in a worktree"));
    world.dsh(&["resume", "--worktree", "Go on"]).fails(1, &["only a new session"]);
}

#[test]
fn of_several_one_must_be_named_and_an_undo_stays_in_its_own() {
    let world = project();
    let first = work(&world, "echo first > a.txt");
    let second = work(&world, "echo second > a.txt");
    world.dsh(&["worktree", "apply"]).fails(1, &["2 worktrees"]);
    world.dsh(&["replay", "--rerun"]).ok();
    world.dsh(&["undo", "--yes"]).ok();
    assert_eq!(world.sessions()[0]["worktree"].as_str(), second.to_str());
    assert_eq!([&first, &second].map(|it| world.read(it.join("a.txt"))), ["first\n", LINES]);
    let name = first.parent().unwrap().file_name().unwrap().to_str().unwrap();
    world.dsh(&["worktree", "remove", name, "--force"]).ok();
    assert!(!first.exists() && second.exists() && world.read("a.txt") == LINES);
}

#[test]
fn it_has_the_projects_notes_and_a_bisect_in_it_has_the_packages() {
    let world = project();
    world.play(&[], [Reply::call("memory", json!({"add": "Tabs, never spaces"}))]);
    let model = Model::playing(["touch x", "rm b.txt", "touch y"].map(bash));
    world.run(&model, &["headless", "--worktree", "Work"]).ok();
    assert!(model.requests()[0].user_said("Tabs, never spaces"));
    assert_has(
        &world.dsh(&["bisect", "--", "cat node_modules/left/index.js b.txt"]).ok(),
        &["rm b.txt"],
    );
}

#[test]
fn tries_in_it_have_the_packages_and_the_one_that_passes_reaches_only_the_worktree() {
    let world = project();
    let model = Model::start(|request| match request.results().len() {
        0 => bash("cp node_modules/left/index.js got.txt"),
        _ => Reply::say("done"),
    });
    let check = "cmp got.txt node_modules/left/index.js";
    world
        .run(&model, &["headless", "--worktree", "--attempts", "2", "--check", check, "Work"])
        .ok();
    assert!(!world.exists("got.txt"));
    world.dsh(&["worktree", "apply"]).ok();
    assert_eq!(world.read("got.txt"), "the package\n");
}

#[test]
fn uncommitted_work_is_dropped_only_by_force_and_is_saved_first() {
    let world = project();
    world.write("b.txt", "mine\n");
    let copy = work(&world, "true");
    shell(&world, &copy, "git checkout -- .; rm draft.txt; echo fix >> a.txt");
    let before = contents(&world.workspace);
    world.dsh(&["worktree", "apply"]).fails(1, &["b.txt, draft.txt", "--force"]);
    assert_eq!(contents(&world.workspace), before);
    let said = world.dsh(&["worktree", "apply", "--force"]).ok();
    assert_has(&said, &["draft.txt (deleted)"]);
    let saved = said.lines().find_map(|line| line.split_once("are saved in ")).unwrap().1;
    assert_eq!(world.read(Path::new(saved.trim_end_matches('.')).join("b.txt")), "mine\n");
}

#[test]
fn what_only_the_folder_ignores_is_named_and_not_removed() {
    let world = project();
    work(&world, "echo node_modules > .gitignore; echo A=1 >> .env");
    assert_has(&world.dsh(&["worktree", "apply"]).ok(), &["copy them yourself", ": .env"]);
    world.dsh(&["worktree", "remove"]).fails(1, &[".env"]);
}

#[test]
fn removing_it_loses_no_ignored_file_repository_or_stash() {
    let world = project();
    let copy = work(&world, "echo A=1 >> .env");
    world.dsh(&["worktree", "remove"]).fails(1, &["ignored files", ".env"]);
    shell(&world, &copy, "rm .env; git init -q old");
    world.dsh(&["worktree", "remove"]).fails(1, &["--force"]);
    let stash = "git -c user.name=A -c user.email=a@b.invalid stash -q";
    let script = format!("rm -rf old/.git; for n in 1 2; do echo $n > a.txt; {stash}; done");
    shell(&world, &copy, &script);
    world.dsh(&["worktree", "remove"]).ok();
    assert_eq!(git(&world, "branch --list dsh/*").lines().count(), 2);
}

#[test]
fn removing_it_from_a_session_moves_its_other_sessions_too() {
    let world = project();
    work(&world, "echo first > a.txt");
    world.dsh(&["undo", "--yes"]).ok();
    world.run(&Model::playing([]), &["-c", "/worktree remove"]).ok();
    let sessions = world.sessions();
    assert_eq!([0, 1].map(|place| sessions[place]["cwd"].is_string()), [true; 2]);
    assert_eq!([0, 1].map(|place| sessions[place]["worktree"].is_null()), [true; 2]);
}

#[test]
fn whatever_both_sides_do_no_content_is_lost() {
    check_each(&Vec::from_iter(0..8), |seed| {
        let (world, mut random) = (plain_world(), fastrand::Rng::with_seed(*seed));
        let mut change = |folder: &Path, times| {
            let commands = (0..times).map(|_| super::property::random_command(&mut random));
            shell(&world, folder, &commands.collect::<Vec<_>>().join("\n"));
        };
        change(&world.workspace, 20);
        let (base, copy) = (contents(&world.workspace), work(&world, "true"));
        change(&copy, 8);
        change(&world.workspace, seed % 4 * 3);
        let (ours, theirs) = (contents(&world.workspace), contents(&copy));
        let is_applied = world.dsh(&["worktree", "apply"]).stdout.contains(" in ");
        let (folder, worktree) = (contents(&world.workspace), contents(&copy));
        assert!(is_applied || folder == ours, "seed {seed}");
        let text = |described: &str| described.split_once(' ').unwrap().1.to_owned();
        for (side, kept) in [(&ours, &folder), (&theirs, &worktree)] {
            let written = side
                .iter()
                .filter(|(path, it)| base.get(*path).map(|it| text(it)) != Some(text(it)));
            for (path, described) in written.filter(|(_, it)| !text(it).is_empty()) {
                let is_kept = kept.get(path).is_some_and(|it| it.contains(&text(described)));
                assert!(is_kept, "seed {seed}: {path:?}");
            }
        }
        let files =
            |all: &Contents| Vec::from_iter(all.iter().map(|(path, it)| (path.clone(), text(it))));
        assert!(ours != base || files(&folder) == files(&theirs), "seed {seed}");
    });
}
