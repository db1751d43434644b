//! Copies of a workspace in which commands run: a bisect's tries, and isolated subagents.

use super::*;

const NO_NAMESPACES: &str = "- {id: subprocess, config: {namespaces: false}}";

/// A virtual environment with the project installed by its absolute path, as `pip install -e` does.
fn installed_project() -> World {
    let world = World::new();
    world.write(".gitignore", ".venv\n__pycache__\n");
    world.write("src/sums.py", "ANSWER = 42\n");
    commit_all(&world);
    let setup = format!(
        "python3 -m venv --without-pip .venv; cd .venv/lib/python*/site-packages
        echo {}/src > project.pth; seq 2100 | xargs touch; echo 'assert __import__(\"sums\").ANSWER == 42, \"\\033[31mwrong\"' > check.py",
        world.workspace.display()
    );
    Running::start(world.program("sh").args(["-ec", &setup])).wait().ok();
    world
}

const CHECK: &str = ".venv/bin/python -m check";

fn isolated() -> Reply {
    Reply::call(
        "subagent",
        json!({"description": "Work", "prompt": "task:child", "isolated": true}),
    )
}

/// The root starts one isolated child, which gives these answers.
fn with_child(answers: Vec<Reply>) -> Model {
    Model::start(move |request| match (request.user_said("task:child"), request.results().len()) {
        (false, 0) => isolated(),
        (true, done) if done < answers.len() => answers[done].clone(),
        _ => Reply::say("done"),
    })
}

fn childs_results(model: &Model) -> Vec<String> {
    model.requests().iter().rfind(|it| it.user_said("task:child")).unwrap().results()
}

#[test]
fn a_bisect_finds_the_step_through_an_editable_install_and_changes_nothing() {
    let world = installed_project();
    world.play(&[], ["touch a", "sed -i s/42/7/ src/sums.py", "touch b", "touch c"].map(bash));
    let before = contents(&world.workspace);
    let command = format!(
        "test ! -e .venv/junk -a ! -e junk && touch junk .venv/junk && git log -1 && {{ touch ~/escaped; {CHECK}; }}"
    );
    let shown = world.dsh(&["bisect", "--", &command]).ok();
    assert_has(&shown, &["sed -i", "AssertionError: wrong"]);
    assert!(!shown.contains("[31m") && !world.user.join("escaped").exists(), "{shown}");
    assert_eq!(contents(&world.workspace), before);
}

#[test]
fn an_isolated_child_tests_its_own_files_with_the_installed_packages_at_the_workspaces_path() {
    let world = installed_project();
    let (before, path) = (contents(&world.workspace), world.workspace.join("src/sums.py"));
    let path = path.to_str().unwrap();
    let model = with_child(vec![
        bash(&format!("pwd; {CHECK} && touch .venv/mine && echo passes")),
        read(path),
        Reply::call("edit", json!({"file_path": path, "old_string": "42", "new_string": "7 * 7"})),
        bash(&format!("ls .venv/mine; {CHECK}")),
        read(".venv/pyvenv.cfg"),
    ]);
    world.run(&model, &["headless", "Delegate"]).ok();
    let results = childs_results(&model);
    assert_has(&results[0], &[&format!("{}\npasses", world.workspace.display())]);
    assert_has(&results[3], &[".venv/mine\n", "wrong"]);
    assert_has(&results[4], &["home = "]);
    assert_has(&model.requests().last().unwrap().results()[0], &["+ANSWER = 7 * 7"]);
    assert_eq!(contents(&world.workspace), before);
}

#[test]
fn without_namespaces_the_installed_packages_are_copied() {
    let world = installed_project();
    world.patch(NO_NAMESPACES);
    let before = contents(&world.workspace);
    let model = with_child(vec![bash(&format!("{CHECK} && touch .venv/mine && echo passes"))]);
    world.run(&model, &["headless", "Delegate"]).ok();
    assert_has(&childs_results(&model)[0], &["passes"]);
    assert_eq!(contents(&world.workspace), before);
}

#[test]
fn a_link_in_the_place_of_a_lent_folder_shows_nothing_that_is_hidden() {
    let world = installed_project();
    world.write(world.user.join(".ssh/id"), "PRIVATE");
    let (venv, ssh) = (world.workspace.join(".venv"), world.user.join(".ssh"));
    let swap = move || {
        fs::rename(&venv, venv.with_extension("old")).unwrap();
        std::os::unix::fs::symlink(&ssh, &venv).unwrap();
    };
    let model = with_child(vec![bash("cat .venv/id").then_wait(swap), read(".venv/id")]);
    world.run(&model, &["headless", "Delegate"]).ok();
    assert!(!childs_results(&model).concat().contains("PRIVATE"));
}

