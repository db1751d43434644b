//! The same scenarios through headless, the terminal, the web, ACP and the SDK.

use super::{
    front_ends::{ALL, FrontEnd},
    *,
};

/// Gives each front end a world with a session that has had one short turn.
fn through_each(scenario: impl Fn(FrontEnd, &World, &str) + Sync) {
    check_each(&ALL, |front| {
        let world = World::new();
        world.play(&[], []);
        scenario(*front, &world, &world.session());
    });
}

/// It gives these replies, one for each result that the history has, and then says "All done".
fn stepping(replies: impl Fn() -> Vec<Reply> + Send + Sync + 'static) -> Model {
    Model::start(move |request| {
        replies().into_iter().nth(request.results().len()).unwrap_or(Reply::say("All done"))
    })
}

fn last_ending(world: &World) -> Value {
    of_type(&world.events(), "turn/end").last().unwrap()["data"]["reason"]["kind"].clone()
}

#[test]
fn a_turn_goes_on_through_the_restart_of_any_row_beneath_it() {
    for row in ["llm", "agent-loop", "sessions"] {
        through_each(|front, world, id| {
            restart_row(world, row);
            let model = stepping(|| {
                vec![bash("echo 1 >> log"), bash("echo 2 >> log"), bash("echo 3 >> log")]
            });
            assert_has(&front.say(world, &model, id, "Count"), &["All done"]);
            assert_eq!(
                (world.read("log"), last_ending(world)),
                ("1\n2\n3\n".into(), json!("completed")),
                "{front:?}, {row}"
            );
        });
    }
}

#[test]
fn a_failure_is_reported_with_its_cause() {
    through_each(|front, world, id| {
        let model =
            Model::start(|_| Reply::error(401, r#"{"error":{"message":"the moon is full"}}"#));
        assert_has(&front.say(world, &model, id, "Go"), &["moon"]);
        assert_eq!(last_ending(world), "error", "{front:?}");
    });
}

#[test]
fn a_message_to_a_turn_that_was_cut_off_is_read_before_what_it_was_owed() {
    through_each(|front, world, id| {
        world.write("precious.txt", "mine");
        let calls = ["touch started; sleep 600", "rm precious.txt"]
            .map(|it| ("bash", json!({"command": it, "description": "Run"})));
        let first = Model::start(move |_| Reply::calls(calls.clone()));
        let running = world.start(&first, &["resume", id, "Tidy up"]);
        world.wait_for_file("started");
        running.kill();

        let model = Model::start(|_| Reply::say("Understood"));
        front.say(world, &model, id, "Do not continue");
        let [request] = &model.requests()[..] else {
            panic!("{front:?} made {} requests", model.requests().len())
        };
        assert!(request.user_said("Do not continue") && world.exists("precious.txt"), "{front:?}");
        assert_has(&request.results()[1], &["was not run"]);
    });
}

#[test]
fn another_process_steers_the_turn() {
    through_each(|front, world, id| {
        let model = stepping(|| vec![held_command()]);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                world.wait_for_file("started");
                world.dsh(&["send", "Mind the tests"]).ok();
                world.write("go", "");
            });
            front.say(world, &model, id, "Go");
        });
        assert!(model.requests()[1].user_said("Mind the tests"), "{front:?}");
    });
}

#[test]
fn another_process_stops_the_turn_and_the_commands_output_is_kept() {
    through_each(|front, world, id| {
        let model = stepping(|| vec![held_command()]);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                world.wait_for_file("started");
                world.dsh(&["stop", id]).ok();
            });
            front.say(world, &model, id, "Go");
        });
        assert_eq!(
            (last_ending(world), model.requests().len()),
            (json!("aborted"), 1),
            "{front:?}"
        );
        assert_has(&of_type(&world.events(), "tool/result")[0].to_string(), &["so far"]);
    });
}

#[test]
fn the_time_limit_is_a_deadline_for_a_command_and_for_a_wait() {
    let busy = || Reply::error(429, "slow down").with_header("retry-after", "86400");
    for reply in [held_command, busy] {
        through_each(|front, world, id| {
            world.patch("- {id: budget, config: {maxTimeMs: 1000}}");
            assert_has(
                &front.say(world, &Model::start(move |_| reply()), id, "Go"),
                &["budget is spent"],
            );
            assert_eq!(last_ending(world), "blocked", "{front:?}");
        });
    }
}
