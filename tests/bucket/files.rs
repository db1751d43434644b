//! The workspace's files move with a run, and its secrets do not.

use std::os::unix::fs::PermissionsExt;

use super::{servers::SECRET_KEY, *};

#[test]
fn files_come_along_without_secrets_and_the_model_is_told_what_did_not() {
    let fleet = Fleet::on_minio();
    let first = fleet.machine();
    assert!(first.program("git").args(["init", "-q"]).status().unwrap().success());
    first.write(".gitignore", "deps/\n.env\n");
    first.write(".env", format!("DB_PASSWORD={PASSWORD}\n"));
    first.write("deps/big", "an installed package");
    first.write("src/config.py", format!("password = '{PASSWORD}'\n"));
    first.write("src/kept.txt", "an ordinary file");
    first.write("key.txt", API_KEY);
    let make =
        "printf '#!/bin/sh' > run; chmod 750 run; ln -s run link; mkdir empty; cat .env; env";
    let model = following([bash(make), bash(HANG), bash("cat deps/count")]);
    let run = [&RUN[..], &["--setup", "mkdir -p deps; echo set-up >> deps/count"]].concat();
    lose(first, &model, &run).fails(137, &["no copy of files that hold secrets", "config.py"]);

    let second = fleet.machine();
    second.run(&model, &run).ok();
    let mode = fs::metadata(second.workspace.join("run")).unwrap().permissions().mode();
    assert_eq!((second.read("link").as_str(), mode & 0o777), ("#!/bin/sh", 0o750));
    assert!(
        second.exists("empty") && second.exists("src/kept.txt") && !second.exists("src/config.py")
    );
    let request = last_request(&model);
    assert_eq!(request.results()[2].matches("set-up").count(), 1);
    let told = [
        "This run has moved",
        &format!("workspace is now {}", second.workspace.display()),
        "Ignored files did not come along: .env, deps",
        "secrets did not come along: key.txt, src/config.py",
        "Your commits, branches, tags, stashes and index came along",
        "set-up command was run",
    ];
    assert_has(&request.user_text(), &told);
    assert!(
        of_type(&second.events(), "workspace/snapshot")
            .iter()
            .all(|it| it["data"]["failure"].is_null())
    );
    let stored = fleet.text();
    assert_has(&stored, &["an ordinary file", "Do the task"]);
    assert!(
        [PASSWORD, API_KEY, SECRET_KEY, "an installed package"]
            .iter()
            .all(|it| !stored.contains(it))
    );
}

#[test]
fn a_run_that_has_only_read_has_its_files_and_its_images_on_the_next_machine() {
    let (fleet, look) =
        (Fleet::on_minio(), Reply::call("read_image", json!({"file_path": "a.gif"})));
    let (first, model) = (fleet.machine(), following([look]));
    first.write("a.gif", crate::files::image::gif(4, 4));
    first.run(&model, &RUN).ok();
    drop(first);
    let second = fleet.machine();
    second.run(&model, &["resume", "job", "--cwd", "new/folder", "Look again"]).ok();
    assert!(second.exists("new/folder/a.gif"));
    assert_eq!(last_request(&model).texts(Kind::Image), model.requests()[1].texts(Kind::Image));
}

#[test]
fn a_folder_with_the_runs_earlier_files_is_brought_forward_and_any_other_is_left_alone() {
    let fleet = Fleet::on_minio();
    let checkout = || {
        let world = fleet.machine();
        for name in ["kept", "changed", "gone/file"] {
            world.write(name, "old");
        }
        world
    };
    let model = following([bash("echo new > changed; rm -r gone; touch added"), bash(HANG)]);
    lose(checkout(), &model, &RUN);

    let other = checkout();
    other.write("changed", "my own work");
    other
        .run(&model, &RUN)
        .fails(1, &["holds other files than the run's, such as changed", "--cwd"]);
    assert!(
        other.read("changed") == "my own work"
            && other.exists("gone/file")
            && !other.exists("added")
    );

    let fresh = checkout();
    let failing = [&RUN[..], &["--setup", "echo no such package; exit 3"]].concat();
    fresh.run(&model, &failing).fails(1, &["set-up command exited with 3", "no such package"]);
    fresh.run(&model, &RUN).ok();
    assert!(fresh.read("changed") == "new\n" && !fresh.exists("gone") && fresh.exists("added"));
}

#[test]
fn on_a_disk_that_machines_share_what_a_cut_off_command_wrote_is_kept() {
    let (fleet, disk) = (Fleet::on_minio(), World::new());
    let model = following([bash("echo 1 > count"), bash(&format!("echo 2 >> count; {HANG}"))]);
    let run = [&RUN[..], &["--cwd", disk.workspace.to_str().unwrap()]].concat();
    let first = fleet.machine();
    let running = first.start(&model, &run);
    disk.wait_for_file("started");
    running.kill();
    fleet.machine().run(&model, &run).ok();
    assert_eq!(disk.read("count"), "1\n2\n");
    assert_has(&last_request(&model).user_text(), &["left as they were found: count, started"]);
}

#[test]
fn a_home_that_has_the_run_brings_a_new_checkout_forward_too() {
    let fleet = Fleet::on_minio();
    let (world, model) = (
        fleet.machine(),
        following([bash("echo new > file"), bash("touch ../started; sleep 600")]),
    );
    for name in ["first/file", "second/file"] {
        world.write(name, "old");
    }
    let flags = ["--permission=danger-full-access", "--cwd"];
    let first = world.start(&model, &[&RUN[..], &flags, &["first"]].concat());
    world.wait_for_file("started");
    first.kill();
    world.run(&model, &[&RUN[..], &flags, &["second"]].concat()).ok();
    assert_eq!(world.read("second/file"), "new\n");
}

#[test]
fn a_run_of_ones_own_moves_to_another_machine_and_back() {
    let fleet = Fleet::on_minio();
    let (laptop, desktop) = (fleet.machine(), fleet.machine());
    let adding = |line: &str| Model::playing([bash(&format!("echo {line} >> notes"))]);
    laptop.run(&adding("laptop"), &["headless", "--store=", "Take notes"]).ok();
    let id = laptop.session();
    assert!(desktop.sessions().is_empty() && fleet.keys().is_empty());

    assert_eq!(laptop.run(&following([]), &["resume", &id]).ok(), "done\n");
    desktop.run(&adding("desktop"), &["resume", &id[..6], "Take more"]).ok();
    drop(desktop);
    laptop.run(&adding("back"), &["resume", &id, "Take more"]).ok();
    assert_eq!(laptop.read("notes"), "laptop\ndesktop\nback\n");

    // At home, what the user has taken back stays so.
    laptop.write("notes", "laptop\n");
    laptop.run(&adding("again"), &["resume", "Take more"]).ok();
    assert_eq!(laptop.read("notes"), "laptop\nagain\n");
}
