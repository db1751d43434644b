//! Git's side of snapshots: what is borrowed from it, and what a rewind gives back to it.

use super::*;

const COMMIT: &str = "git -c user.name=A -c user.email=a@example.invalid commit -q";

fn noise(seed: u64, bytes: usize) -> Vec<u8> {
    let mut noise = vec![0; bytes];
    fastrand::Rng::with_seed(seed).fill(&mut noise);
    noise
}

/// Two commits, a branch, a tag, a stash, and a change that is staged.
fn eventful() -> World {
    eventful_in("files")
}

/// A repository that keeps its refs in `files` or in a `reftable`.
fn with_refs_in(format: &str) -> World {
    let world = World::new();
    std::fs::remove_dir_all(world.workspace.join(".git")).unwrap();
    git(&world, &format!("init -q --ref-format={format}"));
    world
}

fn in_each_format<T: Copy>(cases: &[T]) -> Vec<(&'static str, T)> {
    cases.iter().flat_map(|case| [("files", *case), ("reftable", *case)]).collect()
}

fn eventful_in(format: &str) -> World {
    let world = with_refs_in(format);
    for text in ["one\n", "two\n"] {
        world.write("src/a", text);
        commit_all(&world);
    }
    git(&world, "branch topic HEAD~1");
    git(&world, "tag v1");
    git(&world, "remote add origin ../nowhere");
    for text in ["stashed\n", "stashed later\n"] {
        world.write("src/a", text);
        git(&world, "stash -q");
    }
    world.write("staged", "x\n");
    world.write("later", "x\n");
    git(&world, "add staged");
    git(&world, "add -N later");
    world
}

fn standing(world: &World) -> String {
    git(world, "fsck --no-dangling");
    let commands = [
        "for-each-ref",
        "remote",
        "symbolic-ref HEAD",
        "status --short",
        "stash list --format=%H%gs%gn%gd --date=raw",
        "log -p --all",
    ];
    commands.map(|command| git(world, command)).join("\n")
}

#[test]
fn what_git_holds_is_not_stored_again_and_outlives_its_gc_its_deletion_and_ours() {
    let world = World::new();
    // Versions that differ a little are packed as deltas of each other.
    for version in 0..4 {
        for n in 0..20 {
            let content = [noise(n, 20_000), noise(version, 100)].concat();
            world.write(format!("d{}/v{version}/f{n}", n % 3), content);
        }
        commit_all(&world);
    }
    git(&world, "gc -q");
    let before = contents(&world.workspace);
    world.play(&[], [bash("rm -r d0")]);
    assert!(stored(&world) < 20_000, "{}", stored(&world));

    let session = world.session();
    git(&world, "repack -qadf");
    fs::remove_dir_all(&world.workspace).unwrap();
    fs::create_dir(&world.workspace).unwrap();
    world.dsh(&["gc"]).ok();
    rewind(&world, &session, "0");
    assert_eq!(contents(&world.workspace), before);
    assert_eq!(git(&world, "status --short"), "");
}

#[test]
fn gc_keeps_what_a_snapshot_needs_of_a_pack_that_it_lets_go() {
    let world = World::new();
    world.write("only", noise(1, 50_000));
    commit_all(&world);
    git(&world, "gc -q");
    // The scanner has borrowed the pack by the time that git drops it, before any snapshot names it.
    let (home, pack) = (world.home.clone(), world.workspace.join(".git/objects/pack"));
    let drop_pack = move || {
        wait_until("it is borrowed", || {
            home.join("blobs/packs/shared-0.index").metadata().is_ok_and(|it| it.len() > 0)
        });
        fs::remove_dir_all(&pack).unwrap();
    };
    world.play(&[], [bash("rm only").then_wait(drop_pack)]);
    assert!(stored(&world) > 50_000, "the link is the pack's last name");
    world.dsh(&["gc"]).ok();
    assert!(dsh_store::paths_in(&world.home.join("blobs/git/pack")).is_empty());
    rewind(&world, &world.session(), "0");
    assert!(fs::read(world.workspace.join("only")).unwrap() == noise(1, 50_000));
}

