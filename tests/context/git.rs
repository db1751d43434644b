//! The branch, and the changes that are not committed.

use super::*;

fn git(world: &World, args: &str) {
    let mut git = world.program("git");
    git.args(["-c", "user.name=Ada", "-c", "user.email=ada@example.com"]).args(args.split(' '));
    assert!(git.output().unwrap().status.success(), "git {args}");
}

fn repository_with_a_change() -> World {
    let world = World::new();
    world.write("a.txt", "one");
    ["switch -c fix/rate", "add .", "commit -m first"].iter().for_each(|args| git(&world, args));
    world.write("a.txt", "two");
    world
}

#[test]
fn the_branch_is_in_the_first_request_and_the_status_follows_without_parting_runs() {
    let world = repository_with_a_change();
    world.write("tax/2026", "x");
    ["add tax", "commit -m second"].iter().for_each(|args| git(&world, args));
    world.patch("- {id: sandbox, config: {hidden: [tax]}}");
    // The repository's own settings must not get to run anything that writes.
    let outside = world.user.join("escaped");
    world.write(".git/info/attributes", "* filter=spy");
    let spy = format!("touch {} inside; cat", outside.display());
    world.program("git").args(["config", "filter.spy.clean", &spy]).status().unwrap();
    let model = Model::start(|request| match request.user_said("<git_status") {
        false if request.results().len() < 100 => {
            bash(&format!("sleep 0.1{}", request.results().len()))
        }
        _ => Reply::say("done"),
    });
    world.run(&model, &["headless", "Go"]).ok();
    let requests = model.requests();
    assert!(
        requests[0].user_said("<git_branch>\nfix/rate\n") && !requests[0].user_said("<git_status")
    );
    assert_has(&requests.last().unwrap().user_text(), &["\n M a.txt\n</git_status>"]);
    assert!(!outside.exists() && !world.exists("inside"));
    world.dsh(&["replay", "--rerun"]).ok();
}

#[test]
fn a_worktree_has_its_own_branch_and_a_new_repository_has_nothing_to_tell() {
    assert!(!told(&World::new(), "Go").contains("<git_"));
    let mut world = repository_with_a_change();
    git(&world, "worktree add -b other ../second");
    world.workspace = world.root.path().join("second");
    assert_has(&told(&world, "Go"), &["<git_branch>\nother\n"]);
    git(&world, "switch --detach");
    assert_has(&told_on_resume(&world, "Again"), &["detached at "]);
}

#[test]
fn a_repository_that_keeps_its_branches_in_tables_has_them_told_too() {
    let world = World::new();
    std::fs::remove_dir_all(world.workspace.join(".git")).unwrap();
    world.write("a.txt", "one");
    for args in ["init --ref-format=reftable -b fix/rate", "add .", "commit -m first"] {
        git(&world, args);
    }
    assert_has(&told(&world, "Go"), &["<git_branch>\nfix/rate\n"]);
    git(&world, "switch --detach");
    assert_has(&told_on_resume(&world, "Again"), &["detached at "]);
}
