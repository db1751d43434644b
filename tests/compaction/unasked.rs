//! Compaction at the threshold and on overflow.

use super::*;
use crate::support::model::{Dialect, Kind};

#[test]
fn instructions_the_request_and_the_todo_list_are_in_every_request() {
    let world = world_with_window(16_000);
    world.write("AGENTS.md", "rule-marker: never touch the moon");
    world.write("deep/AGENTS.md", "deep-marker: mind the gap");
    world.write("deep/note", "a note");
    world.run(&Model::playing([]), &["headless", "An earlier wish"]).ok();
    let todos = json!({"todos": [{"content": "todo-marker", "status": "in_progress"}]});
    let opening = [Reply::call("todo_write", todos), read("deep/note")];
    let reads = (0..30).map(|n| read(&format!("f{n}")));
    let model = scripted(opening.into_iter().chain(reads), summarises).with_window(16_000);
    world.run(&model, &["resume", "Do request-marker, 请逐字保留"]).ok();

    let (summaries, steps) = split(&model);
    assert!(summaries.len() >= 3, "{}", summaries.len());
    for request in &steps[2..] {
        let body = String::from_utf8_lossy(&request.body);
        for marker in
            ["rule-marker", "deep-marker", "Workspace: /", "Do request-marker, 请逐字保留"]
        {
            assert_eq!(body.matches(marker).count(), 1, "{marker}");
        }
        assert!(body.contains("todo-marker"));
    }
    let end = last(&model);
    assert!(end.user_said("An earlier wish"));
    assert_eq!(end.user_text().matches(SUMMARY).count(), 1);
    assert!(end.results().last().unwrap().contains("mark-29-30."), "the newest result is whole");
    assert!(summaries[1].user_said(SUMMARY), "a summary takes in the one before");
    world.dsh(&["replay", "--verify"]).ok();
}

#[test]
fn pruning_alone_is_used_when_it_frees_enough() {
    let world = world_with_window(100_000);
    let lines = (0..500).map(|line| format!("big-{line}. {}\n", "lorem ipsum ".repeat(6)));
    world.write("big", lines.collect::<String>());
    let model = scripted(vec![read("big"); 7], summarises).with_window(100_000);
    world.run(&model, &["headless", "Read it"]).ok();

    assert!(split(&model).0.is_empty());
    let (results, events) = (last(&model).results(), world.events());
    let first = &of_type(&events, "tool/result")[0];
    assert_eq!(results.len(), 7);
    assert!(results[0].contains("big-0.") && results[0].contains("big-499."));
    assert!(!results[0].contains("big-250.") && results[6].contains("big-250."));
    assert!(results[0].contains(&format!("event {}", first["seq"])));
    assert!(first.to_string().contains("big-250."), "the journal keeps it whole");
}

#[test]
fn a_history_far_beyond_the_window_is_summarised_in_pieces_that_all_fit() {
    let world = world_with_window(1_000_000);
    let talk = (0..24).map(|n| read("f0").with_text(format!("said-{n}. {}", "word ".repeat(200))));
    let first = scripted(talk, summarises);
    world.run(&first, &["headless", "Read"]).ok();
    assert!(last(&first).tokens() > 30_000);

    state_window(&world, 8000, "");
    let model = reader(3, summarises).with_window(8000);
    assert_eq!(world.run(&model, &["resume", "Go on now"]).ok(), "done\n");
    assert!(split(&model).0.len() > 2);
    for n in 0..24 {
        let shows = |request: &Request| {
            String::from_utf8_lossy(&request.body).contains(&format!("said-{n}."))
        };
        assert!(model.requests().iter().any(shows), "step {n} was skipped");
    }
    world.dsh(&["replay", "--verify"]).ok();
}

#[test]
fn a_window_smaller_than_stated_is_learned_from_the_refusals() {
    let world = world_with_window(1_000_000);
    world.patch("- {id: llm-deepseek, config: {maxTokens: 1000}}");
    world.run(&reader(60, summarises), &["headless", "Read"]).ok();
    let model = reader(30, summarises).with_window(12_000);
    assert_eq!(world.run(&model, &["resume", "Read more"]).ok(), "done\n");
    assert!((1..10).contains(&model.refusals().len()), "{:?}", model.refusals());
    assert!(last(&model).user_said(SUMMARY));
    world.dsh(&["replay", "--verify"]).ok();
}

#[test]
fn input_and_reserved_output_never_overflow_together() {
    let world = world_with_window(10_000);
    world.patch("- {id: llm-deepseek, config: {contextWindow: 10000, maxTokens: 4000}}");
    let model = reader(12, summarises).with_window(10_000);
    let probe = Model::playing([]);
    world.run(&probe, &["headless", "Go. "]).ok();
    world.run(&model, &["headless", &"Go. ".repeat(6501 - last(&probe).tokens())]).ok();
    assert_eq!(model.requests()[0].tokens(), 6500);
    assert_eq!(model.refusals(), [""; 0]);
}

