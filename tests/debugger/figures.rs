//! What a run has cost is the same wherever it is shown, and what is not known is said so.

use super::*;

/// A root that has one subagent. Each of the three requests reads 1,000 tokens.
fn delegating() -> Model {
    Model::start(|request| {
        let task = json!({"description": "Scout", "prompt": "Look", "run_in_background": false});
        let is_first = !request.user_said("Look") && request.results().is_empty();
        let reply = if is_first { Reply::call("subagent", task) } else { Reply::say("done") };
        reply.with_usage(1000, 0, 10)
    })
}

fn totals(world: &World, model: &Model, args: &[&str]) -> Value {
    let printed = world.run(model, args).ok();
    serde_json::from_str::<Value>(printed.lines().last().unwrap()).unwrap()["totals"].take()
}

#[test]
fn the_last_line_has_the_trees_totals_and_a_fork_starts_from_nothing() {
    let (world, model) = (World::new(), delegating());
    let first = totals(&world, &model, &["headless", "--json", "Go"]);
    assert_eq!([&first["inputTokens"], &first["totalTokens"], &first["unpriced"]], [3000, 3030, 0]);
    assert!(first["cost"].as_f64().unwrap() > 0.0);

    let (parent, events) = (world.session(), world.events());
    let at = events.last().unwrap()["seq"].to_string();
    let fork = id_from(&world, &["fork", &parent, "--at", &at]);
    let own = totals(&world, &model, &["resume", &fork, "--json", "Again"]);
    assert_eq!(own["inputTokens"], 1000);

    let compared: Value = world.dsh(&["diff", &parent, &fork, "--json"]).ok().parse().unwrap();
    let (a, b) = (&compared["a"], &compared["b"]);
    assert_eq!([&b["usage"]["inputTokens"], &b["inherited"]["usage"]["inputTokens"]], [4000, 3000]);
    assert_eq!((&b["inheritedTimeMs"], &a["inheritedTimeMs"]), (&a["timeMs"], &json!(0)));
    assert_has(&world.dsh(&["diff", &parent, &fork]).ok(), &["copied", "nothing"]);
}

#[test]
fn a_subagent_with_one_request_of_unknown_price_makes_the_trees_cost_unknown() {
    let world = World::new();
    world.patch(
        "- {id: llm-scripted, disabled: false, config: {models: {free: [{text: done}]}}}\n\
         - {id: subagents, config: {providers: [scripted]}}",
    );
    let model = Model::start(|request| {
        let task = |prompt, model: Option<&str>| {
            let task = json!({"description": "Scout", "prompt": prompt, "model": model, "run_in_background": false});
            Reply::call("subagent", task)
        };
        let reply = match (request.results().len(), request.user_said("Look")) {
            (0, false) => task("Look", None),
            (0, true) => task("Deeper", Some("scripted/free")),
            _ => Reply::say("done"),
        };
        reply.with_usage(1000, 0, 10)
    });
    let totals = totals(&world, &model, &["headless", "--json", "Go"]);
    assert_eq!((&totals["cost"], &totals["unpriced"]), (&Value::Null, &json!(1)));
}
