//! What an export would refuse or replace does not reach the bucket either.

use super::*;

#[test]
fn a_file_that_was_ignored_at_first_stays_out_even_once_a_later_holder_changes_it() {
    let fleet = Fleet::on_minio();
    let node = fleet.machine();
    assert!(node.program("git").args(["init", "-q"]).status().unwrap().success());
    node.write(".gitignore", "private/\n");
    node.write("private/c.txt", "list of customers\n");
    let model = following([bash("echo build/ > .gitignore")]);
    let ended = node.run(&model, &RUN);
    assert_has(&ended.stderr, &["were ignored at first: private/c.txt"]);
    let adding = Model::playing([bash("echo more >> private/c.txt")]);
    node.run(&adding, &["resume", "job", "Add one"]).ok();
    assert_eq!(node.read("private/c.txt"), "list of customers\nmore\n");
    assert!(!fleet.text().contains("list of customers"));

    let laptop = fleet.machine();
    laptop.dsh(&["fork", "job", "--at", "turn:2", "--into", "copy"]).ok();
    assert!(laptop.exists("copy/.gitignore") && !laptop.exists("copy/private/c.txt"));
}

#[test]
fn a_session_whose_events_hold_what_is_now_a_secret_is_not_sent() {
    let (fleet, model) = (Fleet::on_minio(), following([bash("cat note")]));
    let world = fleet.machine();
    world.write("note", PASSWORD);
    world.run(&model, &[&RUN[..], &["--store="]].concat()).ok();
    world.write(".env", format!("DB_PASSWORD={PASSWORD}\n"));
    world
        .run(&model, &["resume", "job", "Go on"])
        .fails(1, &["of session job holds a secret", "nothing was sent"]);
    assert_eq!(fleet.keys(), ["team/probe"]);
    world.run(&model, &["resume", "job", "--store=", "Go on"]).ok();

    world.dsh(&["export", "job", "--output", "run.dsh"]).ok();
    world.dsh(&["import", "run.dsh"]).ok();
    assert!(fleet.machine().sessions().len() == 1 && !fleet.text().contains(PASSWORD));
}