#[test]
fn a_file_that_git_holds_in_another_form_comes_back_as_it_was() {
    let world = World::new();
    git(&world, "config filter.turn.clean rev");
    world.write(".gitattributes", "*.crlf text eol=crlf\n*.turned filter=turn\n");
    world.write("a.crlf", "one\r\ntwo\r\n");
    world.write("a.turned", "same size\n");
    commit_all(&world);
    git(&world, "gc -q");
    let before = contents(&world.workspace);
    world.play(&[], [bash("rm a.*")]);
    rewind(&world, &world.session(), "0");
    assert_eq!(contents(&world.workspace), before);
}

#[test]
fn whatever_a_run_destroys_in_a_repository_comes_back() {
    let wrecks = [
        "rm -rf .git/objects",
        "git stash clear; git branch -qD topic; git tag -d v1; rm -rf .git/objects/??",
        "git stash drop -q; git reset -q --hard HEAD~1; git reflog expire --expire=now --all; git tag -d v1; git gc -q --prune=now",
        "rm .git/index",
        "git stash drop -q 'stash@{1}'",
        "echo junk | tee .git/HEAD .git/index > .git/refs/heads/topic",
        "find .git/objects -type f | xargs sed -i 's/^/x/'",
        "rm -rf .git; git init -q --ref-format=files",
        "rm -rf .git; git init -q --ref-format=reftable",
        "rm -rf .git/reftable; git checkout -qf --detach v1",
        "find .git/reftable -type f | xargs sed -i 's/^/x/'",
        "git checkout -qf topic",
        "rm -rf .git ./*",
    ];
    let forms = [("files", false), ("files", true), ("reftable", false)];
    let cases: Vec<_> = wrecks.into_iter().flat_map(|it| forms.map(|form| (it, form))).collect();
    check_each(&cases, |(wreck, (format, is_packed))| {
        let world = eventful_in(format);
        if *is_packed {
            git(&world, "gc -q");
        }
        let before = (standing(&world), contents(&world.workspace));
        world.play(&["--permission", "danger-full-access"], [bash(wreck)]);
        let told = rewind(&world, &world.session(), "0");
        let after = (standing(&world), contents(&world.workspace));
        assert_eq!(after, before, "{format}, {wreck}: {told}");
        assert!(!told.contains("someone else"), "{wreck}: {told}");
    });
}

#[test]
fn a_nested_repository_and_the_one_around_the_workspace_come_back_too() {
    let mut world = eventful();
    world.workspace.push("src");
    git(&world, "init -q vendor");
    world.write("vendor/b", "unpushed\n");
    git(&world, "-C vendor add b");
    git(&world, "-C vendor commit -qm unpushed");
    world.play(
        &["--permission", "danger-full-access"],
        [bash("rm -rf vendor; git branch -qD topic")],
    );
    let told = rewind(&world, &world.session(), "0");
    assert_has(&told, &["git in vendor: the repository", "git: branch topic"]);
    assert_eq!(git(&world, "-C vendor log --format=%s"), "unpushed");
    assert_eq!(git(&world, "-C vendor status --short"), "");
    git(&world, "rev-parse topic");
}

#[test]
fn a_nested_repository_comes_back_when_its_folder_was_moved_or_replaced() {
    for command in ["mv vendor ../away", "mv vendor lib", "mv vendor ../away; git init -q vendor"] {
        let world = World::new();
        git(&world, "init -q vendor");
        world.write("vendor/b", "unpushed\n");
        git(&world, "-C vendor add b");
        git(&world, "-C vendor commit -qm unpushed");
        world.play(&["--permission", "danger-full-access"], [bash(command)]);
        let told = world.dsh(&["undo", "--yes"]).stderr;
        assert!(!told.contains("someone else"), "{command}: {told}");
        assert_eq!(git(&world, "-C vendor log --format=%s"), "unpushed");
    }
}

