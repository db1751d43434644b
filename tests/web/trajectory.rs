//! The debugger's view models, beside what the journal and the model's server say.

use super::*;

/// A stored run of this many reads, and a server that has never held it.
fn stored(world: &World, steps: usize) -> (Server, String, Vec<Value>) {
    world.write("file", "text\n");
    world.write("rare", "a NEEDLE in 草堆\n");
    let reads =
        (0..steps).map(|n| read(if n == 1 { "rare" } else { "file" }).with_usage(100 + n, n, 7));
    world.play(&[], reads);
    (Server::from(&mut Server::command(world)), world.session(), world.events())
}

fn seqs<'a>(events: impl IntoIterator<Item = &'a Value>) -> Value {
    events.into_iter().map(|event| event["seq"].clone()).collect()
}

#[test]
fn rows_are_filtered_by_source_and_searched_over_the_whole_journal() {
    let world = World::new();
    let (server, id, events) = stored(&world, 40);
    let index = |mut input: Value| {
        input["session"] = id.clone().into();
        server.call("trajectory/index", input)["seqs"].take()
    };
    assert_eq!(index(json!({})), seqs(&events));
    assert_eq!(index(json!({"from": 200})), seqs(&events[200..]));
    let is_tool = |event: &&Value| ["tool/call", "tool/result"].contains(&text(&event["type"]));
    assert_eq!(index(json!({"sources": ["tool"]})), seqs(events.iter().filter(is_tool)));
    let typed = index(json!({"sources": ["user"]}));
    let found = index(json!({"query": "草堆 needle"}));
    assert_eq!(found, seqs([of_type(&events, "tool/result")[1]]));
    assert_eq!(index(json!({"query": "needle", "sources": ["model"]})), json!([]));

    let rows = |seqs: &Value| server.call("trajectory/rows", json!({"session": id, "seqs": seqs}));
    assert_eq!((list(&typed).len(), text(&rows(&typed)[0]["summary"])), (1, "Do the task"));
    let row = &rows(&found)[0];
    assert_eq!(
        (&row["label"], &row["turn"], &row["step"]),
        (&json!("read done"), &json!(1), &json!(2))
    );
    assert!(row["durationMs"].is_number() && text(&row["summary"]).contains("NEEDLE"));

    // A row is the same whichever others are asked for with it.
    let (all, mut random) = (rows(&seqs(&events)), fastrand::Rng::with_seed(4));
    for _ in 0..10 {
        let some = list(&all)[..events.len() - 1].iter().filter(|_| random.u8(..60) == 0);
        let some: Vec<_> = some.cloned().collect();
        assert_eq!(list(&rows(&seqs(&some))), some);
    }
    assert_eq!(rows(&json!([u64::MAX])), json!([]));
    server.refuses("trajectory/rows", json!({"session": id, "seqs": vec![0; 501]}), &["500"]);
    server.refuses("trajectory/event", json!({"session": id, "seq": u64::MAX}), &["no event"]);
}

#[test]
fn a_crowded_timeline_and_chart_are_merged_and_lose_no_step() {
    let world = World::new();
    let (server, id, events) = stored(&world, 40);
    let answers = of_type(&events, "assistant/message");
    let paid: f64 = answers.iter().map(|it| it["data"]["usage"]["cost"].as_f64().unwrap()).sum();
    let sum =
        |all: &Value, field| list(all).iter().map(|it| it[field].as_f64().unwrap()).sum::<f64>();
    let chart = |most| server.call("trajectory/chart", json!({"session": id, "most": most}));
    let (whole, merged) = (chart(100), chart(5));
    assert_eq!((list(&whole).len(), list(&merged).len(), sum(&merged, "steps")), (41, 5, 41.0));
    assert_eq!((&whole[9]["contextTokens"], &whole[9]["cachedTokens"]), (&json!(109), &json!(9)));
    assert!((sum(&merged, "cost") - paid).abs() < 1e-9);
    let starts = of_type(&events, "step/start");
    assert_eq!([&whole[9]["from"], &merged[1]["from"]], [&starts[9]["seq"]; 2]);
    let request = server.call("trajectory/request", json!({"session": id, "seq": whole[9]["seq"]}));
    assert_eq!((&request["tokens"], &request["isEstimate"]), (&json!(109), &json!(false)));

    let spans = |mut input: Value| {
        input["session"] = id.clone().into();
        server.call("trajectory/timeline", input)["lanes"][0]["spans"].take()
    };
    let (whole, merged) = (spans(json!({})), spans(json!({"most": 4})));
    assert_eq!((list(&whole).len(), sum(&merged, "count")), (81, 81.0));
    assert!(list(&merged).len() <= 16, "{merged}");
    let window = spans(json!({"from": whole[40]["start"], "to": whole[41]["end"]}));
    assert!(list(&window).contains(&whole[40]) && list(&window).len() < 40);
}

