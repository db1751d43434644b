//! What `dsh fork` does about files.

use super::*;

#[test]
fn in_place_it_changes_nothing_and_tells_the_user_and_the_model_what_differs() {
    let world = World::new();
    world.write("gone", "x");
    world.play(&[], [bash("touch early"), bash("touch late; rm gone")]);
    let last = contents(&world.workspace);
    let ended = world.dsh(&["fork", "--at", &step_ends(&world)[0]]);
    let model = Model::playing([]);
    world.run(&model, &["resume"]).ok();
    for told in [ended.stderr, model.requests()[0].user_text()] {
        assert!(told.contains("added    late") && told.contains("deleted  gone"), "{told}");
        assert!(!told.contains("early"), "{told}");
    }
    assert_eq!(contents(&world.workspace), last);
}

#[test]
fn without_snapshots_it_goes_by_timestamps() {
    let world = World::new();
    world.write("same", "1");
    world.write("edited", "1");
    // A run that may write prepares its first snapshot if the model is slow enough.
    world.play(&["--permission", "read-only"], [read("edited")]);
    let end = world.events().last().unwrap()["time"].as_u64().unwrap();
    wait_until("the file's clock is past the run", || {
        let time = world.write("edited", "2").metadata().unwrap().modified().unwrap();
        time.duration_since(std::time::UNIX_EPOCH).unwrap().as_millis() > end.into()
    });
    let told = world.dsh(&["fork", "--at", "turn:1"]).stderr;
    assert!(told.contains("written  edited") && !told.contains("same"), "{told}");
    world.dsh(&["fork", "--at", "turn:1", "--into", "../copy"]).fails(0, &["as they are now"]);
    assert_eq!((world.read("../copy/edited"), stored(&world)), ("2".into(), 0));
}

#[test]
fn into_a_folder_it_clones_at_that_moments_commit_and_works_there() {
    let world = World::new();
    world.write("a", "1\n");
    world.write("b", "1\n");
    let commit = commit_all(&world);
    git(&world, "pack-refs --all");
    let later = "echo 3 > a; git -c user.name=A -c user.email=a@example.invalid commit -qam later";
    world.play(&[], [bash("echo 2 > a; rm b; touch c"), bash(later)]);
    assert_ne!(git(&world, "rev-parse HEAD"), commit);
    let fork = world.dsh(&["fork", "--at", &step_ends(&world)[0], "--into", "../my copy"]).ok();
    let original = contents(&world.workspace);

    let model = Model::playing([bash("git rev-parse HEAD; git status --short; touch made")]);
    world.run(&model, &["resume", fork.trim()]).ok();
    let result = model.requests()[1].results().pop().unwrap();
    assert!(result.contains(&format!("{commit}\n M a\n D b\n?? c")), "{result}");
    assert!(model.requests()[0].user_said("my copy") && world.exists("../my copy/made"));
    assert_eq!(contents(&world.workspace), original);
}

#[test]
fn a_package_keeps_its_place_in_the_clone_and_no_setting_of_the_repository_runs() {
    let mut world = World::new();
    world.write("pkg/a/code", "1\n");
    world.write("pkg/b/code", "b\n");
    world.write(".gitattributes", "* filter=mark\n");
    commit_all(&world);
    let (ran, copy) = (world.root.path().join("ran"), world.root.path().join("copy"));
    let script = world.write("../mark", format!("#!/bin/sh\ntouch {}\ncat\n", ran.display()));
    fs::set_permissions(&script, PermissionsExt::from_mode(0o755)).unwrap();
    for hook in ["post-checkout", "reference-transaction", "post-index-change"] {
        fs::copy(&script, world.write(format!(".git/hooks/{hook}"), "")).unwrap();
    }
    for setting in ["core.fsmonitor", "filter.mark.smudge", "--global filter.mark.smudge"] {
        git(&world, &format!("config {setting} {}", script.display()));
    }
    world.workspace.push("pkg/a");
    world.play(&[], [bash("echo 2 > code")]);

    let fork = world.dsh(&["fork", "--at", "turn:1", "--into", copy.to_str().unwrap()]).ok();
    assert_eq!(["pkg/a/code", "pkg/b/code"].map(|it| world.read(copy.join(it))), ["2\n", "b\n"]);
    let events = world.events_of(fork.trim());
    assert_eq!(of_type(&events, "workspace/move")[0]["data"]["cwd"], json!(copy.join("pkg/a")));
    assert!(!ran.exists() && !copy.join(".git/hooks/post-checkout").exists());
}

#[test]
fn a_folder_that_is_in_use_is_refused() {
    let world = World::new();
    world.play(&[], [bash("touch a")]);
    world.write("../taken/work", "x");
    world.dsh(&["fork", "--at", "0", "--into", "../taken"]).fails(1, &["not empty"]);
    assert_eq!((world.read("../taken/work"), world.sessions().len()), ("x".into(), 1));
}