#[test]
fn the_agents_commits_are_moved_back_unless_declined_and_that_can_be_undone() {
    check_each(&["files", "reftable"], |format| commits_go_back(eventful_in(format)));
}

fn commits_go_back(world: World) {
    let before = standing(&world);
    world.play(&[], [bash(&format!("echo three > src/a; {COMMIT} -am three"))]);
    let (session, after, tip) = (world.session(), standing(&world), git(&world, "rev-parse HEAD"));
    world.dsh(&["rewind", "--to", "0"]).fails(1, &["move back  git: branch", "--keep-branches"]);

    let kept = world.dsh(&["rewind", &session, "--to", "0", "--yes", "--keep-branches"]).stderr;
    assert!(kept.contains("HEAD has moved since, and stays"), "{kept}");
    assert_eq!((git(&world, "rev-parse HEAD"), world.read("src/a")), (tip, "two\n".into()));
    undo(&world, &kept);

    let told = rewind(&world, &session, "0");
    assert_eq!(standing(&world), before);
    undo(&world, &told);
    assert_eq!(standing(&world), after);
}

#[test]
fn a_branch_that_the_user_has_moved_or_deleted_since_stays_so() {
    check_each(&["files", "reftable"], |format| users_branches_stay(eventful_in(format)));
}

fn users_branches_stay(world: World) {
    world.play(&[], [bash(&format!("echo three > src/a; {COMMIT} -am three"))]);
    world.write("mine", "x");
    let tip = commit_all(&world);
    git(&world, "branch -D topic");
    let told = rewind(&world, &world.session(), "0");
    assert!(told.contains("HEAD has moved since") && !told.contains("git:"), "{told}");
    assert_eq!(
        (git(&world, "rev-parse HEAD"), git(&world, "branch --list topic")),
        (tip, "".into())
    );
}

#[test]
fn what_the_agent_reset_is_offered_though_the_user_has_staged_a_file_since() {
    for reset in ["git reset -q --hard HEAD~1", "git reset -q --soft HEAD~1", "git reset -q"] {
        let world = eventful();
        let before = standing(&world);
        world.play(&[], [bash(reset)]);
        let session = world.session();
        world.write("mine", "x");
        git(&world, "add mine");
        let (tip, staged) = (git(&world, "rev-parse HEAD"), git(&world, "ls-files --stage"));

        world.dsh(&["undo", "--yes"]).fails(0, &["perhaps by someone else: git: ", "the index"]);
        assert_eq!((git(&world, "rev-parse HEAD"), git(&world, "ls-files --stage")), (tip, staged));
        let told = world.dsh(&["undo", &session, "--yes", "--all"]).stderr;
        assert_eq!(standing(&world), before, "{reset}: {told}");
    }
}

#[test]
fn what_only_the_user_has_staged_stays_staged() {
    let world = eventful();
    world.play(&[], [bash("touch new")]);
    git(&world, "add later");
    let staged = git(&world, "ls-files --stage");
    rewind(&world, &world.session(), "0");
    assert_eq!(git(&world, "ls-files --stage"), staged);
}

#[test]
fn a_repository_on_another_file_system_is_copied_once() {
    let mut world = World::new();
    let elsewhere = tempfile::tempdir_in("/dev/shm").unwrap();
    world.workspace = elsewhere.path().into();
    git(&world, "init -q");
    world.write("a", noise(1, 100_000));
    commit_all(&world);
    git(&world, "gc -q");
    for command in ["touch b", "rm -rf a .git/objects"] {
        world.play(&["--permission", "danger-full-access"], [bash(command)]);
    }
    assert!((100_000..120_000).contains(&stored(&world)), "{}", stored(&world));
    rewind(&world, &world.session(), "0");
    assert_eq!(git(&world, "status --short"), "?? b");
    git(&world, "fsck");
}

