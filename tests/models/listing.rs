//! `dsh models`.

use super::*;

fn row<'a>(table: &'a str, model: &str) -> Vec<&'a str> {
    let found = table.lines().find(|line| line.starts_with(&format!("{model} ")));
    found.unwrap_or_else(|| panic!("no {model} in {table}")).split_whitespace().skip(1).collect()
}

#[test]
fn the_list_shows_windows_prices_and_missing_keys_without_asking_any_server() {
    let (world, model) = (World::new(), Model::playing([]));
    let table = world.run(&model, &["models"]).ok();
    assert_eq!(
        row(&table, "deepseek/deepseek-flash"),
        ["1000000", "0.3", "1.2", "off,low,high,max"]
    );
    assert_eq!(row(&table, "openrouter/z-ai/glm-5.4")[1..3], ["unknown", "unknown"]);
    assert_eq!(row(&table, "anthropic/claude-opus-5-5").last(), Some(&"ANTHROPIC_API_KEY"));
    assert_eq!(model.connections(), 0);
}

#[test]
fn a_named_provider_is_asked_for_its_models() {
    let mut world = World::new();
    let listed = json!({"data": [{"id": "new-model", "context_window": 4242}, {"id": "openai/gpt-oss-20b"}]});
    let model = Model::playing([]).with_page("/v1/models", listed);
    point(&mut world, "groq", &model);
    let table = world.dsh(&["models", "groq"]).ok();
    assert_eq!(row(&table, "groq/new-model")[..2], ["4242", "unknown"]);
    assert_eq!(row(&table, "groq/openai/gpt-oss-20b")[..2], ["131072", "0.17"]);
    assert!(world.run(&model, &["models", "deepseek"]).ok().contains("deepseek/scripted"));
}

#[test]
fn a_test_makes_a_real_steps_request_with_a_tool_round_trip_and_no_session() {
    let replies =
        [bash("touch ran"), Reply::say("OK"), Reply::say("No."), Reply::error(402, "Empty")];
    let (world, model) = (World::new(), Model::playing(replies));
    let test = || world.run(&model, &["models", "--test", "deepseek/deepseek-flash"]);
    assert_has(&test().ok(), &["deepseek/deepseek-flash answered in", "calls tools"]);
    assert_has(&test().ok(), &["did not call the tool"]);
    test().fails(1, &["no credit", "Empty"]);
    assert!(!world.exists("ran") && world.sessions().is_empty());
    world.run(&model, &["headless", "Hi"]).ok();
    let requests = model.requests();
    let (tested, real) = (&requests[1], &requests[4]);
    assert_eq!(tested.results(), ["pong"]);
    assert!(real.tools().iter().all(|tool| tested.tools().contains(tool)));
    for setting in ["thinking", "output_config", "max_tokens"] {
        assert_eq!(tested.json[setting], real.json[setting]);
    }
}

#[test]
fn a_complaint_shows_no_key_and_is_not_classed_by_a_name_in_it() {
    let complaints = [(401, format!("{API_KEY} is wrong")), (400, "bad monthly_report".into())];
    let model = Model::playing(complaints.map(|(status, text)| Reply::error(status, text)));
    let world = World::new();
    let test = || world.run(&model, &["models", "--test", "deepseek/deepseek-flash"]);
    test().fails(1, &["[secret removed by dsh] is wrong"]);
    test().fails(1, &["rejected the request"]);
}

#[test]
fn an_error_inside_a_stream_shows_no_key() {
    let error = json!({"type": "error", "error": {"type": "api_error", "message": format!("{API_KEY} broke it")}});
    let model = Model::playing([Reply::raw(format!("event: error\ndata: {error}\n\n"))]);
    let ended = World::new().run(&model, &["models", "--test", "deepseek/deepseek-flash"]);
    ended.fails(1, &["[secret removed by dsh] broke it"]);
}

#[test]
fn a_test_sends_the_prompt_and_the_tools_of_that_models_first_step() {
    let (mut world, model) = (World::new(), Model::playing([]).speaking(Dialect::OpenAi));
    point(&mut world, "openai", &model);
    world.dsh(&["headless", "--model", "openai/gpt-6-luna", "Hi"]).ok();
    world.dsh(&["models", "--test", "openai/gpt-6-luna"]).ok();
    let [step, test] = &model.requests()[..] else { panic!("two requests") };
    assert_eq!((step.system(), &step.json["reasoning"]), (test.system(), &test.json["reasoning"]));
    assert!(step.tools().iter().all(|tool| test.tools().contains(tool)), "{:?}", test.tools());
}

#[test]
fn a_model_that_only_the_catalogue_knows_has_its_window_and_price() {
    let listed = json!({"data": [{"id": "gpt-4.1-mini"}]});
    let (mut world, model) = (World::new(), Model::playing([]).with_page("/v1/models", listed));
    point(&mut world, "openai", &model);
    let table = world.dsh(&["models", "openai"]).ok();
    assert_eq!(row(&table, "openai/gpt-4.1-mini"), ["1047576", "0.4", "1.6"]);
}
