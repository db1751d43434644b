//! Journals of earlier builds open, and those of later formats are refused untouched.

use dsh_events::{ROOT, Record, Seq};

use super::*;

/// Whether `now` says all that `then` did. A later build may add fields.
fn covers(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            then.iter().all(|(key, then)| now.get(key).is_some_and(|now| covers(now, then)))
        }
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| covers(now, then))
        }
        _ => now == then,
    }
}

#[test]
fn golden_journals_replay_as_they_did_rebuild_their_requests_and_go_on() {
    let sets = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/storage/golden");
    let mut sessions = 0;
    for set in dsh_store::paths_in(&sets).into_iter().filter(|set| set.is_dir()) {
        let world = World::new();
        for (path, content) in files(&set) {
            world.write(world.home.join(path.strip_prefix(&set).unwrap()), content);
        }
        for (path, expected) in files(&set.join("events")) {
            let id = path.file_stem().unwrap().to_str().unwrap();
            let expected = String::from_utf8(expected).unwrap();
            let events = world.events_of(id);
            assert_eq!(events.len(), expected.lines().count());
            for (now, then) in events.iter().zip(expected.lines()) {
                assert!(covers(now, &then.parse().unwrap()), "{id}: {now} was {then}");
            }
            world.dsh(&["replay", id, "--verify"]).ok();
            // A subagent goes on only through its root.
            if id.contains('.') {
                continue;
            }
            let go_on = ["resume", id, "Go on", "--cwd", ".", "--model", "deepseek/deepseek-flash"];
            assert_eq!(world.run(&Model::playing([]), &go_on).ok(), "done\n");
            sessions += 1;
        }
    }
    assert!(sessions >= 3);
}

#[track_caller]
fn assert_refused_untouched(world: &World, id: &str, name: &str) {
    let before = files(&folder(world, id));
    assert!(listed(world, id)["error"].as_str().unwrap().contains(name));
    for command in [&["resume", id, "Go on"][..], &["replay", id], &["gc"]] {
        world.dsh(command).fails(1, &[id, name, "upgrade dsh"]);
    }
    assert!(world.dsh(&["doctor"]).stdout.contains(name));
    assert!(files(&folder(world, id)) == before);
}

#[test]
fn a_tree_of_a_newer_format_is_refused_by_name_and_untouched() {
    let world = World::new();
    let id = say_hello(&world, "one");
    assert_eq!(world.read(folder(&world, &id).join("format")), "1\n");
    world.write(folder(&world, &id).join("format"), "2\n");
    assert_refused_untouched(&world, &id, "format 2");
    world.dsh(&["rm", &id]).fails(1, &["format 2"]);
    world.dsh(&["fork", &id, "--at", "0"]).fails(1, &["format 2"]);
}

#[test]
fn a_newer_record_or_event_is_refused_by_name_and_untouched() {
    type Change = fn(&mut Vec<u8>);
    let changes: [(Change, _); 2] = [
        (|record| record[0] = 7, "record format 7"),
        (
            |record| {
                let renamed = Record { kind: "time/travel", ..Record::decode(record).unwrap() };
                *record = renamed.encode().unwrap();
            },
            "time/travel",
        ),
    ];
    for (change, name) in changes {
        let world = World::new();
        let mut records = records(&world, &say_hello(&world, "one"), ROOT);
        change(&mut records[4].record);
        store(&world, "newer", records);
        assert_refused_untouched(&world, "newer", name);
    }
}

#[test]
fn the_event_of_a_plugin_that_is_gone_is_kept_through_resume_fork_and_replay() {
    let world = World::new();
    let mut records = records(&world, &say_hello(&world, "one"), ROOT);
    let seq = Seq::at(records.len());
    let note = Record { seq, time: 1, kind: "demo/note", ignorable: true, payload: r#"{"a":1}"# };
    records.push(Append { member: ROOT, seq, record: note.encode().unwrap(), link: None });
    store(&world, "noted", records);
    world.run(&Model::playing([]), &["resume", "noted", "Go on"]).ok();
    let fork = world.dsh(&["fork", "noted", "--at", "turn:2"]).ok();
    assert_eq!(of_type(&world.events_of(fork.trim()), "demo/note")[0]["data"], json!({"a": 1}));
}
