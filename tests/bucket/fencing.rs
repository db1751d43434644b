//! No command runs twice, whatever happens to a machine or to the bucket.

use std::sync::{Arc, Mutex};

use rustix::process::Signal;

use super::*;

/// Holds the model's answer back until it is opened.
#[derive(Clone, Default)]
struct Latch(Arc<Mutex<bool>>);

impl Latch {
    fn open(&self) {
        *self.0.lock().unwrap() = true;
    }

    fn holding(&self, reply: Reply) -> Reply {
        let own = self.clone();
        reply.then_wait(move || wait_until("the latch is open", || *own.0.lock().unwrap()))
    }
}

#[test]
fn a_lost_machines_run_goes_on_elsewhere_and_its_started_command_is_not_run_again() {
    let fleet = Fleet::on_minio();
    let model = following([
        bash("echo 1 >> count"),
        bash(&format!("echo 2 >> count; {HANG}")),
        bash("echo 3 >> count"),
    ]);
    lose(fleet.machine(), &model, &RUN);

    let second = fleet.machine();
    assert_eq!(second.run(&model, &RUN).ok(), "done\n");
    assert_eq!(second.read("count"), "1\n3\n");
    assert_has(&last_request(&model).results()[1], &["outcome of this call is unknown"]);

    let (third, asked) = (fleet.machine(), model.requests().len());
    assert_eq!(third.run(&model, &RUN).ok(), "done\n");
    assert!(model.requests().len() == asked && !third.exists("count"));
    assert_eq!(third.events_of("job"), second.events_of("job"));
    third.dsh(&["replay", "job", "--verify"]).ok();
}

#[test]
fn of_commands_that_start_at_once_one_runs_and_the_others_wait_for_its_answer() {
    let (fleet, latch) = (Fleet::on_minio(), Latch::default());
    let model = following([latch.holding(bash("touch ran"))]);
    let machines = [(); 3].map(|()| fleet.machine());
    let runs = machines.each_ref().map(|it| it.start(&model, &RUN));
    let waiting =
        || runs.iter().filter(|it| it.stderr().contains("waiting: session job is held by")).count();
    wait_until("two of them wait", || waiting() == 2);
    // Twice as many as fit in the silence that a holder is allowed.
    let mut beats = 0;
    wait_until("the holder has outlived that silence", || {
        beats += fleet
            .gate
            .requests()
            .iter()
            .filter(|it| it.starts_with("PUT /runs/team/runs/job"))
            .count();
        beats > 11
    });
    latch.open();
    assert_eq!(runs.map(|it| it.wait().ok()), ["done\n"; 3]);
    assert_eq!(
        (machines.iter().filter(|it| it.exists("ran")).count(), model.requests().len()),
        (1, 2)
    );
}

#[test]
fn a_frozen_holder_that_wakes_records_and_starts_nothing_even_once_the_run_is_removed() {
    let fleet = Fleet::on_minio();
    for is_removed in [false, true] {
        let (name, latch) = (format!("job-{is_removed}"), Latch::default());
        let run = ["headless", "--name", &name, "Do the task"];
        let (frozen, slow) =
            (fleet.machine(), following([bash("true"), latch.holding(bash("touch ran"))]));
        let first = frozen.start(&slow, &run);
        slow.wait_for_requests(2);
        first.signal(Signal::STOP);

        let second = fleet.machine();
        second.run(&following([bash("true"), bash("touch ran")]), &run).ok();
        let events = second.events_of(&name);
        is_removed.then(|| second.dsh(&["rm", &name]).ok());
        latch.open();
        first.signal(Signal::CONT);
        first.wait().fails(1, &["has stopped here", "taken it over"]);
        assert!(second.exists("ran") && !frozen.exists("ran"));

        let listed = fleet.machine().sessions();
        assert_eq!((listed.len(), &listed[0]["status"]), (1, &json!("idle")));
        if !is_removed {
            assert_eq!(frozen.run(&slow, &run).ok(), "done\n");
            assert_eq!(frozen.events_of(&name), events);
        }
    }
}

