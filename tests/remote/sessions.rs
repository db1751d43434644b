//! A session keeps to its machine: in resumes, forks, rewinds and imports.

use super::*;

/// A session that has changed `file` on the machine twice, with the number of the result between.
fn changed_twice(world: &World, machine: &Machine) -> (String, String) {
    world.write("file", "here\n");
    machine.write("file", "zero\n");
    machine.write("deep/er/kept", "kept\n");
    play(world, [bash("echo one > file"), bash("echo two > file; rm -r deep; touch added")]);
    let id = session(world);
    let between = of_type(&world.events_of(&id), "tool/result")[0]["seq"].to_string();
    (id, between)
}

#[test]
fn a_resume_needs_no_flag_and_never_takes_the_local_folder_of_that_name() {
    let (world, machine) = world_and_machine();
    play(&world, []);
    let (id, model) = (
        session(&world),
        Model::start(|request| match request.results().len() {
            0 => bash("touch resumed"),
            _ => Reply::say("done"),
        }),
    );
    assert!(world.sessions().is_empty());
    assert_has(
        &world.dsh(&["sessions", "--all"]).ok(),
        &[&format!("box:{}", world.workspace.display())],
    );
    world.run(&model, &["resume", "Go on now"]).fails(1, &["there is no session in"]);
    for other in ["none", "elsewhere"] {
        let refused = world.run(&model, &["resume", &id, "Go on now", "--remote", other]);
        refused.fails(1, &["works on the machine \"box\"", "nothing was done"]);
    }
    machine.refuse_logins(true);
    world.run(&model, &["resume", &id, "Go on now"]).fails(1, &["cannot reach a worker"]);
    assert!(model.requests().is_empty());
    machine.refuse_logins(false);
    world.run(&model, &["resume", &id, "Go on now"]).ok();
    assert!(machine.read("resumed").is_empty() && !world.exists("resumed"));
}

#[test]
fn a_session_moves_when_both_machine_and_folder_are_named() {
    let (world, machine) = world_and_machine();
    let model = Model::playing([
        Reply::say("one"),
        bash("touch there"),
        Reply::say("two"),
        bash("touch here"),
    ]);
    world.run(&model, &["headless", "Do the task"]).ok();
    let (id, cwd) = (world.session(), world.workspace.to_str().unwrap());
    world
        .run(&model, &["resume", &id, "Go on now", "--remote", "box"])
        .fails(1, &["works on this machine"]);
    for remote in ["box", "none"] {
        world.run(&model, &["resume", &id, "Go on now", "--remote", remote, "--cwd", cwd]).ok();
    }
    assert_eq!(["here", "there"].map(|it| world.exists(it)), [true, false]);
    assert_eq!(["here", "there"].map(|it| machine.disk.join(it).exists()), [false, true]);
}

#[test]
fn a_fork_from_before_a_move_reads_no_local_folder_that_has_the_old_name() {
    let (world, machine) = world_and_machine();
    play(&world, []);
    let (id, moved) = (session(&world), world.root.path().join("moved"));
    let last = (world.events_of(&id).len() - 1).to_string();
    world.write(moved.join("own"), "");
    let moving = ["resume", &id, "Go on now", "--remote", "none", "--cwd", moved.to_str().unwrap()];
    world.run(&Model::playing([]), &moving).ok();
    world.write("namesake", "");
    let forked = world.dsh(&["fork", &id, "--at", &last, "--into", "../copy"]);
    assert!(!forked.stderr.contains("namesake"), "{}", forked.stderr);
    assert_eq!(["../copy/own", "../copy/namesake"].map(|it| world.exists(it)), [true, false]);
    assert_eq!(machine.logins(), 1);
}

#[test]
fn diffs_need_no_link_and_show_no_key() {
    let (world, machine) = world_and_machine();
    machine.write("a/b/file", "old\n");
    machine.write(".gitignore", "ignored\n");
    machine.write("leak", format!("{API_KEY}\n"));
    play(&world, [bash("echo new | cat - leak > a/b/file"), write("ignored", "pinned\n")]);
    machine.refuse_logins(true);
    world.dsh(&["gc"]).ok();
    let shown = world.dsh(&["replay", &session(&world)]).ok();
    assert_has(&shown, &["a/b/file", "-old", "+new", "+[secret removed by dsh]", "+pinned"]);
    assert!(!shown.contains(API_KEY));
}

#[test]
fn a_rewind_restores_the_machines_files_and_can_be_undone() {
    let (world, machine) = world_and_machine();
    let (id, between) = changed_twice(&world, &machine);
    let rewind = |to: &str| world.dsh(&["rewind", &id, "--to", to, "--yes"]);
    machine.refuse_logins(true);
    rewind(&between).fails(1, &["none was changed", "cannot reach a worker"]);
    machine.refuse_logins(false);
    machine.write("theirs", "someone's work\n");
    let rewound = rewind(&between);
    assert_has(&rewound.stderr, &["in box:", "theirs  (changed by someone else)"]);
    assert_eq!([machine.read("file"), machine.read("deep/er/kept")], ["one\n", "kept\n"]);
    assert!(!machine.disk.join("added").exists());
    let undo = rewound.stderr.split_once(" --to ").unwrap().1.lines().next().unwrap();
    rewind(undo).ok();
    assert_eq!([machine.read("file"), machine.read("theirs")], ["two\n", "someone's work\n"]);
    assert_eq!(world.read("file"), "here\n");
}

#[test]
fn a_fork_stays_on_the_machine_from_whichever_event() {
    let (world, machine) = world_and_machine();
    let (id, between) = changed_twice(&world, &machine);
    let go_on = |fork: Ended| {
        let model = Model::start(|request| match request.results().last() {
            Some(last) if last.starts_with("it is") => Reply::say(last),
            _ => bash("echo it is $(cat file)"),
        });
        world.run(&model, &["resume", fork.ok().trim(), "Look at it"]).ok().trim().to_owned()
    };
    assert_eq!(go_on(world.dsh(&["fork", &id, "--at", "0"])), "it is two");
    let in_place = world.dsh(&["fork", &id, "--at", &between]);
    assert_has(&in_place.stderr, &["modified file", "added    added"]);
    assert_eq!(go_on(world.dsh(&["fork", &id, "--at", &between, "--into", "copy"])), "it is one");
    assert_eq!(machine.read(machine.home.join("copy/deep/er/kept")), "kept\n");
    assert!(!world.exists("copy"));
}

#[test]
fn what_would_run_here_is_refused_and_an_import_reaches_no_machine() {
    let (world, machine) = world_and_machine();
    let (id, _) = changed_twice(&world, &machine);
    world.dsh(&["bisect", &id, "--", "false"]).fails(1, &["works on \"box\"", "nothing was run"]);
    world.dsh(&["replay", &id, "--rerun"]).fails(1, &["works on \"box\"", "nothing was run"]);
    let (other, archive) = (World::new(), world.root.path().join("run.dsh"));
    world.dsh(&["export", &id, "--output", archive.to_str().unwrap()]).ok();
    let imported = other.dsh(&["import", archive.to_str().unwrap()]).ok();
    assert!(of_type(&other.events_of(imported.trim()), "workspace/machine").is_empty());
    other
        .run(&Model::playing([]), &["resume", imported.trim(), "Go on now"])
        .fails(1, &["is gone"]);
}
