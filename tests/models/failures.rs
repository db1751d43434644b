//! Waiting, retrying, falling back, and keeping a bad answer out of the history.

use std::time::Duration;

use super::*;
use crate::support::model::Kind;

fn rejection(message: &str) -> Reply {
    Reply::error(400, Dialect::DeepSeek.error(400, "invalid_request_error", message))
}

#[test]
fn a_retry_after_of_hours_is_honoured_and_shown() {
    let world = World::new();
    let model = Model::playing([Reply::error(429, "Busy").with_header("retry-after", "7200")]);
    let run = world.start(&model, &["headless", "Hi"]);
    wait_until("the wait is shown", || run.stderr().contains("retry 1 in 2 h 0 min"));
    wait_until("the wait is journaled", || retries(&world) == [("RATE_LIMIT".into(), 7_200_000)]);
    assert_eq!(model.requests().len(), 1);
    run.kill();
}

#[test]
fn a_server_that_keeps_asking_for_no_wait_gets_longer_and_longer_ones() {
    let world = World::new();
    world.patch("- {id: llm-retry, config: {initialDelayMs: 10}}");
    let busy = || Reply::error(429, "Busy").with_header("retry-after", "0");
    world.run(&Model::playing([busy(), busy(), busy(), busy()]), &["headless", "Hi"]).ok();
    let waits: Vec<_> = retries(&world).into_iter().map(|(_, wait)| wait).collect();
    assert!(matches!(waits[..], [1, 16..=20, 32..=40, 64..=80]), "{waits:?}");
}

#[test]
fn a_slow_prefill_is_waited_for_and_a_dead_stream_is_retried_with_no_doubled_text() {
    let world = impatient("- {id: llm-deepseek, config: {streamIdleTimeoutMs: 100}}");
    let first = std::sync::Once::new();
    let model = Model::start(move |request| {
        let mut reply = if request.results().is_empty() { read("a") } else { Reply::say("whole") };
        first.call_once(|| {
            // The delay is the input here: several times what a begun answer is allowed.
            std::thread::sleep(Duration::from_millis(400));
            reply = Reply::say("ABANDONED text").then_hang();
        });
        reply
    });
    assert_eq!(world.run(&model, &["headless", "Hi"]).ok(), "whole\n");
    assert_eq!(retries(&world).into_iter().map(|(code, _)| code).collect::<Vec<_>>(), ["TIMEOUT"]);
    assert!(
        json!(world.events()).to_string().contains("ABANDONED"),
        "the first answer was awaited"
    );
    assert!(!model.requests()[2].json.to_string().contains("ABANDONED"));
}

#[test]
fn retries_back_off_and_end_with_a_session_that_resumes() {
    let world = impatient("");
    let model = Model::playing(vec![Reply::error(500, "Broken"); 6]);
    world.run(&model, &["headless", "Hi"]).fails(1, &["Broken", "attempt 6", "dsh resume"]);
    let delays: Vec<_> = retries(&world).into_iter().map(|(_, delay)| delay).collect();
    assert!(delays.len() == 5 && delays.is_sorted() && delays[4] > 8 * delays[0], "{delays:?}");
    assert_eq!(world.run(&model, &["resume"]).ok(), "done\n");
}

#[test]
fn each_fallback_model_gets_its_own_retries_in_turn() {
    let mut world = World::new();
    world.patch(
        "- {id: llm-retry, config: {initialDelayMs: 1, maxRetries: 1, fallbackModels: [groq/a, openai/b]}}",
    );
    let down = |dialect| Model::start(|_| Reply::error(503, "Down")).speaking(dialect);
    let (own, first) = (down(Dialect::DeepSeek), down(Dialect::Groq));
    let second = Model::playing([Reply::error(503, "Down")]).speaking(Dialect::OpenAi);
    point(&mut world, "groq", &first);
    point(&mut world, "openai", &second);
    let run = world.run(&own, &["headless", "Hi"]);
    assert!(run.stderr.contains("goes on with openai/b"), "{}", run.stderr);
    assert_eq!(run.ok(), "done\n");
    assert_eq!([own, first, second].map(|model| model.requests().len()), [2, 2, 2]);
}

#[test]
fn a_cut_off_reply_runs_no_tool_and_the_model_is_told() {
    for (name, dialect) in [
        ("anthropic/claude-opus-5-5", Dialect::Anthropic),
        ("openai/x", Dialect::OpenAi),
        ("zai/x", Dialect::Zai),
    ] {
        let mut world = World::new();
        let write = Reply::call("write", json!({"file_path": "half.txt", "content": "half"}));
        let cut = write.with_reasoning("hm").with_text("The start, ").out_of_tokens();
        let model = Model::playing([cut, Reply::say("the end.")]).speaking(dialect);
        point(&mut world, name.split('/').next().unwrap(), &model);
        assert_eq!(world.dsh(&["headless", "--model", name, "Hi"]).ok(), "The start, the end.\n");
        let next = &model.requests()[1];
        assert!(!world.exists("half.txt") && next.texts(Kind::Call).is_empty());
        assert!(next.user_said("cut off at the output limit"));
    }
}

