//! Efforts, and providers that users add or change.

use super::*;

#[test]
fn an_effort_becomes_the_nearest_that_the_model_has_in_its_providers_words() {
    for (name, dialect, effort, place, expected) in [
        (
            "deepseek/deepseek-flash",
            Dialect::DeepSeek,
            "medium",
            "/output_config/effort",
            json!("high"),
        ),
        (
            "deepseek/deepseek-flash",
            Dialect::DeepSeek,
            "minimal",
            "/output_config/effort",
            json!("low"),
        ),
        ("deepseek/deepseek-flash", Dialect::DeepSeek, "off", "/thinking/type", json!("disabled")),
        (
            "anthropic/claude-opus-5-5",
            Dialect::Anthropic,
            "off",
            "/output_config/effort",
            json!("low"),
        ),
        (
            "anthropic/claude-haiku-4-5",
            Dialect::Anthropic,
            "high",
            "/thinking/budget_tokens",
            json!(8192),
        ),
        ("openai/gpt-6-luna", Dialect::OpenAi, "off", "/reasoning/effort", json!("none")),
        ("gemini/x", Dialect::Gemini, "max", "/reasoning_effort", json!("high")),
    ] {
        let (mut world, model) = (World::new(), Model::playing([]).speaking(dialect));
        point(&mut world, name.split('/').next().unwrap(), &model);
        world.dsh(&["headless", "--model", name, "--effort", effort, "Hi"]).ok();
        assert_eq!(model.requests()[0].json.pointer(place), Some(&expected), "{name} at {effort}");
    }
}

#[test]
fn an_effort_needs_no_model_and_outlasts_a_change_of_model() {
    let (world, model) = (World::new(), Model::playing([]));
    world.run(&model, &["headless", "--effort", "extreme", "Hi"]).fails(2, &["xhigh"]);
    world.run(&model, &["headless", "--effort", "max", "Hi"]).ok();
    world.run(&model, &["resume", "Go on", "--model", "deepseek/deepseek-v4-pro"]).ok();
    let efforts: Vec<_> =
        model.requests().iter().map(|r| r.json["output_config"].clone()).collect();
    assert_eq!(efforts, vec![json!({"effort": "max"}); 2]);
}

#[test]
fn a_user_adds_a_provider_with_a_base_url_and_an_optional_key() {
    let model = Model::playing([]).speaking(Dialect::Vllm);
    let own = format!(
        "my-box: {{baseURL: '{}', headers: {{x-team: blue}}, body: {{temperature: 0}}}}",
        model.url()
    );
    let mut world = impatient(&providers(&own));
    world.dsh(&["headless", "--model", "my-box/any", "Hi"]).ok();
    world.set_env("MY_BOX_API_KEY", API_KEY);
    world.dsh(&["headless", "--model", "my-box/any", "Hi"]).ok();
    let [keyless, keyed] = &model.requests()[..] else { panic!("two requests were due") };
    assert_eq!((keyless.headers.get("authorization"), &*keyless.headers["x-team"]), (None, "blue"));
    assert_eq!(keyed.headers["authorization"], format!("Bearer {API_KEY}"));
    assert_eq!(keyed.json["temperature"], 0);
}

#[test]
fn a_provider_that_is_like_another_gets_its_habits_and_not_its_key() {
    let model = Model::playing([]);
    let world =
        impatient(&providers(&format!("mirror: {{like: deepseek, baseURL: '{}'}}", model.url())));
    world.dsh(&["headless", "--model", "mirror/x", "Hi"]).fails(1, &["MIRROR_API_KEY"]);
    assert!(model.refusals()[0].contains("no key"));
}

#[test]
fn a_slip_in_a_providers_settings_is_named_before_anything_runs() {
    for (slip, words) in [
        ("x: {baseUrl: 'http://127.0.0.1:0'}", ["baseUrl", "baseURL"]),
        ("x: {models: [{id: m, price: {input: 1}}]}", ["price", "output"]),
        ("x: {models: [{contextWindow: 1}]}", ["providers.x", "needs an id"]),
        ("x: {like: claude}", ["claude", "anthropic"]),
    ] {
        impatient(&providers(slip)).dsh(&["models"]).fails(1, &words);
    }
}
