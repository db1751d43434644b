//! Summaries that fail, and runs that stop in the middle of one.

use super::*;

const QUICK_RETRIES: &str = "- {id: llm-retry, config: {initialDelayMs: 1}}";

#[test]
fn a_run_finishes_however_its_summaries_fail() {
    let failures = [
        Reply::error(500, "down"),
        Reply::error(400, "no"),
        Reply::error(400, "prompt is too long"),
        Reply::say(" "),
        Reply::say("half").then_cut(),
        read("f0"),
        Reply::say("<tool_call>\n{\"name\": \"read\", \"arguments\": {}}\n</tool_call>"),
    ];
    for failure in failures {
        let world = world_with_window(14_000);
        state_window(&world, 14_000, QUICK_RETRIES);
        let model = reader(14, move |_| failure.clone()).with_window(14_000);
        let ended = world.run(&model, &["headless", "Read on"]);
        assert!(ended.stderr.contains("index of events"), "{ended:?}");
        assert_eq!(ended.ok(), "done\n");
        let end = last(&model);
        assert!(end.user_said("Read on") && end.user_said("assistant: (thinking) file"));
        world.dsh(&["replay", "--verify"]).ok();
    }
}

#[test]
fn the_last_resort_keeps_the_summary_before_it() {
    let world = world_with_window(20_000);
    let model = reader(24, |request| match request.user_said(SUMMARY) {
        true => Reply::error(400, "no"),
        false => Reply::say(SUMMARY),
    });
    world.run(&model, &["headless", "Read"]).ok();
    assert!(
        last(&model).user_said(SUMMARY) && last(&model).user_said("No summary could be written")
    );
}

#[test]
fn a_summary_that_rambles_is_cut_to_its_share() {
    let world = world_with_window(14_000);
    let rambling =
        |_: &Request| Reply::say(format!("first {}last", "on-and-on-and-on ".repeat(4000)));
    let model = reader(10, rambling).with_window(14_000);
    world.run(&model, &["headless", "Read"]).ok();
    assert!(last(&model).user_said("first on-") && last(&model).user_said("-on last"));
}

#[test]
fn a_bad_key_costs_no_history() {
    let world = world_with_window(14_000);
    let model = reader(20, |_| Reply::error(401, "bad key"));
    world.run(&model, &["headless", "Read"]).fails(1, &["bad key"]);
    assert_eq!(count(&world, "compaction/summary"), 0);
    let model = reader(0, summarises).with_window(14_000);
    world.run(&model, &["resume"]).ok();
    assert!(last(&model).user_said(SUMMARY));
}

#[test]
fn a_run_killed_during_a_summary_has_recorded_the_request_and_asks_again() {
    let world = world_with_window(14_000);
    let model = reader(20, |_| Reply::say("lost").then_hang());
    let running = world.start(&model, &["headless", "Read"]);
    wait_until("a summary is asked for", || model.requests().iter().any(wants_summary));
    running.kill();
    assert_eq!(world.events().last().unwrap()["type"], "compaction/request");

    let again = reader(0, summarises).with_window(14_000);
    assert_eq!(world.run(&again, &["resume"]).ok(), "done\n");
    assert_eq!(again.requests()[0].body, last(&model).body);
    assert_eq!(count(&world, "turn/start"), 1);
}

#[test]
fn a_fork_at_any_event_of_a_compaction_goes_on_with_its_context() {
    let world = world_with_window(1_000_000);
    world.write("AGENTS.md", "rule-marker");
    world.run(&reader(60, summarises), &["headless", "Read"]).ok();
    state_window(&world, 12_000, "");
    let model = reader(0, summarises).with_window(12_000);
    world.run(&model, &["resume", "Then request-marker"]).ok();

    let (parent, events) = (world.session(), world.events());
    assert!(of_type(&events, "compaction/summary").len() > 1);
    let seq = |kind| of_type(&events, kind).last().unwrap()["seq"].as_u64().unwrap();
    for at in seq("compaction/start") - 1..=seq("llm/request") {
        let fork = world.dsh(&["fork", &parent, "--at", &at.to_string()]).ok();
        assert_eq!(world.run(&model, &["resume", fork.trim()]).ok(), "done\n");
        for marker in ["rule-marker", "request-marker", SUMMARY] {
            assert!(last(&model).user_said(marker), "{marker} after event {at}");
        }
    }
}
