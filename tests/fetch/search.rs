//! `web_search`, with each engine.

use super::*;

const EXA_KEY: &str = "made-up-exa-0123456789";

fn search(queries: &[&str]) -> Reply {
    Reply::call("web_search", json!({"queries": queries}))
}

fn results(hits: Value) -> Vec<u8> {
    page(200, "application/json", json!({"results": hits}).to_string())
}

fn body_of(sent: &model::Sent) -> Value {
    serde_json::from_slice(&sent.body).unwrap()
}

fn searching(variable: &str, url: &str) -> World {
    let mut world = World::new();
    world.set_env(variable, url);
    world
}

#[test]
fn deepseek_hits_are_merged_by_rank_and_a_failed_query_loses_no_others() {
    let site = Site::start(|sent| {
        let query = body_of(sent)["query"].as_str().unwrap().to_owned();
        if query == "bad" {
            return page(429, "text/plain", "slow down");
        }
        let hit = |url: String| json!({"url": url, "title": "A\ntitle", "snippet": "short", "summary": "long ".repeat(999), "date": null});
        results(
            ["shared".into()]
                .into_iter()
                .chain((1..9).map(|n| format!("{query}{n}")))
                .map(hit)
                .collect(),
        )
    });
    let world = searching("DEEPSEEK_SEARCH_BASE_URL", &site.url("/anthropic/v1/"));
    let result = world.play(&[], [search(&["a", "bad", "b", &"c".repeat(129)])]).remove(0);
    let urls: Vec<_> = result.split("\n\n").filter_map(|hit| hit.lines().nth(1)).collect();
    assert_eq!(urls, ["shared", "a1", "b1", "a2", "b2", "a3", "b3", "a4"]);
    assert_has(&result, &["1. A title\n", "HTTP 429", "slow down", "128 characters"]);
    assert!(result.len() < 8000);
    let visit = site.visits().remove(0);
    assert_eq!(visit.path, "/v1/tools/search");
    assert_eq!(visit.headers["authorization"], format!("Bearer {API_KEY}"));
}

#[test]
fn with_the_model_behind_a_gateway_search_goes_there_too() {
    let hits = json!({"results": [{"url": "https://a.test/", "title": "From the gateway"}]});
    let model = Model::playing([search(&["a"])]).with_page("/v1/tools/search", hits);
    World::new().run(&model, &["headless", "Search"]).ok();
    assert_has(&model.requests()[1].results()[0], &["From the gateway"]);
}

#[test]
fn exa_is_used_when_it_is_named_and_gets_its_own_key() {
    let hit = json!({"url": "https://a.test/", "title": null, "text": "the text", "publishedDate": "2026-03-04T00:00:00Z"});
    let site = Site::start(move |_| results(json!([hit])));
    let mut world = searching("EXA_BASE_URL", &site.url(""));
    world.set_env("DSH_WEB_SEARCH_PROVIDER", "exa");
    assert_has(&world.play(&[], [search(&["a"])])[0], &["not set up", "EXA_API_KEY"]);

    world.write(world.home.join(".env"), format!("EXA_API_KEY={EXA_KEY}"));
    let result = world.play(&[], [search(&["say \"hi\""])]).remove(0);
    assert_eq!(result, "1. (untitled) (2026-03-04)\nhttps://a.test/\nthe text");
    let visit = site.visits().remove(0);
    assert_eq!((visit.path.as_str(), visit.headers["x-api-key"].as_str()), ("/search", EXA_KEY));
    assert_eq!(body_of(&visit)["query"], "say \"hi\"");
}

#[test]
fn searxng_comes_first_gets_no_key_and_takes_a_query_as_text() {
    let site = Site::start(|_| {
        results(json!([{"url": "https://a.test/", "title": "T", "content": "words"}]))
    });
    let world = searching("SEARXNG_BASE_URL", &site.url("/searx/"));
    assert_eq!(world.play(&[], [search(&["c++ &format=csv#é"])]), ["1. T\nhttps://a.test/\nwords"]);
    let visit = site.visits().remove(0);
    assert_eq!(visit.path, "/searx/search");
    assert_eq!(visit.query, "q=c%2B%2B+%26format%3Dcsv%23%C3%A9&format=json");
    assert!(!visit.headers.contains_key("authorization"));
}