#[test]
fn the_inspector_has_the_request_as_sent_its_context_and_a_calls_diff() {
    let world = World::new();
    world.write("AGENTS.md", "Prefer tabs.");
    world.write(".agents/skills/broken/SKILL.md", "---\nname: [\n---\n");
    let model = Model::playing([bash("echo new > file")]);
    let server = Server::start(&world, &model);
    server.say("a", "Go");
    Tab::open(&server, "a").until_turns(1);
    let events = world.events_of("a");
    let at = |kind, n: usize| json!({"session": "a", "seq": of_type(&events, kind)[n]["seq"]});

    let (request, sent) =
        (server.call("trajectory/request", at("assistant/message", 1)), &model.requests()[1]);
    assert_eq!(text(&request["body"]).as_bytes(), sent.body);
    assert_eq!(
        (text(&request["system"]), list(&request["tools"]).len()),
        (&*sent.system(), sent.tools().len())
    );
    assert_has(&request["context"].to_string(), &["Prefer tabs."]);
    let file = |kind| list(&request["files"]).iter().find(|file| file["kind"] == kind).unwrap();
    assert_eq!(file("instructions")["status"], "loaded");
    assert!(file("skill")["status"] == "skipped" && file("skill")["reason"].is_string());

    for kind in ["tool/call", "tool/result"] {
        let seen = server.call("trajectory/event", at(kind, 0));
        assert_eq!(seen["data"], of_type(&events, kind)[0]["data"]);
        assert_eq!(seen["call"]["card"]["arguments"]["command"], "echo new > file");
        assert_eq!(seen["call"]["resultSeq"], at("tool/result", 0)["seq"]);
        assert_eq!(seen["timing"]["end"], of_type(&events, "tool/result")[0]["time"]);
        assert_has(text(&seen["diffs"][0]["patch"]), &["+new"]);
    }
    let answer = server.call("trajectory/event", at("assistant/message", 1));
    assert_eq!(answer["timing"]["start"], of_type(&events, "llm/request")[1]["time"]);
    assert!(answer["timing"]["firstChunk"].is_number() && answer["usage"]["cost"].is_number());
}

#[test]
fn a_subagent_has_a_lane_a_live_chat_of_its_own_and_asks_through_its_root() {
    let world = World::new();
    let model = Model::start(|request| {
        match (request.user_said("Child's task"), request.results().len()) {
            (true, 0) => asking("touch ~/outside"),
            (false, 0) => {
                let task = json!({"description": "Scout", "prompt": "Child's task", "run_in_background": false});
                Reply::call("subagent", task)
            }
            _ => Reply::say("done"),
        }
    });
    let server = Server::start(&world, &model);
    server.say("a", "Go");
    let mut root = Tab::open(&server, "a");
    let ask = root.ask();
    assert_eq!([&ask["session"], &ask["root"], &ask["label"]], ["a.1", "a", "Scout"]);
    let lanes = || server.call("trajectory/timeline", json!({"session": "a.1"}))["lanes"].take();
    let waiting = lanes()[1].take();
    assert_eq!((&waiting["label"], &waiting["parent"]), (&json!("Scout"), &json!(0)));
    assert!(waiting["spans"][1]["kind"] == "wait" && waiting["spans"][1]["open"] == true);

    let mut child = Tab::open(&server, "a.1");
    server.call("ask/approve", json!({"ask": ask["id"], "verdict": "once"}));
    child.until_turns(1);
    root.until_turns(1);
    assert_eq!(child.items, server.chat("a.1"));
    let kinds: Vec<_> =
        list(&lanes()[1]["spans"]).iter().map(|span| span["kind"].clone()).collect();
    assert_eq!(kinds, ["model", "wait", "tool", "model"]);
}
