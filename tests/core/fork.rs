//! `dsh fork`.

use super::*;

#[test]
fn a_fork_at_every_event_continues_with_valid_requests_and_leaves_its_parent_unchanged() {
    let (world, _) = fixed_project();
    let (parent, events) = (world.session(), world.events());
    for at in 0..events.len() {
        let fork = world.dsh(&["fork", &parent, "--at", &at.to_string()]).ok().trim().to_owned();
        // The server fails the test if it has to refuse a request.
        let model = fixer();
        assert_eq!(world.run(&model, &["resume", &fork, "carry on"]).ok(), "Fixed.\n", "at {at}");
        assert!(model.requests().last().unwrap().user_said("carry on"), "at {at}");
        assert!(at == 0 || model.requests()[0].user_said("fix the failing test"), "at {at}");

        let forked = world.events_of(&fork);
        assert_eq!(forked[..=at], events[..=at]);
        assert_eq!(forked[at + 1]["data"]["parentSession"], json!(parent));
    }
    assert_eq!(world.events_of(&parent), events);
}

#[test]
fn a_fork_runs_nothing_and_outlives_its_parent() {
    let (world, model) = (World::new(), Model::playing([Reply::say("one"), Reply::say("two")]));
    world.run(&model, &["headless", "first"]).ok();
    world.run(&model, &["resume", "a second task"]).ok();
    let parent = world.session();
    let fork = world.dsh(&["fork", "--at", "turn:1"]).ok();
    std::fs::remove_dir_all(world.home.join("journals").join(parent)).unwrap();

    assert_eq!(world.run(&model, &["resume", fork.trim()]).ok(), "one\n");
    assert_eq!(model.requests().len(), 2);
    world.run(&model, &["resume", "another way"]).ok();
    assert!(!model.requests()[2].user_said("a second task"));
}

#[test]
fn a_live_session_can_be_forked() {
    let (world, model) = (World::new(), Model::playing([Reply::say("…").then_hang()]));
    let _run = world.start(&model, &["headless", "wait"]);
    model.wait_for_requests(1);
    let asked = of_type(&world.events(), "llm/request")[0]["seq"].to_string();
    let fork = world.dsh(&["fork", "--at", &asked]).ok();
    assert_eq!(world.run(&model, &["resume", fork.trim()]).ok(), "done\n");
    assert_eq!(model.requests()[0].body, model.requests()[1].body);
}