#[test]
fn a_removed_run_starts_afresh_even_in_a_home_that_has_its_beginning() {
    let fleet = Fleet::on_minio();
    let (first, second) = (fleet.machine(), fleet.machine());
    let hanging = following([bash(HANG)]);
    let running = first.start(&hanging, &RUN);
    first.wait_for_file("started");
    running.kill();
    let model = following([bash("echo 1 >> count"), bash("echo 2 >> count")]);
    second.run(&model, &RUN).ok();
    second.dsh(&["rm", "job"]).ok();
    first.run(&model, &RUN).ok();
    assert_eq!([second.read("count"), first.read("count")], ["2\n", "1\n2\n"]);
    assert_eq!(second.events_of("job"), first.events_of("job"));
}

#[test]
fn a_holder_that_is_cut_off_edits_nothing_once_another_may_have_taken_over() {
    let (fleet, latch) = (Fleet::on_minio(), Latch::default());
    let edit = Reply::call("write", json!({"file_path": "late", "content": "late"}));
    let (cut_off, slow) = (fleet.machine(), following([bash("true"), latch.holding(edit)]));
    let first = cut_off.start(&slow, &RUN);
    slow.wait_for_requests(2);
    first.signal(Signal::STOP);
    fleet.machine().run(&following([]), &RUN).ok();
    fleet.gate.shut(true);
    latch.open();
    first.signal(Signal::CONT);
    wait_until("the edit is due", || {
        let events = cut_off.dsh(&["replay", "job", "--json", "--store="]).ok();
        events.lines().any(|it| it.contains("\"tool/call\"") && it.contains("file_path"))
    });
    fleet.gate.shut(false);
    first.wait().fails(1, &["taken it over"]);
    assert!(!cut_off.exists("late"));
}

#[test]
fn in_an_outage_reads_go_on_and_a_command_waits_and_nothing_is_lost() {
    let (fleet, latch) = (Fleet::on_minio(), Latch::default());
    let (world, model) =
        (fleet.machine(), following([latch.holding(read("a")), read("b"), bash("echo 1 >> ran")]));
    for name in ["a", "b"] {
        world.write(name, name);
    }
    let run = world.start(&model, &RUN);
    model.wait_for_requests(1);
    fleet.gate.shut(true);
    latch.open();
    let is_intended = || {
        let events = world.dsh(&["replay", "job", "--json", "--store="]).ok();
        events.lines().any(|it| it.contains("\"tool/call\"") && it.contains(">> ran"))
    };
    wait_until("it says that it waits", || {
        run.stderr().contains("The run waits for it") && is_intended()
    });
    assert!(!world.exists("ran"));

    // The machine stays, and the process does not. What it alone has is sent by the next.
    run.kill();
    let again = world.start(&model, &RUN);
    wait_until("that waits too", || {
        again.stderr().contains("waiting: the store s3://runs/team cannot be reached")
    });
    fleet.gate.shut(false);
    again.wait().ok();
    assert_eq!((model.requests().len(), world.exists("ran")), (4, false));
    assert_eq!(fleet.machine().events_of("job"), world.events_of("job"));
}

#[test]
fn a_command_starts_once_the_bucket_is_back_though_the_answer_to_its_segment_was_lost() {
    let (fleet, latch) = (Fleet::on_minio(), Latch::default());
    let (world, model) = (fleet.machine(), following([latch.holding(bash("echo 1 >> ran"))]));
    let run = world.start(&model, &RUN);
    model.wait_for_requests(1);
    fleet.gate.shut(true);
    latch.open();
    wait_until("it says that it waits", || run.stderr().contains("The run waits for it"));
    fleet.gate.lose_the_answer_to("PUT", "/segments/");
    fleet.gate.shut(false);
    assert_has(&run.wait().stderr, &["s3://runs/team is back"]);
    assert_eq!((world.read("ran").as_str(), status(&fleet.machine())), ("1\n", json!("idle")));
}

#[test]
fn a_homes_copy_does_not_go_on_without_its_store() {
    let (fleet, model) = (Fleet::on_minio(), following([]));
    let world = fleet.machine();
    world.run(&model, &RUN).ok();
    for store in ["--store=", "--store=s3://runs/other"] {
        world
            .run(&model, &["resume", "job", store, "Go on"])
            .fails(1, &["add --store s3://runs/team"]);
        world.dsh(&["replay", "job", store, "--verify"]).ok();
    }
    let fork = world.dsh(&["fork", "job", "--at", "turn:1", "--store="]).ok();
    world.run(&model, &["resume", fork.trim(), "--store=", "Go on"]).ok();
}
