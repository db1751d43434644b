//! A run's line in a listing is never left behind its log.

use super::*;

const WRITE_OF_THE_RUN: &str = "PUT /runs/team/runs/job";

#[test]
fn a_run_is_listed_as_finished_though_its_holder_could_never_write_that() {
    let fleet = Fleet::on_minio();
    let (node, model) =
        (fleet.machine(), following([bash("touch started; until [ -e go ]; do sleep 0.05; done")]));
    let run = node.start(&model, &RUN);
    node.wait_for_file("started");
    wait_until("it is listed", || status(&fleet.machine()) == "running");
    fleet.gate.refuse(Some(WRITE_OF_THE_RUN));
    node.write("go", "");
    assert_eq!(run.wait().ok(), "done\n");

    let laptop = fleet.machine();
    wait_until("its holder has been silent for long enough", || status(&laptop) != "running");
    assert_eq!([status(&laptop), status(&node)], ["idle", "idle"]);

    // The next holder mends the listing, which then needs no log again.
    fleet.gate.refuse(None);
    fleet.machine().run(&model, &RUN).ok();
    fleet.gate.requests();
    assert_eq!(status(&fleet.machine()), "idle");
    assert_eq!(fleet.gate.requests().len(), 2);
}

#[test]
fn a_finished_run_gains_no_event_before_its_listing_names_the_new_holder() {
    let fleet = Fleet::on_minio();
    fleet.machine().run(&following([]), &RUN).ok();
    let finished = fleet.machine().events_of("job");
    fleet.gate.refuse(Some(WRITE_OF_THE_RUN));
    fleet.gate.requests();

    let (next, model) = (fleet.machine(), following([bash("touch ran")]));
    let run = next.start(&model, &["resume", "job", "Go on"]);
    // The writes are paced, so after this many a batch of events would be long overdue.
    let mut refused = 0;
    wait_until("it has tried many times", || {
        refused +=
            fleet.gate.requests().iter().filter(|it| it.starts_with(WRITE_OF_THE_RUN)).count();
        refused >= 12 && run.stderr().contains("The run waits for it")
    });
    assert!(!next.exists("ran") && fleet.machine().events_of("job") == finished);

    fleet.gate.refuse(None);
    run.wait().ok();
    let listed = fleet.machine().sessions();
    assert!(next.exists("ran") && listed[0]["turns"] == 2 && listed[0]["status"] == "idle");
}