#[test]
fn a_model_that_is_always_cut_off_is_not_asked_for_ever() {
    let (world, model) = (World::new(), Model::start(|_| Reply::say("more ").out_of_tokens()));
    assert_eq!(world.run(&model, &["headless", "Hi"]).code, 1);
    assert_eq!(model.requests().len(), 3);
}

#[test]
fn a_reply_of_reasoning_alone_is_followed_up() {
    let (world, model) = (World::new(), Model::playing([Reply::say("").with_reasoning("hm")]));
    assert_eq!(world.run(&model, &["headless", "Hi"]).ok(), "done\n");
    assert!(model.requests()[1].user_said("only reasoning"));
}

#[test]
fn a_malformed_call_is_answered_and_never_poisons_the_history() {
    for (provider, dialect) in [("deepseek", Dialect::DeepSeek), ("ollama", Dialect::Ollama)] {
        let mut world = World::new();
        let model = Model::playing([
            Reply::call_with_text("write", r#"{"file_path": "x", "content": "a"#),
            Reply::call_with_text("read", "[1]"),
            Reply::call_with_text("read<|channel|>commentary", "{}"),
        ]);
        let model = model.speaking(dialect);
        point(&mut world, provider, &model);
        world.dsh(&["headless", "--model", &format!("{provider}/x"), "Hi"]).ok();
        let results = model.requests()[3].results();
        assert!(results.len() == 3 && results.iter().all(|text| text.starts_with("Error")));
        assert!(!world.exists("x"));
    }
}

#[test]
fn reasoning_and_images_that_a_server_refuses_are_left_out_by_an_event() {
    let world = World::new();
    let model = Model::playing([
        look_at_picture(&world).with_reasoning("a thought"),
        rejection("messages.1: Invalid `signature` in `thinking` block"),
        rejection("Could not process image"),
    ]);
    assert_eq!(world.run(&model, &["headless", "Hi"]).ok(), "done\n");
    let held =
        |request: &Request| [Kind::Reasoning, Kind::Image].map(|kind| request.texts(kind).len());
    assert_eq!(
        model.requests()[1..].iter().map(held).collect::<Vec<_>>(),
        [[1, 1], [0, 1], [0, 0]]
    );
    assert_eq!(of_type(&world.events(), "context/omit").len(), 2);
    world.dsh(&["replay", "--verify"]).ok();
}

#[test]
fn omit_frees_a_session_whose_stored_result_is_always_rejected() {
    let world = World::new();
    world.write("a.txt", "FORBIDDEN\n");
    let model = Model::start(|request| match request.results().first() {
        None => read("a.txt"),
        Some(text) if text.contains("FORBIDDEN") => rejection("Content Exists Risk"),
        Some(_) => Reply::say("free"),
    });
    world.run(&model, &["headless", "Hi"]).fails(1, &["Content Exists Risk", "dsh omit"]);
    let result = of_type(&world.events(), "tool/result")[0]["seq"].to_string();
    world.dsh(&["omit", "--event", "0"]).fails(1, &["event 0", "no message"]);
    world.dsh(&["omit", "--event", &result]).ok();
    assert_eq!(world.run(&model, &["resume"]).ok(), "free\n");
    let replay = world.dsh(&["replay"]).ok();
    assert!(replay.contains("FORBIDDEN"), "the journal keeps it");
    assert!(replay.contains(&format!("(event {result}) changed")), "{replay}");
}

#[test]
fn a_request_that_is_too_large_loses_its_oldest_images_and_keeps_the_newest() {
    let world = World::new();
    let looks = std::sync::Mutex::new(vec![look_at_picture(&world); 4]);
    let model = Model::start(move |request| match request.texts(Kind::Image).len() {
        3.. => Reply::error(413, "<html>Too large</html>"),
        _ => looks.lock().unwrap().pop().unwrap_or(Reply::say("done")),
    });
    assert_eq!(world.run(&model, &["headless", "Hi"]).ok(), "done\n");
    let results = model.requests().pop().unwrap().results();
    let gone: Vec<_> = results.iter().map(|text| text.contains("left out")).collect();
    assert_eq!(gone, [true, true, false, false]);
    world.dsh(&["replay", "--verify"]).ok();
}

#[test]
fn a_request_past_the_providers_size_is_compacted_and_never_sent() {
    let world = impatient("- {id: llm-deepseek, config: {maxRequestBytes: 70000}}");
    world.write("a.txt", "a line of the file, long enough to count\n".repeat(400));
    let reads = std::sync::Mutex::new(vec![read("a.txt"); 6]);
    let model = Model::start(move |request| match request.tools().is_empty() {
        true => Reply::say("So far, a.txt was read."),
        false => reads.lock().unwrap().pop().unwrap_or(Reply::say("done")),
    });
    assert_eq!(world.run(&model, &["headless", "Hi"]).ok(), "done\n");
    assert!(model.requests().iter().all(|request| request.body.len() <= 70_000));
    assert!(!of_type(&world.events(), "compaction/end").is_empty());
}
