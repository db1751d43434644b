//! `dsh diff`, and the end of a replay.

use super::*;

#[test]
fn a_fork_parts_from_its_parent_at_its_first_other_answer() {
    let world = World::new();
    world.play(&[], [write("same.txt", "same"), write("a.txt", "one").with_usage(1000, 0, 7)]);
    let (parent, events) = (world.session(), world.events());
    let at = of_type(&events, "step/end")[0]["seq"].to_string();
    world.dsh(&["rewind", "--to", &at, "--yes"]).ok();
    let fork = world.session();
    world.run(&Model::playing([bash("echo two > a.txt")]), &["resume", &fork]).ok();

    let shown = world.dsh(&["diff", &parent, &fork]).ok();
    assert_has(
        &shown,
        &["the model's answer", "write a.txt", "bash echo two", "differs", "cost", "time"],
    );
    let found: Value =
        serde_json::from_str(&world.dsh(&["diff", &parent, &fork, "--json"]).ok()).unwrap();
    assert_eq!(found["a"]["partsAt"]["seq"], of_type(&events, "assistant/message")[1]["seq"]);
    assert_eq!(
        (&found["a"]["calls"], &found["b"]["calls"]),
        (&json!({"write": 2}), &json!({"bash": 1, "write": 1}))
    );
    assert_eq!(found["b"]["files"], json!({"a.txt": "added", "same.txt": "added"}));
}

#[test]
fn runs_that_differ_only_in_ids_times_and_folder_are_the_same() {
    let mut world = World::new();
    let run = |world: &World| {
        world.play(&[], [bash("pwd; date +%FT%T.%N")]);
        world.session()
    };
    let first = run(&world);
    world.workspace = world.write("../other/file", "").parent().unwrap().canonicalize().unwrap();
    assert_has(&world.dsh(&["diff", &first, &run(&world)]).ok(), &["are the same"]);
}

#[test]
fn last_shows_the_end_of_a_session() {
    let world = World::new();
    world.play(&[], [bash("true")]);
    let all = world.dsh(&["replay", "--json"]).ok();
    let last = world.dsh(&["replay", "--json", "--last", "3"]).ok();
    assert!(last.lines().count() == 3 && all.ends_with(&last), "{last}");
    assert_eq!(world.dsh(&["replay", "--json", "--last", "9999"]).ok(), all);
}
