//! A laptop debugs a fleet's run, and fetches only what it needs.

use super::*;

/// With the run `job`, whose machine is gone.
fn finished() -> (Fleet, World) {
    let fleet = Fleet::on_minio();
    let node = fleet.machine();
    node.write("untouched", "x".repeat(2 << 20));
    node.run(&following([bash("echo one > file"), bash("echo two > file")]), &RUN).ok();
    let laptop = fleet.machine();
    fleet.gate.requests();
    (fleet, laptop)
}

fn count(requests: &[String], start: &str, part: &str) -> usize {
    requests.iter().filter(|it| it.starts_with(start) && it.contains(part)).count()
}

#[test]
fn a_listing_fetches_no_log_and_events_no_file_and_neither_writes() {
    let (fleet, laptop) = finished();
    let listed = laptop.sessions();
    assert_eq!(
        [&listed[0]["name"], &listed[0]["status"], &listed[0]["title"]],
        ["job", "idle", "Do the task"]
    );
    assert_eq!(fleet.gate.requests().len(), 2);
    assert_has(&laptop.dsh(&["export", "job", "--format", "jsonl"]).ok(), &["echo two"]);
    let requests = fleet.gate.requests();
    assert_eq!((count(&requests, "GET", "/packs/"), count(&requests, "PUT", "")), (0, 0));
    assert_has(&laptop.dsh(&["changes", "job"]).ok(), &["+two"]);
    fleet.gate.requests();
    laptop.dsh(&["gc"]).ok();
    assert_has(&laptop.dsh(&["changes", "job"]).ok(), &["+two"]);
    let requests = fleet.gate.requests();
    assert_eq!(
        count(&requests, "GET", "/packs/") + count(&requests, "GET", "/segments/"),
        0,
        "{requests:?}"
    );
}

#[test]
fn a_fork_is_in_the_bucket_outlives_its_parent_and_compares_with_it() {
    let (fleet, laptop) = finished();
    let step = of_type(&laptop.events_of("job"), "step/end")[0]["seq"].to_string();
    let fork = laptop.dsh(&["fork", "job", "--at", &step, "--into", "try"]).ok();
    assert_eq!(laptop.read("try/file"), "one\n");
    drop(laptop);

    let (other, model) = (fleet.machine(), following([bash("true"), bash("echo three >> file")]));
    other.run(&model, &["resume", fork.trim()]).ok();
    assert_has(
        &fleet.machine().dsh(&["diff", "job", fork.trim()]).stdout,
        &["The runs part", "three"],
    );
    other.dsh(&["rm", "job"]).ok();

    let last = fleet.machine();
    assert_eq!(last.sessions().len(), 1);
    last.dsh(&["export", fork.trim(), "--files", "--output", "run.dsh"]).ok();
    let imported = last.dsh(&["import", "run.dsh", "--store="]).ok();
    last.dsh(&["fork", imported.trim(), "--at", "turn:1", "--into", "copy", "--store="]).ok();
    assert_eq!(
        (last.read("copy/file").as_str(), last.read("copy/untouched").len()),
        ("one\nthree\n", 2 << 20)
    );
}

#[test]
fn rm_refuses_a_live_run_and_empties_the_bucket_of_another_and_gc_clears_what_is_left() {
    let (fleet, laptop) = finished();
    let (mut node, model) =
        (fleet.machine(), following([bash("touch started; until [ -e go ]; do sleep 0.05; done")]));
    node.set_env("DSH_TAKEOVER_SECONDS", "600");
    let live = node.start(&model, &["headless", "--name", "live", "Wait"]);
    node.wait_for_file("started");
    laptop.dsh(&["rm", "live"]).fails(1, &["not removed", "is held by process"]);
    let follower = Running::start(&mut laptop.command(&["replay", "live", "--follow"]));
    wait_until("it shows the call", || follower.stdout().contains("touch started"));

    // As when a removal is cut short.
    fleet.request("DELETE", "/team/runs/job").unwrap();
    let before = fleet.keys().len();
    assert_has(&laptop.dsh(&["gc"]).ok(), &["left by crashes in s3://runs/team"]);
    assert!(fleet.keys().len() < before);
    node.write("go", "");
    live.wait().ok();
    assert_has(&follower.wait().ok(), &["done"]);
    laptop.dsh(&["rm", "live"]).ok();
    assert_eq!((fleet.keys(), laptop.sessions()), (vec!["team/probe".to_owned()], Vec::new()));
}

#[test]
fn a_command_costs_two_writes_and_a_long_run_is_fetched_in_few_requests() {
    let (fleet, steps) = (Fleet::on_minio(), 40);
    let model = following((0..steps).map(|step| bash(&format!("echo {step} > file"))));
    let (node, began) = (fleet.machine(), std::time::Instant::now());
    node.run(&model, &RUN).ok();
    let (requests, batches) = (fleet.gate.requests(), began.elapsed().as_secs() as usize + 3);
    for kind in ["/segments/", "/packs/"] {
        assert!(count(&requests, "PUT", kind) <= steps + batches, "{requests:#?}");
    }
    assert_eq!(fleet.machine().events_of("job"), node.events_of("job"));
    assert!(count(&fleet.gate.requests(), "GET", "/segments/") <= 32);
}

#[test]
fn a_report_has_the_tags_and_scores_of_every_machine_and_fetches_no_log() {
    let (fleet, model) = (Fleet::on_minio(), following([bash("touch made")]));
    for (name, check) in [("good", "test -e made"), ("bad", "false")] {
        let run = ["headless", "--name", name, "--tag", "suite=a", "--check", check, "Go"];
        fleet.machine().run(&model, &run);
    }
    fleet.gate.requests();
    let report = fleet.machine().dsh(&["report", "--by", "suite", "--json"]).ok();
    let group = &serde_json::from_str::<Value>(&report).unwrap()[0];
    assert_eq!([&group["runs"], &group["passed"], &group["steps"]], [2, 1, 4]);
    assert_eq!(count(&fleet.gate.requests(), "GET", "/logs/"), 0);
}

#[cfg(feature = "web")]
#[test]
fn the_web_interface_lists_and_shows_a_fleets_run() {
    let ((_fleet, laptop), model) = (finished(), following([]));
    let server = crate::web::server::Server::start(&laptop, &model);
    assert_eq!(server.call("session/list", json!({}))[0]["id"], "job");
    assert_has(&Value::from(server.chat("job")).to_string(), &["echo two", "done"]);
}
