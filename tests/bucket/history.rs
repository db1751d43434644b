//! What a run has done in git moves with it, and the history that it found does not.

use super::*;

const GIT: &str = "git -c user.name=Ana -c user.email=ana@example.invalid";
const OLD: &str = "a file that was deleted long ago";

/// Runs a script in the workspace, in which `g` is git with an identity.
fn sh(world: &World, script: &str) -> String {
    Running::start(world.program("sh").args(["-ec", &with_git(script)])).wait().ok()
}

fn with_git(script: &str) -> String {
    format!("g() {{ {GIT} \"$@\"; }}; {script}")
}

/// A repository of two commits, of which the second has these files.
fn origin(files: &[(&str, &str)]) -> World {
    let origin = World::new();
    origin.write("old", OLD);
    sh(&origin, "g checkout -qb main; g add -A; g commit -qm first; rm old");
    for (name, text) in files {
        origin.write(name, text);
    }
    sh(&origin, "g add -A; g commit -qm base");
    origin
}

fn clone_of(origin: &World, fleet: &Fleet) -> World {
    let world = fleet.machine();
    sh(&world, &format!("g clone -q '{}' .", origin.workspace.display()));
    world
}

fn go_on(world: &World, flags: &[&str]) -> String {
    let model = Model::playing([]);
    world.run(&model, &[&["resume", "job", "Go on"][..], flags].concat()).ok();
    last_request(&model).user_text()
}

#[test]
fn commits_branches_stashes_and_the_index_reach_an_empty_folder_and_a_clone() {
    check_each(&["files", "reftable"], |format| history_moves(format));
}

/// The clones keep their refs in this format.
fn history_moves(format: &str) {
    let clone_of = |origin: &World, fleet: &Fleet| {
        let (world, origin) = (fleet.machine(), origin.workspace.display());
        sh(&world, &format!("g clone -q --ref-format={format} '{origin}' ."));
        world
    };
    let (fleet, origin) = (Fleet::on_minio(), origin(&[("a", "base\n"), ("src/b", "base\n")]));
    let steps = [
        "g checkout -qb fix; echo one > a; g commit -qam one; echo two > a; g commit -qam two",
        "g tag -am release v1; g branch side HEAD^; echo aside > a; g stash -q",
        "echo staged > src/b; g add src/b; echo unstaged > src/b; touch untracked",
    ];
    let first = clone_of(&origin, &fleet);
    first.run(&following(steps.map(|it| bash(&with_git(it)))), &RUN).ok();
    let look = "g symbolic-ref HEAD; g rev-parse fix side v1; g stash show -p; \
                g status --porcelain; g diff; g diff --cached";
    let seen = sh(&first, look);
    assert_has(&seen, &["refs/heads/fix", "+aside", "+staged", "+unstaged"]);
    drop(first);

    let empty = fleet.machine();
    assert_has(&go_on(&empty, &[]), &["index came along", "git history before commit"]);
    assert_eq!(sh(&empty, look), seen);
    assert_eq!(sh(&empty, "g fsck --no-dangling; g log --format=%s"), "two\none\nbase\n");
    let more = Model::playing([bash(&with_git("g commit -qm three; echo later > src/b"))]);
    empty.run(&more, &["resume", "job", "Commit it"]).ok();
    let seen = sh(&empty, look);
    drop(empty);

    let clone = clone_of(&origin, &fleet);
    go_on(&clone, &[]);
    assert_eq!(sh(&clone, look), seen);
    assert_eq!(sh(&clone, "g log --format=%s"), "three\ntwo\none\nbase\nfirst\n");
    assert!(!fleet.text().contains(OLD));
}

#[test]
fn a_commit_with_a_secret_or_an_ignored_file_stays_out_and_its_branch_goes_back_before_it() {
    let (fleet, origin) = (Fleet::on_minio(), origin(&[(".gitignore", "private\n.env\n")]));
    let first = clone_of(&origin, &fleet);
    first.write("private", "list of customers");
    first.write(".env", format!("DB_PASSWORD={PASSWORD}\n"));
    // No snapshot sees these files tracked, so only the commits could give them away.
    let steps = [
        "echo clean > a; g add a; g commit -qm clean",
        "cp .env leak; g add leak; g commit -qm leak; g rm -q leak; g commit -qm gone",
        "g add -f private; g commit -qm private; g rm -q --cached private; echo late > a; g commit -qam late",
    ];
    first.run(&following(steps.map(|it| bash(&with_git(it)))), &RUN).ok();
    assert_eq!(sh(&first, "g rev-list --count HEAD"), "7\n");

    let next = fleet.machine();
    assert_has(&go_on(&next, &[]), &["refs/heads/main is back at", "holds a secret"]);
    assert_eq!(sh(&next, "g log --format=%s; g status --porcelain"), "clean\nbase\n M a\n");
    let stored = fleet.text();
    assert!(!stored.contains(PASSWORD) && !stored.contains("list of customers"));
}

#[test]
fn the_set_up_can_fetch_a_base_that_the_bucket_may_not_hold() {
    let (fleet, origin) = (Fleet::on_minio(), origin(&[("key.txt", API_KEY)]));
    let model = following([bash(&with_git("echo one > a; g add a; g commit -qm one"))]);
    clone_of(&origin, &fleet).run(&model, &RUN).ok();

    let next = fleet.machine();
    let setup = format!("git init -q && git fetch -q '{}'", origin.workspace.display());
    go_on(&next, &["--setup", &setup]);
    assert_eq!(sh(&next, "g log --format=%s"), "one\nbase\nfirst\n");

    let bare = fleet.machine();
    assert_has(&go_on(&bare, &[]), &["The git repository did not come along"]);
    assert!(bare.exists("a") && !bare.exists(".git") && !fleet.text().contains(API_KEY));
}