#[test]
fn a_command_that_writes_into_every_file_spoils_no_snapshot() {
    let world = eventful();
    git(&world, "gc -q");
    let before = contents(&world.workspace);
    world.play(&[], [bash("chmod -R u+w .; find . -type f | while read -r it; do : > $it; done")]);
    rewind(&world, &world.session(), "0");
    assert_eq!(contents(&world.workspace), before);
    assert_eq!(git(&world, "log --format=%s"), "files\nfiles");
}

#[test]
fn a_merge_or_rebase_in_progress_goes_back_with_the_checkout() {
    let conflict = format!("{} ", COMMIT.replace("commit -q", "merge other"));
    let [rebase, pick] = ["rebase", "cherry-pick"].map(|it| conflict.replace("merge", it));
    let cases = [
        ("", &*conflict),
        ("", &rebase),
        ("", &pick),
        (&conflict, "git merge --abort"),
        (&pick, "git cherry-pick --abort"),
    ];
    check_each(&in_each_format(&cases), |(format, (first, command))| {
        let world = with_refs_in(format);
        for (text, then) in
            [("base", "branch other"), ("ours", "switch -q other"), ("theirs", "switch -q -")]
        {
            world.write("a", text);
            commit_all(&world);
            git(&world, then);
        }
        if !first.is_empty() {
            world.program("sh").args(["-c", first]).output().unwrap();
        }
        let before = git(&world, "status");
        world.play(&[], [bash(command)]);
        assert_ne!(git(&world, "status"), before);
        let told = world.dsh(&["undo", "--yes"]).stderr;
        assert_eq!(git(&world, "status"), before, "{format}, {command}: {told}");
    });
}

#[test]
fn head_stays_with_its_index_if_the_user_has_committed_on_the_agents_branch() {
    let world = eventful();
    world.play(&[], [bash(&format!("git switch -qc feat; {COMMIT} -am agent"))]);
    world.write("mine", "x");
    commit_all(&world);
    world.dsh(&["undo", "--yes"]).fails(0, &["HEAD has moved since, and stays"]);
    assert_eq!(git(&world, "status --short --branch"), "## feat");
}

#[test]
fn the_branch_of_another_worktree_is_never_moved_and_a_worktrees_pointer_comes_back() {
    check_each(&["files", "reftable"], |format| worktrees_stay(eventful_in(format)));
}

fn worktrees_stay(mut world: World) {
    git(&world, "worktree add -q ../linked topic");
    let command = format!("touch new; cd ../linked; {COMMIT} --allow-empty -m theirs");
    world.play(&["--permission", "danger-full-access"], [bash(&command)]);
    rewind(&world, &world.session(), "0");
    assert_eq!(git(&world, "log -1 --format=%s topic"), "theirs");

    world.workspace.set_file_name("linked");
    world.play(&["--permission", "danger-full-access"], [bash("rm .git")]);
    rewind(&world, &world.session(), "0");
    assert_eq!(git(&world, "status --short --branch"), "## topic");
}

#[test]
fn a_submodules_branches_stashes_and_pointer_come_back() {
    let (world, library) = (World::new(), eventful());
    git(
        &world,
        &format!(
            "-c protocol.file.allow=always submodule add -q {} sub",
            library.workspace.display()
        ),
    );
    commit_all(&world);
    git(&world, "-C sub branch mine");
    world.write("sub/src/a", "stashed");
    git(&world, "-C sub stash -q");
    let state =
        || ["for-each-ref", "stash list", "status"].map(|it| git(&world, &format!("-C sub {it}")));
    let before = state();
    let wreck = format!(
        "cd sub; git branch -qD mine; git stash drop; echo > src/a; {COMMIT} -am agent; rm .git"
    );
    world.play(&["--permission", "danger-full-access"], [bash(&wreck)]);
    let told = rewind(&world, &world.session(), "0");
    assert_eq!(state(), before, "{told}");
}

#[test]
fn what_the_user_commits_after_a_crash_is_not_moved_back() {
    let world = eventful();
    let model = Model::playing([bash("touch started; sleep 60")]);
    let run = world.start(&model, &["headless", "Work"]);
    world.wait_for_file("started");
    run.kill();
    let tip = commit_all(&world);
    world.dsh(&["changes"]).fails(0, &["has not been seen to end"]);
    world.dsh(&["undo", "--yes"]).ok();
    assert_eq!(git(&world, "rev-parse HEAD"), tip);
}

