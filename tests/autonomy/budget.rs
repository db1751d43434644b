//! `--max-steps`, `--max-tokens`, `--max-cost` and `--max-time`.

use crate::support::*;

/// Never stops by itself. Each answer is 1,100 tokens.
fn tireless() -> Model {
    Model::start(|request| {
        bash(&format!("echo {}", request.results().len())).with_usage(1000, 0, 100)
    })
}

#[test]
fn a_step_limit_stops_the_run_and_only_a_higher_one_lets_it_go_on() {
    let (world, model) = (World::new(), tireless());
    world
        .run(&model, &["headless", "--max-steps", "3", "go"])
        .fails(1, &["3 steps", "--max-steps"]);
    world.run(&model, &["resume"]).fails(1, &["3 steps"]);
    assert_eq!(model.requests().len(), 3);
    world.run(&model, &["resume", "--max-steps", "5"]).fails(1, &["5 steps"]);
    assert_eq!(model.requests().last().unwrap().results().len(), 4);
}

#[test]
fn a_run_that_finishes_on_its_last_step_succeeds() {
    assert_eq!(World::new().play(&["--max-steps", "2"], [bash("true")]).len(), 1);
}

#[test]
fn tokens_are_counted_across_a_crash() {
    let (world, model) = (World::new(), tireless());
    world.patch("- {id: fault-injection, disabled: false, config: {faults: [{at: tools/execute, passes: [2], action: kill}]}}");
    assert_eq!(world.run(&model, &["headless", "--max-tokens", "4k", "go"]).code, 137);
    world.patch("");
    world.run(&model, &["resume"]).fails(1, &["4400 tokens", "--max-tokens"]);
    assert_eq!(model.requests().len(), 4);
}

#[test]
fn a_cost_limit_stops_the_run_at_the_first_request_past_it() {
    let (world, model) = (World::new(), tireless());
    world.run(&model, &["headless", "--max-cost", "$0.001", "go"]).fails(1, &["--max-cost"]);
    let events = world.events();
    let costs: Vec<_> = of_type(&events, "assistant/message")
        .iter()
        .map(|answer| answer["data"]["usage"]["cost"].as_f64().unwrap())
        .collect();
    assert!(
        costs[1..].iter().sum::<f64>() < 0.001 && costs.iter().sum::<f64>() >= 0.001,
        "{costs:?}"
    );
}

#[test]
fn a_cost_limit_on_a_model_with_no_price_is_refused_before_any_request() {
    let (world, model) = (World::new(), tireless());
    world
        .run(&model, &["headless", "--model", "deepseek/unheard-of", "--max-cost", "5", "go"])
        .fails(1, &["price of deepseek/unheard-of"]);
    assert_eq!(model.requests().len(), 0);
}

#[test]
fn a_model_that_reports_no_usage_is_estimated() {
    let world = World::new();
    world.patch("- {id: llm-scripted, disabled: false, config: {models: {m: [{text: One, calls: [{name: get_goal}]}, {text: Two}]}}}");
    world
        .dsh(&["headless", "--model", "scripted/m", "--max-tokens", "500", "go"])
        .fails(1, &["--max-tokens"]);
}

#[test]
fn time_counts_while_the_run_runs() {
    let (world, model) = (World::new(), Model::playing([bash("sleep 2")]));
    world.run(&model, &["headless", "--max-time", "2s", "go"]).fails(1, &["--max-time"]);
    assert_eq!(world.run(&model, &["resume", "--max-time", "1h 30m"]).ok(), "done\n");
}

#[test]
fn the_configuration_gives_limits_to_sessions_that_have_none() {
    let (world, model) = (World::new(), tireless());
    world.patch("- {id: budget, config: {maxSteps: 1}}");
    world.run(&model, &["headless", "go"]).fails(1, &["1 steps"]);
    world.run(&model, &["headless", "--max-steps", "2", "go"]).fails(1, &["2 steps"]);
}

#[test]
fn a_limit_that_makes_no_sense_is_a_mistake_in_usage() {
    for limit in [
        "--max-steps=0",
        "--max-tokens=lots",
        "--max-cost=-1",
        "--max-cost=NaN",
        "--max-time=90",
        "--max-time=-5m",
    ] {
        World::new().dsh(&["headless", limit, "go"]).fails(2, &[limit.split_once('=').unwrap().0]);
    }
}

#[test]
fn a_limit_that_nothing_would_keep_is_refused() {
    let world = World::new();
    world.patch("- {id: budget, disabled: true}");
    world.dsh(&["headless", "--max-cost", "1", "go"]).fails(1, &["row budget is off"]);
    world.dsh(&["web", "--port=0", "--no-open", "--max-cost=1"]).fails(1, &["row budget is off"]);
    assert_eq!(world.sessions().len(), 0);
}

#[test]
fn a_slip_in_a_limit_or_a_guard_stops_the_start() {
    let cases = [
        ("cordis.patch.yml", "- {id: budgets, config: {maxCost: 2.5}}", "did you mean budget"),
        ("cordis.patch.yml", "- {id: budget, config: {maxUsd: 2.5}}", "maxUsd"),
        (
            "cordis.patch.yml",
            "- insert: [{name: Budget, config: {maxSteps: 1}}]",
            "did you mean budget",
        ),
        ("cordis.patch.yml", "- {id: hooks, config: {harnesses: [codex]}}", "harnesses"),
        (
            "cordis.patch.yml",
            "- insert: [{name: hooks-claudecode}]",
            "did you mean hooks-claude-code",
        ),
        ("settings.yaml", "budgets: {maxCost: 2.5}", "did you mean budget"),
        ("settings.yaml", "budget: {dollars: 2.5}", "dollars"),
    ];
    check_each(&cases, |(file, text, named)| {
        let (world, model) = (World::new(), Model::playing([]));
        world.write(world.home.join(file), text);
        world.run(&model, &["headless", "Work"]).fails(1, &[file, named]);
        assert!(model.requests().is_empty());
    });
}
