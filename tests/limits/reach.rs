//! How far hiding secrets, protecting files and sharing folders reach, and what happens past that.

use std::fs::File;

use super::*;

const NO_NAMESPACES: &str = "- {id: subprocess, config: {namespaces: false}}";
const GIT: &str = "git -c user.name=Ana -c user.email=ana@example.invalid";

/// A line of a `.env`, with a made-up secret.
fn secret(number: usize) -> String {
    let digest = blake3::hash(&number.to_le_bytes()).to_hex();
    format!("K{number}_TOKEN=sk_live_{}\n", &digest[..32])
}

/// The command prints two secrets, of which only the first is hidden.
#[track_caller]
fn assert_hides_only_the_first(world: &World, command: &str) {
    let result = world.play(&[], [bash(command)]).remove(0);
    let (first, second) = result.split_once('\n').unwrap();
    assert!(first.ends_with("[secret removed by dsh]") && second.contains("sk_live_"), "{result}");
}

/// A file that takes no room.
fn hollow(world: &World, name: &str, size: usize) {
    File::create(world.write(name, "")).unwrap().set_len(size as u64).unwrap();
}

/// A repository of one commit, which ignores every name that starts with `big`.
fn ignoring_big() -> World {
    let world = World::new();
    world.write(".gitignore", "big*\n");
    let commit = format!("git add -A; {GIT} commit -qm first");
    Running::start(world.program("sh").args(["-ec", &commit])).wait().ok();
    world
}

#[test]
fn the_rest_of_a_huge_dotenv_is_not_read() {
    let world = World::new();
    world.write(".env", secret(0) + &padded("#", limit("A `.env` or")) + "\n" + &secret(1));
    assert_hides_only_the_first(&world, "grep TOKEN .env");
}

#[test]
fn only_so_many_secrets_of_a_file_and_of_a_project_are_hidden() {
    let [of_a_file, in_all] = limits("Secrets in a project's");
    for (per_file, most) in [(of_a_file + 1, of_a_file), (of_a_file, in_all)] {
        let (world, secrets) = (World::new(), Vec::from_iter((0..=most).map(secret)));
        for (file, lines) in secrets.chunks(per_file).enumerate() {
            world.write(format!("{file:02}.env"), lines.concat());
        }
        assert_hides_only_the_first(&world, "cat *.env | tail -n 2");
    }
}

#[test]
fn only_so_many_dotenv_files_are_found() {
    let (world, [_, files]) = (World::new(), limits("The search for `.env`"));
    // Its `config` would count as one of them.
    fs::remove_dir_all(world.workspace.join(".git")).unwrap();
    (0..files).for_each(|n| drop(world.write(format!("{n}.env"), secret(n))));
    world.write("deeper/.env", secret(files));
    assert_hides_only_the_first(&world, "cat 0.env deeper/.env");
}

#[test]
fn a_command_needs_approval_if_deny_rules_fit_too_many_paths() {
    let world = World::new();
    let settings = json!({"permissions": {"deny": ["Read(*.pem)"]}});
    world.write(".claude/settings.json", settings.to_string());
    (0..=limit("Paths that deny")).for_each(|n| drop(world.write(format!("{n}.pem"), "x")));
    assert_has(&world.play(&[], [bash("touch ran")])[0], &["approval", "too many paths"]);
    assert!(!world.exists("ran"));
}

#[test]
fn a_nested_repository_past_the_last_folder_searched_is_not_checked() {
    let world = World::new();
    world.patch("- {id: snapshots, disabled: true}");
    for n in 0..limit("Folders searched for nested") {
        fs::create_dir_all(world.workspace.join(format!("many/{n}"))).unwrap();
    }
    let command =
        "for r in near many/0/far; do git init -q $r; echo > $r/.git/hooks/pre-push; done";
    world.play(&[], [bash(command)]);
    assert!(!world.exists("near/.git/hooks/pre-push"));
    assert!(world.exists("many/0/far/.git/hooks/pre-push"));
}

#[test]
fn without_namespaces_a_large_hook_is_reported_and_not_restored() {
    let (world, [_, bytes]) = (World::new(), limits("Files restored"));
    world.patch(NO_NAMESPACES);
    world.write(".git/hooks/fits", "x".repeat(bytes));
    world.write(".git/hooks/big", "x".repeat(bytes + 1));
    let results = world.play(&[], [bash("echo new | tee .git/hooks/big .git/hooks/fits")]);
    assert_has(&results[0], &["big was changed and not put back"]);
    assert_eq!(world.read(".git/hooks/fits").len(), bytes);
    assert_eq!(world.read(".git/hooks/big"), "new\n");
}

#[test]
fn in_a_crowded_home_the_entry_past_the_limit_is_written_only_in_the_layer() {
    let (world, most) = (World::new(), limit("Entries of your home"));
    let files = Vec::from_iter((0..=most).map(|n| world.user.join(format!("f{n}"))));
    files.iter().for_each(|file| drop(world.write(file, "real")));
    let write_all = "cd; for f in f*; do echo new > $f; done 2>/dev/null; cat f* | grep -c new";
    let result = world.play(&[], [bash(write_all)]).remove(0);
    assert!(result.starts_with("1\n"), "{result}");
    assert!(files.iter().all(|file| world.read(file) == "real"));
}

#[test]
fn a_worktree_shares_only_so_many_ignored_folders() {
    let (world, most) = (ignoring_big(), limit("Ignored folders shared"));
    let [_, bytes] = limits("An ignored folder");
    for folder in 0..=most {
        for file in ["a", "b", "c"] {
            hollow(&world, &format!("big{folder}/{file}"), bytes / 3 + 1);
        }
    }
    let model = Model::playing([bash("ls big*/a | wc -l")]);
    let ended = world.run(&model, &["headless", "--worktree", "Count"]);
    assert!(ended.stderr.contains("the worktree lacks these large ignored paths: big"));
    assert_eq!(model.requests().last().unwrap().results(), [format!("{most}\n")]);
}

#[test]
fn an_ignored_folder_that_is_too_large_to_copy_is_named() {
    let (world, [_, bytes]) = (ignoring_big(), limits("Ignored files copied"));
    world.patch(NO_NAMESPACES);
    hollow(&world, "big/file", bytes + 1);
    let results = world.play(&["--worktree"], [bash("ls big")]);
    assert_has(&results[0], &["No such file", "this copy lacks big"]);
}