#[test]
fn a_branch_with_someone_elses_commit_is_left_alone() {
    let (fleet, origin) = (Fleet::on_minio(), origin(&[("a", "base\n")]));
    let model = following([bash(&with_git("echo one > a; g commit -qam one"))]);
    clone_of(&origin, &fleet).run(&model, &RUN).ok();

    let next = clone_of(&origin, &fleet);
    sh(&next, "g commit -q --allow-empty -m mine");
    assert_has(&go_on(&next, &[]), &["refs/heads/main has other commits here"]);
    assert_eq!(sh(&next, "g log --format=%s; cat a"), "mine\nbase\nfirst\none\n");
}

#[test]
fn an_ignored_file_that_one_command_makes_and_stashes_stays_out() {
    let (fleet, origin) = (Fleet::on_minio(), origin(&[(".gitignore", "private\n")]));
    let model =
        following([bash(&with_git("echo list of customers | tr a-z A-Z > private; g stash -qa"))]);
    let first = clone_of(&origin, &fleet);
    first.run(&model, &RUN).ok();
    assert_eq!(sh(&first, "g show stash^3:private"), "LIST OF CUSTOMERS\n");

    assert_has(&go_on(&fleet.machine(), &[]), &["Git's stash", "did not come along: it needs"]);
    assert!(!fleet.text().contains("LIST OF CUSTOMERS"));
}

#[test]
fn the_commits_before_one_with_a_secret_in_its_message_still_move() {
    let (fleet, origin) = (Fleet::on_minio(), origin(&[(".gitignore", ".env\n")]));
    let first = clone_of(&origin, &fleet);
    first.write(".env", format!("DB_PASSWORD={PASSWORD}\n"));
    let step = "echo 1 > a; g add a; g commit -qm one; echo 2 > a; g commit -qaF .env; \
                echo 3 > a; g commit -qam three";
    first.run(&following([bash(&with_git(step))]), &RUN).ok();
    assert_eq!(sh(&first, "g rev-list --count HEAD"), "5\n");
    drop(first);

    let next = fleet.machine();
    assert_has(&go_on(&next, &[]), &["refs/heads/main is back at"]);
    assert_eq!(sh(&next, "g log --format=%s; cat a"), "one\nbase\n3\n");
    assert!(!fleet.text().contains(PASSWORD));
}

#[test]
fn only_the_stash_with_a_secret_in_its_message_stays_behind() {
    let (fleet, origin) = (Fleet::on_minio(), origin(&[(".gitignore", ".env\n")]));
    let first = clone_of(&origin, &fleet);
    first.write(".env", format!("DB_PASSWORD={PASSWORD}\n"));
    let step = "echo 1 > a; g add a; g commit -qm one; echo 2 > a; g stash -qm \"$(cat .env)\"; \
                echo 3 > a; g stash -qm harmless";
    first.run(&following([bash(&with_git(step))]), &RUN).ok();
    assert_has(&sh(&first, "g stash list"), &[PASSWORD]);
    drop(first);

    let next = fleet.machine();
    assert_has(&go_on(&next, &[]), &["stash did not come along: its message holds a secret"]);
    assert_eq!(
        sh(&next, "g log --format=%s; g stash list"),
        "one\nbase\nstash@{0}: On main: harmless\n"
    );
    assert!(!fleet.text().contains(PASSWORD));
}

#[test]
fn a_users_merge_of_the_runs_branch_is_kept_and_the_runs_own_amendment_arrives() {
    let (fleet, origin) = (Fleet::on_minio(), origin(&[("a", "base\n")]));
    let (first, laptop) = (clone_of(&origin, &fleet), clone_of(&origin, &fleet));
    let step = "g checkout -qb fix; echo one > a; g commit -qam one";
    first.run(&following([bash(&with_git(step))]), &RUN).ok();
    sh(&laptop, &format!("g fetch -q '{}' fix:fix; g merge -q fix", first.workspace.display()));
    let amend = Model::playing([bash(&with_git("g commit -q --amend -m amended"))]);
    first.run(&amend, &["resume", "job", "Reword it"]).ok();
    drop(first);

    assert_has(&go_on(&laptop, &[]), &["refs/heads/main has other commits here"]);
    assert_eq!(
        sh(&laptop, "g log -1 --format=%s main; g log -1 --format=%s fix"),
        "one\namended\n"
    );
}

#[test]
fn commits_that_are_too_large_together_stay_behind_and_the_model_is_told() {
    let (fleet, bytes) = (Fleet::on_minio(), crate::limits::limit("Git objects that move"));
    let step = format!(
        "for n in 1 2 3 4 5; do echo $n > big; truncate -s {} big; g add big; g commit -qm $n; done; \
         rm big",
        bytes / 5 + 1
    );
    clone_of(&origin(&[("a", "base\n")]), &fleet)
        .run(&following([bash(&with_git(&step))]), &RUN)
        .ok();
    assert_has(&go_on(&fleet.machine(), &[]), &["refs/heads/main is back at", "very large"]);
}