/// Kills the run once its child has written `work.txt`.
fn with_open_child() -> World {
    let world = World::new();
    world.write("a", "x\n");
    let model = with_child(vec![bash("echo precious > work.txt"), Reply::say("…").then_hang()]);
    let run = world.start(&model, &["headless", "Delegate"]);
    model.wait_for_requests(3);
    run.kill();
    world
}

#[track_caller]
fn assert_goes_on(world: &World, args: &[&str], expected: &str) {
    let model = with_child(vec![bash("true"), bash("cat a work.txt; echo more >> a")]);
    world.run(&model, &[&["resume"], args].concat()).ok();
    assert_has(&childs_results(&model)[1], &[expected]);
    assert_has(&model.requests().last().unwrap().results()[0], &["+more"]);
    assert_eq!(world.read("a"), "x\n");
}

#[test]
fn gc_keeps_a_childs_copy_for_as_long_as_its_session() {
    let world = with_open_child();
    world.dsh(&["gc", "--caches"]).ok();
    let holds_work =
        || everything(&world.home.join("sandbox")).keys().any(|it| it.ends_with("work.txt"));
    assert!(holds_work());
    assert_goes_on(&world, &[], "x\nprecious");
    world.dsh(&["rm", &world.session()]).ok();
    world.dsh(&["gc"]).ok();
    assert!(!holds_work());
}

#[test]
fn an_open_child_goes_on_in_its_copy_when_the_home_and_the_workspace_have_moved() {
    let mut world = with_open_child();
    let session = world.session();
    for folder in [&mut world.home, &mut world.workspace] {
        fs::rename(&*folder, folder.with_extension("moved")).unwrap();
        folder.set_extension("moved");
    }
    assert_goes_on(&world, &[&session, "--cwd", "."], "x\nprecious");
}

#[test]
fn an_imported_open_child_goes_on_with_its_work_or_is_told_that_it_is_lost() {
    for (flags, expected) in [(&["--files"][..], "x\nprecious"), (&[], "No such file")] {
        let mut world = with_open_child();
        world.dsh(&[&["export", "-o", "../run.dsh"], flags].concat()).ok();
        world.home = world.user.join("another");
        let session = world.dsh(&["import", "../run.dsh"]).ok();
        assert_goes_on(&world, &[session.trim(), "--cwd", "."], expected);
    }
}

#[test]
fn a_fork_into_a_folder_that_was_killed_can_be_asked_for_again() {
    let world = World::new();
    (0..1500).for_each(|n| drop(world.write(format!("f{n}"), n.to_string())));
    let before = contents(&world.workspace);
    world.play(&[], [bash("rm f0")]);
    let args = ["fork", &world.session(), "--at", "1", "--into", "../copy"];
    let run = Running::start(&mut world.command(&args));
    world.wait_for_file("../copy/.dsh-restoring");
    run.kill();
    world.dsh(&args).ok();
    assert_eq!(contents(&world.root.path().join("copy")), before);
}

#[test]
fn a_file_that_was_written_among_the_packages_lies_over_them_and_hides_none() {
    let world = installed_project();
    world.write(".venv/package/dist/index", "built\n");
    let check = format!("cat .venv/package/dist/index && {CHECK}");
    let steps = [
        write(".venv/package/patch", "mine\n"),
        bash("sed -i s/42/7/ src/sums.py"),
        bash("touch a"),
    ];
    world.play(&[], steps);
    assert_has(&world.dsh(&["bisect", "--", &check]).ok(), &["sed -i", "built"]);

    let model =
        Model::start(|request| match (request.user_said("task:child"), request.results().len()) {
            (false, 3) => isolated(),
            (true, 0) => bash("cat .venv/package/patch .venv/package/dist/index"),
            _ => Reply::say("done"),
        });
    world.run(&model, &["resume", "Delegate it"]).ok();
    assert_has(&childs_results(&model)[0], &["mine\nbuilt"]);
}

#[test]
fn a_copy_is_kept_for_a_commit_or_an_ignored_file_that_no_diff_carries() {
    let commit = "git switch -qc fix; git -c user.name=A -c user.email=a@example.invalid commit -q --allow-empty -m x; git switch -q -";
    for (work, named) in
        [(commit, "commits and branches"), ("echo x > .venv/report", ".venv/report")]
    {
        let world = installed_project();
        let model = with_child(vec![bash(work)]);
        world.run(&model, &["headless", "Delegate"]).ok();
        assert_has(
            &model.requests().last().unwrap().results()[0],
            &["Only that copy holds", named],
        );
        assert!(everything(&world.home.join("sandbox")).keys().any(|it| it.ends_with("sums.py")));
    }
}
