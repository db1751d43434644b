//! Schedules.

use crate::support::*;

fn world() -> World {
    let world = World::new();
    world.patch("- {id: schedule, disabled: false, config: {minEverySeconds: 1}}");
    world
}

fn much_later() -> Reply {
    Reply::call("schedule_create", json!({"prompt": "p", "after_seconds": 1000}))
}

fn firings(model: &Model) -> usize {
    model.requests().last().unwrap().user_text().matches("<schedule id").count()
}

#[test]
fn a_schedule_holds_the_run_open_and_fires_once_from_any_point_of_recovery() {
    let world = world();
    let script = || {
        Model::start(|request| match request.results().len() {
            0 => {
                Reply::call("schedule_create", json!({"prompt": "look again", "after_seconds": 1}))
            }
            _ => Reply::say(if request.user_said("look again") { "looked" } else { "waiting" }),
        })
    };
    assert_eq!(world.run(&script(), &["headless", "look later"]).ok(), "looked\n");
    let (parent, events) = (world.session(), world.events());
    let (created, fired) =
        (of_type(&events, "schedule/change")[0], of_type(&events, "agent/inbox/spliced")[1]);
    for event in [created, of_type(&events, "turn/end")[0], fired] {
        let (fork, model) =
            (world.dsh(&["fork", &parent, "--at", &event["seq"].to_string()]).ok(), script());
        assert_eq!(world.sessions()[0]["status"], "interrupted");
        assert_eq!(world.run(&model, &["resume", fork.trim()]).ok(), "looked\n");
        assert_eq!(firings(&model), 1);
    }
}

#[test]
fn a_repeating_schedule_survives_a_kill_and_stops_when_deleted() {
    let world = world();
    let model = Model::start(|request| {
        match (request.results().len(), request.user_text().matches("<schedule id").count()) {
            (0, _) => Reply::call("schedule_create", json!({"prompt": "tick", "every_seconds": 1})),
            (1, 2..) => Reply::calls([
                ("schedule_list", json!({})),
                ("schedule_delete", json!({"id": "schedule-1"})),
            ]),
            _ => Reply::say("tock"),
        }
    });
    let run = world.start(&model, &["headless", "keep time"]);
    model.wait_for_requests(2);
    run.kill();
    world.run(&model, &["resume"]).ok();
    let results = model.requests().last().unwrap().results();
    assert!(results[1].contains("every 1 s") && results[2].contains("deleted"), "{results:?}");
    assert_eq!(world.sessions()[0]["status"], "idle");
}

#[test]
fn a_time_that_cannot_be_kept_is_refused_and_a_local_one_is_resolved() {
    let create = |when: Value| {
        let mut arguments = json!({"prompt": "p"});
        arguments.as_object_mut().unwrap().extend(when.as_object().unwrap().clone());
        Reply::call("schedule_create", arguments)
    };
    let replies = [
        create(json!({})),
        create(json!({"every_seconds": 0})),
        create(json!({"at": "2001-01-01T00:00:00Z"})),
        create(json!({"at": "2999-01-01T00:00:00"})),
        create(json!({"at": {"date": "2999-01-01", "time": "08:00", "time_zone": "UTC"}})),
        Reply::call("schedule_delete", json!({"id": "schedule-1"})),
    ];
    let mut world = world();
    world.set_env("TZ", "UTC0");
    let results = world.play(&[], replies);
    for (result, words) in results.iter().zip([
        "exactly one",
        "at least 1",
        "in the past",
        "offset",
        "2999-01-01T08:00:00+00:00",
    ]) {
        assert!(result.contains(words), "{result}");
    }
}

#[test]
fn a_durable_run_that_is_cancelled_while_it_waits_is_not_picked_up() {
    let (world, model) = (world(), Model::playing([much_later()]));
    let run = world.start(&model, &["headless", "--durable", "look later"]);
    wait_until("it waits", || run.stderr().contains("is due at"));
    run.signal(rustix::process::Signal::INT);
    run.wait().fails(130, &["no longer durable"]);
    world.run(&model, &["resume", "--all"]).fails(0, &["no durable run"]);
}

#[test]
fn a_command_answers_without_waiting_for_a_schedule() {
    let (world, model) = (world(), Model::playing([much_later()]));
    let run = world.start(&model, &["headless", "look later"]);
    model.wait_for_requests(2);
    run.kill();
    assert_eq!(world.run(&model, &["resume", "/goal"]).ok(), "There is no goal.\n");
}
