//! Tokens, cache hits and money.

use super::*;

/// A million tokens in, half of them cached, and a tenth of that out.
fn large(reply: Reply) -> Reply {
    reply.with_usage(1_000_000, 500_000, 100_000)
}

fn line<'a>(text: &'a str, with: &str) -> &'a str {
    text.lines().find(|line| line.contains(with)).unwrap_or_else(|| panic!("no {with} in {text}"))
}

#[test]
fn steps_turns_and_the_session_add_up_at_the_users_own_price_on_every_protocol() {
    for (provider, dialect) in
        [("anthropic", Dialect::Anthropic), ("openai", Dialect::OpenAi), ("groq", Dialect::Groq)]
    {
        let own = "{id: m, contextWindow: 9000000, price: {input: 2, cacheRead: 1, output: 10}}";
        let mut world = impatient(&providers(&format!("{provider}: {{models: [{own}]}}")));
        let replies = [read("a"), Reply::say("one"), Reply::say("two")];
        let model = Model::playing(replies.map(large)).speaking(dialect);
        point(&mut world, provider, &model);
        world.dsh(&["headless", "--model", &format!("{provider}/m"), "Hi"]).ok();
        world.dsh(&["resume", &world.session(), "Again"]).ok();
        let replay = world.dsh(&["replay"]).ok();
        let step = "1000000 tokens in (50% cached), 100000 out · $2.5000";
        assert!(line(&replay, "answered").contains(step), "{replay}");
        assert!(line(&replay, "turn 1 completed").contains("$5.0000"), "{replay}");
        assert!(
            line(&replay, "turn 2 completed").contains("$2.5000 · session $7.5000"),
            "{replay}"
        );
    }
}

#[test]
fn an_unknown_price_shows_as_unknown_and_never_as_zero() {
    let (world, model) = (World::new(), Model::playing([]));
    world.run(&model, &["headless", "--model", "deepseek/unheard-of", "Hi"]).ok();
    let replay = world.dsh(&["replay"]).ok();
    assert!(line(&replay, "turn 1 completed").contains("cost unknown") && !replay.contains("$0"));
    world
        .run(&model, &["resume", &world.session(), "Again", "--model", "deepseek/deepseek-v4-pro"])
        .ok();
    let replay = world.dsh(&["replay"]).ok();
    assert!(line(&replay, "turn 2 completed").ends_with("plus an unknown cost"), "{replay}");
    assert!(line(&replay, "cache lost").contains("the model changed"));
}

#[test]
fn an_attempt_that_came_to_nothing_is_still_paid_for() {
    let world = impatient("- {id: llm-deepseek, config: {price: {input: 1, output: 0}}}");
    let replies = [Reply::say("lost").then_cut(), Reply::say("kept")];
    let model = Model::playing(replies.map(|reply| reply.with_usage(100_000, 0, 1)));
    world.run(&model, &["headless", "Hi"]).ok();
    assert!(line(&world.dsh(&["replay"]).ok(), "turn 1 completed").contains("$0.2000"));
}

#[test]
fn a_charge_that_the_server_reports_is_the_cost() {
    let mut world = World::new();
    let chunk = json!({
        "choices": [{"delta": {"content": "hi"}, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 5000, "completion_tokens": 1, "cost": 0.25},
    });
    let model =
        Model::playing([Reply::raw(format!("data: {chunk}\n\n"))]).speaking(Dialect::OpenRouter);
    point(&mut world, "openrouter", &model);
    world.dsh(&["headless", "--model", "openrouter/some/model", "Hi"]).ok();
    assert!(line(&world.dsh(&["replay"]).ok(), "turn 1 completed").contains("$0.2500"));
}

#[test]
fn a_server_that_counts_nothing_is_not_taken_for_free() {
    let (world, model) = (World::new(), Model::playing([Reply::say("hi").with_usage(0, 0, 0)]));
    world.run(&model, &["headless", "Hi"]).ok();
    assert!(line(&world.dsh(&["replay"]).ok(), "turn 1 completed").contains("cost unknown"));
}