#[test]
fn the_servers_own_count_brings_compaction_forward() {
    let summaries = |factor: usize| {
        let world = world_with_window(60_000);
        let steps = AtomicUsize::new(0);
        let model = Model::start(move |request| match steps.fetch_add(1, Ordering::Relaxed) {
            _ if wants_summary(request) => Reply::say(SUMMARY),
            ..14 => read("f0").with_usage(request.tokens() * factor, 0, 10),
            _ => Reply::say("done"),
        });
        world.run(&model, &["headless", "Read"]).ok();
        count(&world, "compaction/end")
    };
    assert!(summaries(1) == 0 && summaries(3) > 0);
}

#[test]
fn one_step_larger_than_the_window_does_not_wedge_the_session() {
    let world = world_with_window(12_000);
    let many = Reply::calls((0..90).map(|n| ("read", json!({"file_path": format!("f{n}")}))));
    let wide = Reply::calls((0..9).map(|n| ("read", json!({"file_path": format!("f{n}")}))));
    let write =
        Reply::call("write", json!({"file_path": "out", "content": "é \"q\"\n".repeat(9000)}));
    let model = scripted([wide, many, write, read("f1")], summarises).with_window(12_000);
    assert_eq!(world.run(&model, &["headless", "Work"]).ok(), "done\n");
    assert_eq!(split(&model).1[1].results().len(), 9, "results are cut before a step is given up");
}

#[test]
fn instructions_past_the_threshold_end_in_an_error_that_names_the_file() {
    let world = world_with_window(16_000);
    world.write("AGENTS.md", "Always be tidy. ".repeat(3500));
    let model = reader(20, summarises);
    world.run(&model, &["headless", "Read"]).fails(1, &["AGENTS.md", "shorten it"]);
    assert!(split(&model).0.len() <= 2 && model.requests().len() <= 4);

    world.write("AGENTS.md", "Be tidy.");
    let model = reader(2, summarises).with_window(16_000);
    assert_eq!(world.run(&model, &["resume"]).ok(), "done\n");
    assert!(last(&model).user_said("Be tidy."));
}

#[test]
fn a_request_too_long_to_send_is_named_and_the_next_message_goes_through() {
    let world = world_with_window(10_000);
    let model = reader(0, summarises).with_window(10_000);
    let huge = "many words ".repeat(9000);
    world.run(&model, &["headless", &huge]).fails(1, &["(user)", "shorter message"]);
    assert_eq!(model.refusals().len(), 1);
    assert_eq!(world.run(&model, &["resume", "Just say hello"]).ok(), "done\n");
    assert_eq!(model.refusals().len(), 1);
}

#[test]
fn reasoning_still_goes_back_after_a_compaction() {
    for api in ["anthropic-messages", "openai-completions"] {
        let world = world_with_window(16_000);
        world.patch(&format!(
            "- {{id: llm-deepseek, config: {{contextWindow: 16000, api: {api}}}}}"
        ));
        let model = reader(12, summarises).with_window(16_000);
        world.run(&model, &["headless", "Read"]).ok();
        let steps = split(&model).1;
        let after = steps.iter().find(|request| request.user_said(SUMMARY)).unwrap();
        assert!(!after.results().is_empty());
        assert_eq!(after.texts(Kind::Reasoning).len(), after.results().len(), "{api}");
    }
}

#[test]
fn signatures_bound_to_the_old_history_are_not_sent_again() {
    let mut world = world_with_window(16_000);
    let models = "models: [{id: claude-opus-5-5, contextWindow: 16000}]";
    world
        .patch(&format!("- {{id: llm-pi-ai, config: {{providers: {{anthropic: {{{models}}}}}}}}}"));
    let model = reader(14, summarises).speaking(Dialect::Anthropic).with_window(16_000);
    world.set_env("ANTHROPIC_BASE_URL", &model.url());
    world.set_env("ANTHROPIC_API_KEY", API_KEY);
    world.dsh(&["headless", "--model", "anthropic/claude-opus-5-5", "Read"]).ok();
    let signed = |request: &Request| !request.texts(Kind::Reasoning).is_empty();
    assert!(model.requests().iter().any(|request| request.user_said(SUMMARY) && signed(request)));
}

#[test]
fn with_auto_off_nothing_is_compacted_unasked() {
    let world = world_with_window(12_000);
    state_window(&world, 12_000, "- {id: compaction-basic, config: {auto: false}}");
    let model = reader(20, summarises).with_window(12_000);
    world.run(&model, &["headless", "Read"]).fails(1, &["maximum context length"]);
    assert_eq!((model.refusals().len(), count(&world, "compaction/start")), (1, 0));

    let model = reader(0, summarises).with_window(12_000);
    world.run(&model, &["resume", "/compact"]).ok();
    assert_eq!(world.run(&model, &["resume"]).ok(), "done\n");
}