#[test]
fn a_key_never_follows_a_redirect() {
    let elsewhere = Site::start(|_| results(json!([])));
    let target = elsewhere.url("/");
    let site = Site::start(move |_| redirect(&target));
    let world = searching("DEEPSEEK_SEARCH_BASE_URL", &site.url(""));
    assert_has(&world.play(&[], [search(&["a"])])[0], &["redirects are not followed"]);
    assert!(elsewhere.visits().is_empty());
}

#[test]
fn bad_queries_answers_and_settings_are_explained() {
    let site = Site::start(|_| page(200, "text/html", "<p>Sign in"));
    let world = searching("SEARXNG_BASE_URL", &site.url(""));
    let results = world.play(&[], [search(&[]), search(&[" "]), search(&["a"; 5]), search(&["a"])]);
    results[..3].iter().for_each(|result| assert_has(result, &["1 to 4 queries"]));
    assert_has(&results[3], &["searxng", "check its base URL"]);
    world.patch("- {id: tool-web-search, config: {provider: bing}}");
    assert_has(&world.play(&[], [search(&["a"])])[0], &["searxng, deepseek, exa"]);
}

#[test]
fn a_key_that_a_patch_gives_to_a_gateway_goes_only_there() {
    for (provider, settings) in
        [("deepseek", ""), ("mine", "like: deepseek, apiKeyEnv: DEEPSEEK_API_KEY,")]
    {
        let hits = json!({"results": [{"url": "https://a.test/", "title": "From the gateway"}]});
        let model = Model::playing([search(&["a"])]).with_page("/v1/tools/search", hits);
        // Were the search sent to DeepSeek, it would get no further than this.
        let proxy = Site::start(|_| page(403, "text/plain", ""));
        let world = searching("HTTPS_PROXY", &proxy.url(""));
        let providers = format!("{{{provider}: {{{settings} baseURL: '{}'}}}}", model.url());
        world.patch(&format!("- {{id: llm-pi-ai, config: {{providers: {providers}}}}}"));
        let chosen = format!("{provider}/deepseek-flash");
        let mut command = world.command(&["headless", "--model", &chosen, "Search"]);
        Running::start(command.env_remove("DEEPSEEK_BASE_URL")).wait().ok();
        assert_has(&model.requests()[1].results()[0], &["From the gateway"]);
        assert!(proxy.visits().is_empty());
    }
}

#[test]
fn a_key_that_happens_to_be_set_sends_no_search_to_another_provider() {
    let site = Site::start(|_| results(json!([{"url": "https://a.test/", "title": "Found"}])));
    let mut world = searching("DEEPSEEK_SEARCH_BASE_URL", &site.url(""));
    world.set_env("EXA_BASE_URL", &site.url(""));
    world.set_env("EXA_API_KEY", EXA_KEY);
    world.set_env("OWN_KEY", "made-up-for-the-model");
    let result = |more: &str| {
        let model = Model::playing([search(&["our unreleased product"])]);
        let own = format!("{{like: deepseek, apiKeyEnv: OWN_KEY, baseURL: '{}'}}", model.url());
        world.patch(&format!("- {{id: llm-pi-ai, config: {{providers: {{own: {own}}}}}}}\n{more}"));
        world.dsh(&["headless", "--model", "own/deepseek-flash", "Search"]).ok();
        model.requests()[1].results().remove(0)
    };
    assert_has(&result(""), &["not set up", "DSH_WEB_SEARCH_PROVIDER=deepseek"]);
    assert!(site.visits().is_empty());
    assert_has(&result("- {id: tool-web-search, config: {provider: deepseek}}"), &["Found"]);
    assert_has(&result("- {id: web-search-exa, config: {apiKeyEnv: EXA_API_KEY}}"), &["Found"]);
}

#[test]
fn searches_count_in_the_budget() {
    let stated = json!({"results": [], "costDollars": {"total": 0.6}});
    for (answer, config) in [(stated, "{}"), (json!({"results": []}), "{price: 0.6}")] {
        let site = Site::start(move |_| page(200, "application/json", answer.to_string()));
        let world = searching("DEEPSEEK_SEARCH_BASE_URL", &site.url(""));
        world.patch(&format!("- {{id: web-search-deepseek, config: {config}}}"));
        let model = Model::start(|_| search(&["a"]));
        let ended = world.run(&model, &["headless", "--max-cost", "1", "Search"]);
        assert_eq!(site.visits().len(), 2, "{}", ended.stderr);
    }
}