#[test]
fn refs_that_were_too_large_to_capture_are_left_alone() {
    let grow = "seq -f 'create refs/tags/a-tag-with-a-long-name-%g HEAD' 2000 | git update-ref --stdin; git pack-refs --all";
    check_each(&in_each_format(&[true, false]), |(format, was_large)| {
        let world = eventful_in(format);
        world.patch("- {id: snapshots, config: {maxFileBytes: 20000}}");
        if *was_large {
            world.program("sh").args(["-c", grow]).output().unwrap();
        }
        world.play(&[], [bash(&format!("touch new; {COMMIT} -m x; {grow}"))]);
        git(&world, "branch mine");
        let before = git(&world, "for-each-ref");
        world.dsh(&["undo", "--yes"]).ok();
        assert!(git(&world, "for-each-ref") == before && !world.exists("new"), "{format}");
    });
}

#[test]
fn a_worktrees_tables_come_back_without_touching_the_shared_ones() {
    let mut world = eventful_in("reftable");
    git(&world, "worktree add -q ../linked topic");
    world.workspace.set_file_name("linked");
    let wreck = bash("rm -r $(git rev-parse --git-dir)/reftable");
    world.play(&["--permission", "danger-full-access"], [wreck]);
    git(&world, "-C ../workspace branch mine");
    world.dsh(&["undo", "--yes"]).ok();
    assert_eq!(git(&world, "status --short --branch"), "## topic");
    assert_eq!(git(&world, "branch --list mine"), "mine");
}

#[test]
fn a_worktree_that_the_agent_removed_comes_back() {
    check_each(&["files", "reftable"], |format| {
        let world = eventful_in(format);
        git(&world, "worktree add -q inner topic");
        world.write("inner/staged", "x");
        git(&world, "-C inner add staged");
        world.play(&["--permission", "danger-full-access"], [bash("git worktree remove -f inner")]);
        let told = world.dsh(&["undo", "--yes"]).stderr;
        assert_eq!(
            git(&world, "-C inner status --short --branch"),
            "## topic\nA  staged",
            "{told}"
        );
    });
}

#[test]
fn a_stash_comes_back_beneath_repeated_and_nameless_ones() {
    check_each(&["files", "reftable"], |format| {
        let world = eventful_in(format);
        git(&world, "reset -q");
        let top = git(&world, "rev-parse stash");
        for message in ["-m between", ""] {
            world.write("src/a", format!("and {message}"));
            let stash = git(&world, "stash create");
            git(&world, format!("update-ref refs/stash {stash} {message}").trim());
            git(&world, &format!("stash store -m again {top}"));
        }
        git(&world, "stash drop -q stash@{3}");
        let list = || {
            let mut stashes =
                Vec::from_iter(git(&world, "stash list --format=%H").lines().map(String::from));
            stashes.dedup();
            stashes
        };
        let before = list();
        world.play(&[], [bash("git stash drop -q stash@{4}")]);
        assert_ne!(list(), before);
        world.dsh(&["undo", "--yes"]).ok();
        assert_eq!(list(), before, "{format}");
    });
}

#[test]
fn a_branch_that_the_user_moves_during_a_long_command_is_not_taken_for_the_agents() {
    check_each(&["files", "reftable"], |format| {
        let world = eventful_in(format);
        // Nothing tells the user's git from one that the command does not name.
        world.write("user.sh", "git branch -f topic HEAD");
        world.play(&[], [bash(&format!("sleep 1.2; sh user.sh; sleep 1.2; {COMMIT} -m x"))]);
        let moved = git(&world, "rev-parse topic");
        world.dsh(&["undo", "--yes"]);
        assert_eq!(git(&world, "rev-parse topic"), moved, "{format}");
    });
}
