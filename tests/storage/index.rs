//! Listing sessions and finding the newest, whatever has become of the files beside the journals.

use super::*;

#[test]
fn a_deleted_or_zeroed_index_is_rebuilt_from_the_journals() {
    let world = World::new();
    let ids = ["one", "two", "three"].map(|task| say_hello(&world, task));
    let (before, summary) = (world.sessions(), |id| folder(&world, id).join("summary.json"));
    fs::remove_file(summary(&ids[0])).unwrap();
    alter(&summary(&ids[2]), |content| content.fill(0));
    assert!(world.dsh(&["doctor"]).stdout.contains("rebuilt for 2"));
    assert!(world.dsh(&["doctor"]).stdout.contains("up to date"));
    for id in &ids {
        let beside = dsh_store::paths_in(&folder(&world, id));
        beside.iter().filter(|path| path.is_file()).for_each(|it| fs::remove_file(it).unwrap());
    }
    assert_eq!(world.sessions(), before);
    assert!(ids.iter().all(|id| summary(id).exists()));
}

#[test]
fn a_summary_that_a_power_cut_left_stale_does_not_make_another_session_the_newest() {
    let world = World::new();
    let first = say_hello(&world, "one");
    let summary = folder(&world, &first).join("summary.json");
    let model = Model::playing([Reply::say("…").then_hang()]);
    let run = world.start(&model, &["resume", "Go on"]);
    wait_until("the summary is a live one", || {
        fs::read_to_string(&summary).unwrap().contains("running")
    });
    let stale = fs::read(&summary).unwrap();
    run.kill();
    say_hello(&world, "two");
    world.run(&Model::playing([Reply::say("newest")]), &["resume", &first]).ok();
    fs::write(&summary, stale).unwrap();
    assert_eq!(world.dsh(&["resume"]).ok(), "newest\n");
}

#[test]
fn the_newest_session_is_not_passed_over_for_being_damaged() {
    let world = World::new();
    say_hello(&world, "one");
    let id = say_hello(&world, "two");
    fs::remove_file(folder(&world, &id).join("summary.json")).unwrap();
    fs::remove_file(folder(&world, &id).join("db/CURRENT")).unwrap();
    world.dsh(&["resume", "Go on"]).fails(1, &[&id, "is damaged"]);
}

#[test]
fn sixteen_runs_share_a_fresh_home_while_a_session_is_held_and_others_list_and_collect() {
    let world = World::new();
    let model = Model::start(|request| match request.results().len() {
        0 => bash("echo $$-$RANDOM > \"$(mktemp -p .)\""),
        _ => Reply::say("done"),
    });
    let _held = dsh_store::on_disk(&world.home).create(&"held".into()).unwrap();
    let runs: Vec<_> = (0..16).map(|_| world.start(&model, &["headless", "Write"])).collect();
    for run in runs {
        assert!(world.sessions().iter().all(|session| session["status"] != "damaged"));
        world.dsh(&["gc"]).ok();
        assert_eq!(run.wait().ok(), "done\n");
    }
    let sessions = world.sessions();
    assert!(sessions.len() == 16 && sessions.iter().all(|session| session["status"] == "idle"));
    for id in sessions.iter().map(|session| session["id"].as_str().unwrap()) {
        let into = world.root.path().join(id);
        world.dsh(&["fork", id, "--at", "turn:1", "--into", into.to_str().unwrap()]).ok();
    }
}
