//! Plugins and actors that panic, restart or unload in the middle of a turn.

use super::*;

fn rows(events: &[Value]) -> Vec<Value> {
    of_type(events, "fault-injection/plugins").last().unwrap()["data"]["rows"]
        .as_array()
        .unwrap()
        .clone()
}

fn row<'a>(rows: &'a [Value], id: &str) -> &'a Value {
    rows.iter().find(|row| row["id"] == id).unwrap()
}

#[test]
fn a_panicking_plugin_restarts_while_the_turn_goes_on() {
    let world = World::new();
    inject(
        &world,
        "{at: agent/pre-step, passes: [1], action: panic}, {at: tools/execute, passes: [1], action: panic}, {at: tools/execute, passes: [2], action: record-plugins}",
    );
    let results = world.play(&[], [bash("echo one"), bash("echo two")]);
    assert!(
        results[0].contains("fault-injection stopped") && results[1].contains("two"),
        "{results:?}"
    );
    let events = world.events();
    assert_eq!(row(&rows(&events), "fault-injection")["restarts"], 2);
    assert_eq!(of_type(&events, "turn/start").len(), 1);
}

#[test]
fn a_panicking_agent_restarts_and_finds_its_work_in_the_journal() {
    let (world, model) = (World::new(), Model::playing([Reply::say("lost"), Reply::say("kept")]));
    inject(&world, "{at: llm/stream, passes: [1], action: panic}");
    assert_eq!(world.run(&model, &["headless", "go"]).ok(), "kept\n");
    assert_eq!(model.requests()[0].body, model.requests()[1].body);
}

#[test]
fn an_agent_that_always_panics_ends_the_run_and_loses_nothing() {
    let (world, model) = (World::new(), Model::playing([]));
    inject(&world, "{at: llm/stream, passes: [1, 2, 3, 4, 5, 6], action: panic}");
    let ended = world.run(&model, &["headless", "go"]);
    assert!(ended.code == 1 && ended.stderr.contains("restarted too often"), "{ended:?}");
    world.patch("");
    assert_eq!(world.run(&model, &["resume"]).ok(), "done\n");
}

#[test]
fn the_run_survives_a_restart_of_any_seam_that_the_loop_stands_on() {
    for seam in ["llm", "tools", "agent-loop", "journal", "headless"] {
        let world = World::new();
        inject(
            &world,
            &format!("{{at: agent/pre-step, passes: [2], action: {{restart: {seam}}}}}"),
        );
        assert_eq!(
            world.play(&[], [bash("echo 1 >> count"), bash("echo 2 >> count")]).len(),
            2,
            "{seam}"
        );
        assert_eq!(world.read("count"), "1\n2\n", "{seam}");
        assert_eq!(of_type(&world.events(), "agent/inbox/spliced").len(), 1, "{seam}");
    }
}

#[test]
fn an_unloaded_plugin_and_its_dependants_leave_nothing_registered() {
    let (world, model) = (World::new(), Model::playing([bash("echo one"), bash("echo two")]));
    inject(
        &world,
        "{at: agent/pre-step, passes: [2], action: {unload: subprocess}}, {at: agent/pre-step, passes: [3], action: record-plugins}",
    );
    world.run(&model, &["headless", "go"]).ok();
    let requests = model.requests();
    assert!(
        requests[0].tools().contains(&"bash".into())
            && !requests[1].tools().contains(&"bash".into())
    );
    assert!(requests[2].results()[1].contains("no tool \"bash\""));

    let rows = rows(&world.events());
    for (id, state) in [("subprocess", "unloaded"), ("tool-bash", "waiting")] {
        assert_eq!(
            (&row(&rows, id)["state"], &row(&rows, id)["registered"]),
            (&json!(state), &json!([]))
        );
    }
    assert_ne!(row(&rows, "tool-fs")["registered"], json!([]));
}

#[test]
fn a_plugins_own_events_are_kept_and_need_no_plugin_to_read() {
    let world = World::new();
    inject(&world, "{at: agent/pre-step, passes: [1], action: record-plugins}");
    world.play(&[], []);
    world.patch("");
    world.dsh(&["fork", "--at", "turn:1"]).ok();
    world.run(&Model::playing([]), &["resume", "go on"]).ok();
    assert_eq!(of_type(&world.events(), "fault-injection/plugins").len(), 1);
    assert!(world.dsh(&["replay"]).ok().contains("fault-injection/plugins"));
}
