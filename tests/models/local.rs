//! Local servers: their real windows, and never a silent loss of history.

use super::*;

fn window(world: &World) -> Value {
    of_type(&world.events(), "request/header")[0]["data"]["header"]["config"]["contextWindow"]
        .clone()
}

fn ollama_with(tokens: usize) -> Value {
    json!({"models": [{"name": "other", "context_length": 1}, {"name": "m:latest", "context_length": tokens}]})
}

#[test]
fn the_window_is_the_one_that_the_server_reports() {
    for (provider, dialect, path, page) in [
        (
            "llamacpp",
            Dialect::LlamaCpp,
            "/props",
            json!({"default_generation_settings": {"n_ctx": 12_000}}),
        ),
        (
            "vllm",
            Dialect::Vllm,
            "/v1/models",
            json!({"data": [{"id": "x"}, {"id": "m", "max_model_len": 12_000}]}),
        ),
        ("ollama", Dialect::Ollama, "/api/ps", ollama_with(12_000)),
    ] {
        let mut world = World::new();
        let model = Model::playing([]).speaking(dialect).with_window(12_000).with_page(path, page);
        world.set_env(&format!("{}_BASE_URL", provider.to_uppercase()), &model.url());
        let run = world.dsh(&["headless", "--model", &format!("{provider}/m"), "Hi"]);
        assert_eq!((&*run.stdout, &*run.stderr), ("done\n", ""));
        assert_eq!(window(&world), 12_000, "{provider}");
        assert!(!model.requests()[0].headers.contains_key("authorization"));
    }
}

#[test]
fn ollama_is_never_sent_a_prompt_that_it_would_cut_whatever_the_settings_claim() {
    let mut world = impatient(&providers("ollama: {contextWindow: 128000}"));
    let model =
        Model::playing([]).speaking(Dialect::Ollama).with_page("/api/ps", ollama_with(4096));
    point(&mut world, "ollama", &model);
    let task = "word ".repeat(5000);
    world
        .dsh(&["headless", "--model", "ollama/m", &task])
        .fails(1, &["4096", "OLLAMA_CONTEXT_LENGTH"]);
    assert!(!model.requests().iter().any(|request| request.user_said(&task)));
}

#[test]
fn a_token_count_that_betrays_a_cut_prompt_gives_a_warning() {
    let mut world = World::new();
    let model = Model::playing([]).speaking(Dialect::Ollama).with_window(4096);
    point(&mut world, "ollama", &model);
    let run = world.dsh(&["headless", "--model", "ollama/m", &"word ".repeat(7000)]);
    assert!(
        run.stderr.contains("read 4096 tokens") && run.stderr.contains("OLLAMA_CONTEXT_LENGTH"),
        "{run:?}"
    );
}

#[test]
fn ollamas_own_counts_correct_the_estimate_for_dense_text() {
    let mut world = World::new();
    world.write("a.txt", "0123456789\n".repeat(300));
    let model = Model::playing([read("a.txt").with_usage(19_500, 0, 1)]).speaking(Dialect::Ollama);
    let model = model.with_page("/api/ps", ollama_with(20_000));
    point(&mut world, "ollama", &model);
    world.dsh(&["headless", "--model", "ollama/m", "Hi"]);
    assert!(json!(world.events()).to_string().contains("Ollama would drop"));
}

#[test]
fn the_output_limit_gives_way_to_the_prompt() {
    let world = impatient("- {id: llm-deepseek, config: {contextWindow: 10000, maxTokens: 4000}}");
    let model = Model::playing([]).with_window(10_000);
    world.run(&model, &["headless", "Hi"]).ok();
    let task = "abc ".repeat(6500 - model.requests()[0].tokens());
    world.run(&model, &["headless", &task]).ok();
    let request = model.requests().pop().unwrap();
    assert!(request.tokens() >= 6490 && request.output_limit() >= Some(1000));
}

#[test]
fn a_chat_template_sees_one_system_message_and_roles_that_alternate() {
    let mut world = World::new();
    world.write("AGENTS.md", "Be brief.\n");
    let model = Model::playing([Reply::say("a").out_of_tokens()]).speaking(Dialect::LlamaCpp);
    point(&mut world, "llamacpp", &model);
    world.dsh(&["headless", "--model", "llamacpp/m", "Hi"]).ok();
    let messages = model.requests()[1].json["messages"].as_array().unwrap().clone();
    let roles: Vec<_> = messages.iter().map(|message| message["role"].as_str().unwrap()).collect();
    assert_eq!(roles, ["system", "user", "assistant", "user"]);
}

#[test]
fn ollama_under_another_name_is_not_sent_such_a_prompt_either() {
    let model =
        Model::playing([]).speaking(Dialect::Ollama).with_page("/api/ps", ollama_with(4096));
    let world = impatient(&providers(&format!("box: {{baseURL: '{}'}}", model.url())));
    let task = "word ".repeat(5000);
    world.dsh(&["headless", "--model", "box/m", &task]).fails(1, &["4096", "Ollama would drop"]);
    assert!(!model.requests().iter().any(|request| request.user_said(&task)));
}

#[test]
fn a_listing_that_names_no_image_input_keeps_images_from_the_model() {
    let mut world = World::new();
    let listed = json!({"data": [{"id": "a/b", "architecture": {"input_modalities": ["text"]}}]});
    let model = Model::playing([look_at_picture(&world)]).speaking(Dialect::OpenRouter);
    let model = model.with_page("/v1/models", listed);
    point(&mut world, "openrouter", &model);
    world.dsh(&["headless", "--model", "openrouter/a/b", "Hi"]).ok();
    assert!(model.requests()[1].texts(crate::support::model::Kind::Image).is_empty());
}
