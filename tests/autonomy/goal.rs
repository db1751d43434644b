//! Goals.

use crate::support::*;

fn rounds(request: &Request) -> usize {
    request.user_text().matches("<goal_round").count()
}

/// A call to `update_goal` on the goal as the request last shows it.
pub fn update(request: &Request, action: &str) -> Reply {
    let text = request.user_text();
    let fields: Vec<_> = text.rsplit_once("<goal id=").unwrap().1.split('"').collect();
    let revision: u32 = fields[3].parse().unwrap();
    Reply::call(
        "update_goal",
        json!({"goal_id": fields[1], "revision": revision, "action": action, "blocked_reason": "no key"}),
    )
}

/// Completes the goal in this round.
fn finisher(round: usize) -> Model {
    Model::start(move |request| match rounds(request) {
        _ if request.user_text().contains("phase=\"complete\"") => Reply::say("met"),
        now if now == round => update(request, "complete"),
        _ => Reply::say("not yet"),
    })
}

#[test]
fn a_goal_drives_rounds_until_it_is_complete() {
    let (world, model) = (World::new(), finisher(3));
    assert_eq!(world.run(&model, &["headless", "/goal make it fast"]).ok(), "met\n");
    assert_eq!(of_type(&world.events(), "turn/end").len(), 4);
    let shown = world.run(&model, &["resume", "/goal "]).ok();
    assert!(
        shown.contains("complete, 3 of 256 rounds") && shown.contains("make it fast"),
        "{shown}"
    );
}

#[test]
fn a_goal_goes_on_from_any_event_with_no_round_lost_or_doubled() {
    let world = World::new();
    world.run(&finisher(2), &["headless", "/goal make it fast"]).ok();
    let (parent, events) = (world.session(), world.events());
    let begun = of_type(&events, "turn/start")[0]["seq"].as_u64().unwrap();
    let telling =
        ["agent/inbox/spliced", "step/end", "turn/end", "turn/start", "tool/call", "goal/change"];
    for event in events[begun as usize..]
        .iter()
        .filter(|event| telling.contains(&event["type"].as_str().unwrap()))
    {
        let fork = world.dsh(&["fork", &parent, "--at", &event["seq"].to_string()]).ok();
        assert_eq!(world.run(&finisher(2), &["resume", fork.trim()]).ok(), "met\n", "{event}");
        let events = world.events_of(fork.trim());
        assert_eq!(
            (of_type(&events, "turn/end").len(), of_type(&events, "goal/change").len()),
            (3, 2),
            "{event}"
        );
    }
}

#[test]
fn the_model_can_set_a_goal_but_not_outrun_its_rounds_or_give_itself_more() {
    let world = World::new();
    let model = Model::start(|request| match (rounds(request), request.results().len()) {
        (0, 0) => {
            Reply::call("create_goal", json!({"objective": "never done", "max_goal_rounds": 2}))
        }
        (1, 1) => update(request, "edit"),
        (1, 2) => update(request, "blocked"),
        (1, 3) => Reply::call(
            "update_goal",
            json!({"goal_id": "other", "revision": 1, "action": "complete"}),
        ),
        _ => Reply::say("still going"),
    });
    let ended = world.run(&model, &["headless", "keep at it"]);
    assert!(ended.stderr.contains("not met after 2 rounds"), "{ended:?}");
    let last = model.requests().pop().unwrap();
    assert_eq!(rounds(&last), 2);
    for (result, why) in last.results()[1..].iter().zip([
        "only a request from the user",
        "from round 3",
        "not the goal",
    ]) {
        assert!(result.contains(why), "{result}");
    }
    assert_eq!(world.run(&finisher(3), &["resume", "/goal resume"]).ok(), "met\n");
}

#[test]
fn ctrl_c_pauses_the_goal() {
    let (world, model) = (World::new(), Model::playing([Reply::say("…").then_hang()]));
    let run = world.start(&model, &["headless", "/goal never done"]);
    model.wait_for_requests(1);
    run.signal(rustix::process::Signal::INT);
    run.wait().fails(130, &["goal is paused"]);
    world.run(&model, &["resume", "just answer this"]).ok();
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn the_goal_is_sent_verbatim_after_a_compaction() {
    let (world, model) = (World::new(), Model::playing([]));
    world.run(&model, &["headless", "--max-steps", "3", "/goal find the MARKER-7"]).fails(1, &[]);
    for command in ["/goal edit find the MARKER-8", "/goal pause"] {
        world.run(&model, &["resume", command, "--max-steps", "99"]).ok();
    }
    world.run(&model, &["resume", "say something"]).ok();
    world.run(&model, &["resume", &world.session(), "/compact"]).ok();
    world.run(&model, &["resume", "and now"]).ok();
    assert!(!of_type(&world.events(), "compaction/end").is_empty());
    assert!(model.requests().last().unwrap().user_said("phase=\"paused\">\nfind the MARKER-8"));
}

#[test]
fn a_run_in_which_the_goal_is_blocked_fails_and_a_later_one_does_not() {
    let world = World::new();
    let model = Model::start(|request| match (rounds(request), request.results().len()) {
        (3, 0) => update(request, "blocked"),
        _ => Reply::say("stuck"),
    });
    let ended = world.run(&model, &["headless", "/goal ship it"]);
    ended.fails(1, &["blocked: no key", "/goal resume"]);
    assert_eq!(ended.stdout, "stuck\n");
    world.run(&model, &["resume", "something else"]).ok();
}

#[test]
fn a_round_that_a_budget_left_queued_yields_to_the_user() {
    let stopped = || {
        let world = World::new();
        world.run(&finisher(1), &["headless", "--max-steps", "1", "/goal ship it"]).fails(1, &[]);
        (world, finisher(1))
    };
    let (world, model) = stopped();
    assert_eq!(world.run(&model, &["resume", "--max-steps", "9", "mind the API"]).ok(), "met\n");
    let first = &model.requests()[0];
    assert!(first.user_said("mind the API") && rounds(first) == 0);

    for command in ["/goal pause", "/goal clear"] {
        let (world, model) = stopped();
        world.run(&model, &["resume", command]).ok();
        world.run(&model, &["resume", "--max-steps", "9"]).ok();
        assert!(model.requests().iter().all(|request| rounds(request) == 0), "{command}");
    }
}
