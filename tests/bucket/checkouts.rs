//! The folders that a scheduler's retry starts in: a fresh checkout, or the same one on a shared disk.

use super::*;

#[test]
fn a_fresh_checkout_fits_though_the_set_up_or_the_agent_has_changed_its_files() {
    let fleet = Fleet::on_minio();
    let (env, code) = (format!("DB_PASSWORD={PASSWORD}\n"), format!("password = '{PASSWORD}'\n"));
    let checkout = || {
        let world = fleet.machine();
        world.write("lock", "v1\n");
        world.write(".env", &env);
        world.write("c.py", &code);
        world
    };
    let model = following([bash("echo clean > c.py; mv .env .env.local"), bash(HANG)]);
    let run = [&RUN[..], &["--setup", "echo v2 > lock"]].concat();
    lose(checkout(), &model, &run);

    let next = checkout();
    next.run(&model, &run).ok();
    assert_eq!([next.read("lock"), next.read("c.py")], ["v2\n", "clean\n"]);
    assert!(next.read(".env.local") == env && !next.exists(".env"));
    assert!(!fleet.text().contains(PASSWORD));
    next.dsh(&["gc"]).ok();
    next.dsh(&["fork", "job", "--at", "turn:0", "--into", "before"]).ok();
    assert_eq!(next.read("before/c.py"), code);
}

#[test]
fn a_set_up_starts_only_once_the_bucket_has_that_it_will() {
    let (fleet, model) = (Fleet::on_minio(), following([]));
    let first = fleet.machine();
    first.write("file", "old");
    lose(first, &model, &[&RUN[..], &["--setup", HANG]].concat());
    let next = fleet.machine();
    next.run(&model, &RUN).ok();
    assert_eq!(next.read("file"), "old");
    assert_eq!(of_type(&next.events_of("job"), "workspace/arrival").len(), 2);
}

#[test]
fn on_a_shared_disk_no_part_of_a_cut_off_command_is_undone_and_an_emptied_folder_is_filled() {
    let fleet = Fleet::on_minio();
    let disk = fleet.machine();
    disk.write("f", "old\n");
    disk.write("a", "moved");
    let model = following([bash("echo new > f"), bash(&format!("echo old > f; mv a b; {HANG}"))]);
    let cwd = ["--cwd", disk.workspace.to_str().unwrap()];
    let (run, first) = ([&RUN[..], &cwd].concat(), fleet.machine());
    let running = first.start(&model, &run);
    disk.wait_for_file("started");
    running.kill();
    fleet.machine().run(&model, &run).ok();
    assert!(disk.read("f") == "old\n" && disk.exists("b") && !disk.exists("a"));

    dsh_store::paths_in(&disk.workspace).iter().for_each(|it| fs::remove_file(it).unwrap());
    fleet.machine().run(&model, &[&["resume", "job", "Go on"][..], &cwd].concat()).ok();
    assert_eq!(disk.read("b"), "moved");
}
