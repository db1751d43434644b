//! `/compact` and the `compact` tool, and how a compaction is shown and paid for.

use super::*;

#[test]
fn the_command_summarises_at_once_with_event_numbers_and_its_focus() {
    let world = world_with_window(1_000_000);
    world.run(&reader(6, summarises), &["headless", "Read six"]).ok();
    let model = reader(0, summarises);
    let said = world.run(&model, &["resume", "/compact the port numbers"]).ok();
    assert!(said.contains("Compacted from about"), "{said}");

    let [asked] = &model.requests()[..] else { panic!("one request is made") };
    let result = of_type(&world.events(), "tool/result")[0]["seq"].clone();
    assert!(asked.system().contains("the port numbers") && asked.system().contains("(event N)"));
    assert!(asked.user_said(&format!("[event {result}, result]")) && asked.user_said("mark-0-0."));

    let sent = of_type(&world.events(), "compaction/request")[0]["seq"].to_string();
    assert!(world.dsh(&["replay", "--request", &sent]).ok().as_bytes() == asked.body);

    world.run(&model, &["resume", "And now?"]).ok();
    let next = last(&model);
    assert!(next.user_said(SUMMARY) && next.user_said("Read six") && next.results().len() < 2);
    let shown = world.dsh(&["replay"]).ok();
    for words in
        ["compacting as the user asked", "summary of events up to", SUMMARY, "compacted from"]
    {
        assert!(shown.contains(words), "{words}: {shown}");
    }
}

#[test]
fn the_command_asks_no_model_when_there_is_nothing_to_compact() {
    let (world, model) = (World::new(), Model::playing([]));
    assert!(world.run(&model, &["headless", "/compact"]).ok().contains("nothing to compact"));
    let long = format!("/compact {}", "x".repeat(5000));
    world.run(&model, &["headless", &long]).fails(1, &["4000 bytes"]);
    assert!(model.requests().is_empty());
}

#[test]
fn the_model_can_ask_and_is_compacted_before_its_next_request() {
    let world = world_with_window(1_000_000);
    let compact = Reply::call("compact", json!({"focus": "the plan for f9"}));
    let model = scripted([compact.clone(), read("f0"), read("f1"), compact], summarises);
    world.run(&model, &["headless", "Work"]).ok();
    let summaries = split(&model).0;
    assert_eq!(summaries.len(), 1, "the first call had nothing older to replace");
    assert!(summaries[0].system().contains("the plan for f9"));
    assert!(last(&model).user_said(SUMMARY) && last(&model).results().len() == 1);
}

#[test]
fn a_summarys_tokens_count_towards_the_turn() {
    let world = world_with_window(1_000_000);
    let steps = [read("f0"), Reply::call("compact", json!({})), Reply::say("done")];
    let steps = steps.map(|reply| reply.with_usage(100, 0, 1));
    let model = scripted(steps, |_| Reply::say(SUMMARY).with_usage(7000, 0, 50));
    world.run(&model, &["headless", "Work"]).ok();
    let shown = world.dsh(&["replay"]).ok();
    assert!(shown.contains("7300 tokens in, 53 out"), "{shown}");
    assert!(world.dsh(&["replay", "--verify"]).ok().contains("4 requests"));
}
