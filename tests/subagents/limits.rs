//! Depth, count and slots, and a model that never stops spawning.

use rustix::process::Signal;

use super::*;

fn spawning_for_ever() -> Model {
    Model::start(|_| Reply::calls(["a", "b", "c", "d", "e"].map(child)))
}

/// The depth of each subagent that the newest session's replay lists.
fn depths(world: &World) -> Vec<usize> {
    let (replay, prefix) = (world.dsh(&["replay"]).ok(), format!("{}.", world.session()));
    replay.lines().filter_map(|line| line.find(&prefix)).map(|margin| (margin - 7) / 2).collect()
}

#[test]
fn a_model_that_spawns_for_ever_stops_at_the_limits_also_across_a_crash() {
    let (world, model) = (World::new(), spawning_for_ever());
    configure(&world, "maxPerTree: 40");
    let run = world.start(&model, &RUN);
    model.wait_for_requests(10);
    run.kill();
    world.run(&model, &["resume"]).fails(1, &["kept asking for subagents", "maxPerTree"]);
    let depths = depths(&world);
    assert!((39..=40).contains(&depths.len()), "{depths:?}");
    assert_eq!(depths.iter().max(), Some(&3));
    assert!(!world.dsh(&["replay"]).ok().contains("interrupted"));
}

#[test]
fn the_deepest_child_is_told_to_do_the_work_itself() {
    let world = World::new();
    let model = Model::start(|request| match acts(request) {
        0 => Reply::calls([child(&format!("{}x", task(request)))]),
        _ => Reply::say("done"),
    });
    // One slot is enough only if a waiting parent holds none.
    configure(&world, "maxRunning: 1");
    world.run(&model, &RUN).ok();
    assert_eq!(depths(&world), [1, 2, 3]);
    assert!(last_of(&model, "rootxxx").results()[0].contains("only 3 deep"));
}

#[test]
fn only_so_many_run_at_once_and_the_rest_queue() {
    let (world, go) = (World::new(), Flag::default());
    configure(&world, "maxRunning: 2");
    let (own, listed, asked) = (go.clone(), Flag::default(), AtomicUsize::new(0));
    let seen = listed.clone();
    let model = Model::start(move |request| match (task(request).as_str(), acts(request)) {
        ("root", 0) => Reply::calls(["a", "b", "c", "d", "e"].map(background)),
        ("root", 5) => {
            wait_until("two have asked", || asked.load(SeqCst) == 2);
            Reply::call("list_agents", json!({}))
        }
        ("root", _) => {
            seen.raise();
            Reply::say("done")
        }
        (name, _) => {
            asked.fetch_add(1, SeqCst);
            own.wait();
            answering(name, request)
        }
    });
    let run = world.start(&model, &RUN);
    listed.wait();
    assert_eq!(model.requests().iter().filter(|it| task(it) != "root").count(), 2);
    go.raise();
    run.wait().ok();
    let last = last_of(&model, "root");
    assert_eq!(
        [told(&last, "(running)"), told(&last, "(queued)"), told(&last, "answer-")],
        [2, 3, 5]
    );
}

#[test]
fn a_cancel_stops_the_whole_tree() {
    let world = World::new();
    let model = Model::start(|request| match (task(request).len(), acts(request)) {
        (..6, 0) => {
            let name = format!("{}x", task(request));
            Reply::calls([background(&name), child(&name)])
        }
        _ => Reply::say("…").then_hang(),
    });
    let run = world.start(&model, &RUN);
    model.wait_for_requests(7);
    run.signal(Signal::INT);
    assert_eq!(run.wait().code, 130);
    assert_eq!(world.dsh(&["replay"]).ok().matches(" paused · ").count(), 6);
    for member in 1..=6 {
        let events = world.events_of(&format!("{}.{member}", world.session()));
        assert_eq!(of_type(&events, "turn/end")[0]["data"]["reason"]["kind"], "aborted");
    }

    let next = Model::playing([]);
    world.run(&next, &["resume", "never mind that"]).ok();
    assert_eq!(next.requests().len(), 1);
    assert_eq!(told(&next.requests()[0], "cancelled along with you"), 2);
    assert_eq!(world.sessions()[0]["status"], "idle");
}

#[test]
fn one_budget_holds_for_a_tree_that_spawns_for_ever_also_across_a_crash() {
    let (world, model) = (World::new(), spawning_for_ever());
    configure(&world, "maxRunning: 2");
    let run = world.start(&model, &["headless", "--max-steps", "30", "task:root"]);
    model.wait_for_requests(15);
    run.kill();
    world.run(&model, &["resume"]).fails(1, &["--max-steps"]);
    // Each running child may have a request in flight, at the crash and at the limit.
    assert!((30..=34).contains(&model.requests().len()), "{}", model.requests().len());
}
