//! What is not the run's is left alone: objects in the bucket, runs with like names, and folders at its path.

use super::*;

#[test]
fn stray_objects_are_not_collected_and_spoil_no_listing() {
    let fleet = Fleet::on_minio();
    fleet.machine().run(&following([]), &RUN).ok();
    let strays = [
        "team/logs/2026/app.log",
        "team/logs/2026/segments/000000000001",
        "team/logs/0123456789abcdef/packs/app.log",
        "team/runs/notes.txt",
    ];
    strays.iter().for_each(|key| fleet.put(key));
    let keys = fleet.keys();
    fleet.machine().dsh(&["gc"]).ok();
    assert_eq!((fleet.keys(), status(&fleet.machine())), (keys, json!("idle")));

    // This one could be a run of a newer dsh, so its log must not pass for garbage.
    fleet.put("team/runs/notes");
    let listed = fleet.machine().sessions();
    assert_eq!(listed.iter().find(|it| it["id"] == "job").unwrap()["status"], "idle");
    fleet.machine().dsh(&["gc"]).fails(1, &["runs/notes is not a run"]);
}

#[test]
fn the_start_of_a_name_means_no_run() {
    let fleet = Fleet::on_minio();
    let node = fleet.machine();
    node.run(&following([]), &["headless", "--name", "sweep-10", "Go"]).ok();
    fleet.machine().dsh(&["rm", "sweep-1"]).fails(1, &["there is no session sweep-1"]);
    node.dsh(&["rm", "sweep-1", "--store="]).fails(1, &["there is no session sweep-1"]);
    assert_eq!((fleet.machine().sessions().len(), node.sessions().len()), (1, 1));
}

#[test]
fn a_folder_at_the_path_of_another_homes_run_is_neither_rewound_nor_sent() {
    let fleet = Fleet::on_minio();
    let (node, laptop) = (fleet.machine(), fleet.machine());
    node.run(&following([bash("echo one > file")]), &RUN).ok();
    node.write("diary", "my own thoughts");
    let refusal = ["last worked in another home", "--into"];
    for flag in ["--keep-others", "--yes"] {
        laptop.dsh(&["rewind", "job", "--to", "turn:0", flag]).fails(1, &refusal);
    }
    let fork = laptop.dsh(&["fork", "job", "--at", "turn:1"]).ok();
    laptop.dsh(&["rewind", fork.trim(), "--to", "turn:0", "--yes"]).fails(1, &refusal);
    laptop.run(&following([]), &["resume", fork.trim(), "Go on"]).ok();
    assert!(laptop.exists("file") && !laptop.exists("diary"));
    assert!(node.exists("diary") && !fleet.text().contains("my own thoughts"));

    node.dsh(&["rewind", "job", "--to", "turn:0", "--keep-others", "--yes"]).ok();
    assert!(node.exists("diary") && !node.exists("file"));
}
