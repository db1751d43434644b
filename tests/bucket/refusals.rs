//! A store that will not do is refused by name, before anything is run.

use super::*;

#[test]
fn a_store_that_ignores_conditional_writes_is_refused() {
    let (fleet, model) = (Fleet::on_garage(), following([]));
    let world = fleet.machine();
    for _ in 0..2 {
        world.run(&model, &RUN).fails(1, &["s3://runs/team", "ignores conditional writes"]);
    }
    assert!(model.requests().is_empty() && world.sessions().is_empty());
}

#[test]
fn a_wrong_setting_is_named_and_is_not_waited_out() {
    let (fleet, model) = (Fleet::on_minio(), following([]));
    for (name, value, code, words) in [
        ("DSH_STORE", "s3://absent", 1, "NoSuchBucket"),
        ("DSH_STORE", "/mnt/runs", 2, "s3://BUCKET"),
        ("DSH_STORE", "s3://key:hidden@runs/team", 2, "AWS_SECRET_ACCESS_KEY"),
        ("DSH_STORE", "s3://runs/../team", 2, "letters, digits"),
        ("AWS_SECRET_ACCESS_KEY", "hidden-and-made-up", 1, "SignatureDoesNotMatch"),
        ("AWS_ENDPOINT_URL", "127.0.0.1:9", 1, "should start with https://"),
        ("DSH_TAKEOVER_SECONDS", "soon", 1, "DSH_TAKEOVER_SECONDS should be"),
    ] {
        let mut world = fleet.machine();
        world.set_env(name, value);
        let ended = world.run(&model, &RUN);
        ended.fails(code, &[words]);
        assert!(!ended.stderr.contains("hidden") && model.requests().is_empty(), "{ended:?}");
    }
    fleet
        .machine()
        .dsh(&["headless", "--store=", "--setup", "true", "Task"])
        .fails(2, &["give --store too"]);
}

#[test]
fn two_runs_with_one_name_are_never_mixed() {
    let (fleet, model) = (Fleet::on_minio(), following([]));
    let own = fleet.machine();
    own.run(&Model::playing([Reply::say("mine")]), &[&RUN[..], &["--store="]].concat()).ok();
    fleet.machine().run(&model, &RUN).ok();
    own.run(&model, &RUN).fails(1, &["is another than the job of this home"]);
    assert_eq!(own.run(&model, &[&RUN[..], &["--store="]].concat()).ok(), "mine\n");
    own.dsh(&["rm", "job"]).ok();
    assert_eq!(own.run(&model, &RUN).ok(), "done\n");
}

#[test]
fn a_damaged_copy_is_fetched_again_and_a_lost_segment_is_named() {
    let (fleet, model) = (Fleet::on_minio(), following([bash("true")]));
    let world = fleet.machine();
    world.run(&model, &RUN).ok();
    let events = world.events_of("job");
    for file in dsh_store::paths_in(&world.home.join("journals/job/db")) {
        fs::write(file, "garbage").unwrap();
    }
    assert_eq!(world.events_of("job"), events);

    let second = fleet.keys().into_iter().filter(|it| it.contains("/segments/")).nth(1).unwrap();
    fleet.request("DELETE", &format!("/{second}")).unwrap();
    fleet.machine().run(&model, &RUN).fails(1, &["segments/000000000001 cannot be read"]);
    assert_eq!(model.requests().len(), 2);
}
