//! Damage is reported, what is readable opens and forks, and nothing else is affected.

use dsh_events::{Event, Member, Notice, ROOT, Seq, SessionEvent, SessionStart};

use super::*;

/// A closed session of some steps, small enough to be in its write-ahead log still.
fn short_session(world: &World) -> String {
    world.write("notes", "text\n");
    world.play(&[], (0..6).map(|_| read("notes")));
    world.session()
}

/// Adds a turn whose answer is too large to stay in the log, and makes a checkpoint due.
fn long_turn(world: &World, args: &[&str]) {
    let text: String = (0..30_000).map(|n| format!("{n:x}.")).collect();
    world.run(&Model::playing([Reply::say(text)]), args).ok();
}

fn flip_middle(path: &Path) {
    alter(path, |content| {
        let middle = content.len() * 3 / 4;
        content[middle..middle + 16].iter_mut().for_each(|byte| *byte ^= 0x55);
    });
}

/// Checks all that is promised of a session that is damaged in the middle. Returns how many events are left.
#[track_caller]
fn assert_prefix_is_usable(world: &World, id: &str, whole: &[Value]) -> usize {
    let before = files(&folder(world, id).join("db"));
    assert_eq!(listed(world, id)["status"], "damaged");
    let replay = world.dsh(&["replay", id, "--json"]);
    let prefix: Vec<Value> = replay.stdout.lines().map(|it| it.parse().unwrap()).collect();
    assert!(
        !prefix.is_empty() && prefix.len() < whole.len() && whole.starts_with(&prefix),
        "{}: {}",
        prefix.len(),
        replay.stderr
    );
    let last = (prefix.len() - 1).to_string();
    replay.fails(1, &["is damaged", "the rest is lost", &format!("dsh fork {id} --at {last}")]);
    let doctor = world.dsh(&["doctor"]);
    assert!(doctor.code == 1 && doctor.stdout.contains(&format!("failed   {id}")), "{doctor:?}");

    let fork = world.dsh(&["fork", id, "--at", &last]).ok();
    assert_eq!(world.run(&Model::playing([]), &["resume", fork.trim(), "Go on"]).ok(), "done\n");
    assert!(world.events_of(fork.trim()).starts_with(&prefix));
    assert!(files(&folder(world, id).join("db")) == before, "the damaged files were changed");
    prefix.len()
}

#[test]
fn a_session_of_random_bytes_is_flagged_and_left_alone_and_the_others_work() {
    let world = World::new();
    let [first, bad, last] = ["one", "two", "three"].map(|task| say_hello(&world, task));
    let mut rng = fastrand::Rng::with_seed(1);
    for path in files(&folder(&world, &bad).join("db")).keys() {
        alter(path, |content| rng.fill(content));
    }
    let before = files(&folder(&world, &bad));
    let statuses = [&first, &bad, &last].map(|id| listed(&world, id)["status"].clone());
    assert_eq!(statuses, ["idle", "damaged", "idle"]);
    let model = Model::playing([]);
    world.run(&model, &["resume", &bad, "Go on"]).fails(1, &[&bad, "is damaged"]);
    world.run(&model, &["resume", &first, "Go on"]).ok();
    world.run(&model, &["headless", "four"]).ok();
    assert!(world.dsh(&["search", "three"]).stdout.contains(&last));
    assert_eq!(world.dsh(&["doctor"]).code, 1);
    assert!(files(&folder(&world, &bad)) == before);

    for path in before.keys() {
        alter(path, |content| rng.fill(content));
    }
    assert_eq!(listed(&world, &bad)["status"], "damaged");
    world.dsh(&["rm", &bad]).ok();
    assert_eq!(world.sessions().len(), 3);
}

#[test]
fn a_log_that_is_damaged_in_the_middle_keeps_its_prefix_and_is_not_resumed() {
    let world = World::new();
    let id = short_session(&world);
    let whole = world.events();
    flip_middle(&database_files(&world, &id, "log")[0]);
    let (before, model) = (files(&folder(&world, &id).join("db")), Model::playing([]));
    world.run(&model, &["resume"]).fails(1, &[&id, "is damaged", "dsh fork"]);
    assert!(model.requests().is_empty() && files(&folder(&world, &id).join("db")) == before);
    assert_prefix_is_usable(&world, &id, &whole);
}

#[test]
fn a_missing_event_ends_the_readable_prefix() {
    let world = World::new();
    let id = short_session(&world);
    let mut records = records(&world, &id, ROOT);
    records.remove(12);
    store(&world, "gap", records);
    assert_eq!(assert_prefix_is_usable(&world, "gap", &world.events_of(&id)), 12);
}

#[test]
fn a_later_table_that_is_damaged_cut_or_missing_leaves_the_earlier_readable() {
    let harms: [fn(&Path); 3] = [
        |table| alter(table, |content| content[100] ^= 1),
        |table| alter(table, |content| content.truncate(100)),
        |table| fs::remove_file(table).unwrap(),
    ];
    for harm in harms {
        let world = World::new();
        long_turn(&world, &["headless", "Write"]);
        let (id, first_turn) = (world.session(), world.events().len());
        long_turn(&world, &["resume", "Write more"]);
        let whole = world.events();
        harm(&database_files(&world, &id, "sst")[1]);
        assert_eq!(assert_prefix_is_usable(&world, &id, &whole), first_turn);
    }
}

#[test]
fn a_fork_takes_nothing_past_its_event_from_any_table() {
    let world = World::new();
    long_turn(&world, &["headless", "Write"]);
    let (id, first_table) = (world.session(), world.events().len());
    long_turn(&world, &["resume", "Write more"]);
    let (whole, tables) = (world.events(), database_files(&world, &id, "sst"));
    for kept in [first_table - 1, first_table, whole.len() - 1, whole.len()] {
        let fork = world.dsh(&["fork", &id, "--at", &(kept - 1).to_string()]).ok();
        let events = world.events_of(fork.trim());
        assert!(events[..kept] == whole[..kept] && events[kept]["type"] == "session/end-seed");
        world.run(&Model::playing([]), &["resume", fork.trim(), "Go on"]).ok();
        world.dsh(&["replay", fork.trim(), "--verify"]).ok();
    }
    // The checkpoint stands for every event, so only the copy meets the damage.
    alter(&tables[0], |content| content[100] ^= 1);
    world.dsh(&["fork", &id, "--at", "turn:2"]).fails(1, &["damaged"]);
    world.dsh(&["fork", &id, "--at", &(whole.len() - 1).to_string()]).fails(1, &["damaged"]);
}

#[test]
fn a_fork_is_whole_when_its_parent_has_merged_its_tables_since_it_was_opened() {
    let world = World::new();
    long_turn(&world, &["headless", "Write"]);
    long_turn(&world, &["resume", "Write more"]);
    let (id, whole, store) = (world.session(), world.events(), dsh_store::on_disk(&world.home));
    let reader = store.tree(&id.as_str().into()).unwrap().read().unwrap();
    // The parent's checkpoint moves past the reader's end, and a table goes as in a compaction.
    let tables = database_files(&world, &id, "sst");
    long_turn(&world, &["resume", "Write again"]);
    fs::remove_file(&tables[1]).unwrap();
    let last = Seq::at(whole.len()) - 1;
    let fork =
        dsh_journal::fork(&store, &reader, last, None, |_| Ok(Vec::new())).unwrap().to_string();
    let events = world.events_of(&fork);
    assert!(events.starts_with(&whole) && events.len() == whole.len() + 1);
    world.run(&Model::playing([]), &["resume", &fork, "Go on"]).ok();
    world.dsh(&["replay", &fork, "--verify"]).ok();
}

#[test]
fn every_event_can_be_forked_when_only_the_manifest_is_lost() {
    let world = World::new();
    let id = short_session(&world);
    let whole = world.events();
    fs::remove_file(folder(&world, &id).join("db/CURRENT")).unwrap();
    let last = (whole.len() - 1).to_string();
    world.dsh(&["replay", &id]).fails(1, &[&format!("--at {last}")]);
    let fork = world.dsh(&["fork", &id, "--at", &last]).ok();
    assert!(world.events_of(fork.trim()).starts_with(&whole));
}

#[test]
fn damage_behind_a_checkpoint_is_reported_though_the_run_can_go_on() {
    let world = World::new();
    long_turn(&world, &["headless", "Write"]);
    let id = world.session();
    assert!(folder(&world, &id).join("checkpoint").exists());
    // Bits rot without a change of the file's time.
    let table = &database_files(&world, &id, "sst")[0];
    let time = table.metadata().unwrap().modified().unwrap();
    alter(table, |content| content[100] ^= 1);
    fs::File::open(table).unwrap().set_modified(time).unwrap();
    assert_eq!(listed(&world, &id)["status"], "idle");
    assert_eq!(world.dsh(&["doctor"]).code, 1);
    assert_eq!(listed(&world, &id)["status"], "damaged");

    let resumed = world.run(&Model::playing([]), &["resume", "Go on"]);
    resumed.fails(0, &["is damaged", "goes on from a checkpoint"]);
    assert_eq!(listed(&world, &id)["status"], "damaged");
}

#[test]
fn a_torn_tail_is_dropped_and_the_next_events_follow_the_last_whole_one() {
    let half_a_record = b"\x12\x34\x56\x78\x00\x10\x01only the start".to_vec();
    let bad_checksum = b"\x12\x34\x56\x78\x04\x00\x01junk".to_vec();
    for tail in [half_a_record, bad_checksum, vec![0; 5000]] {
        let world = World::new();
        let id = say_hello(&world, "one");
        let whole = world.events();
        alter(&database_files(&world, &id, "log")[0], |log| log.extend(tail));
        assert_eq!(listed(&world, &id)["status"], "idle");
        for _ in 0..2 {
            world.run(&Model::playing([]), &["resume", "Go on"]).ok();
        }
        let events = world.events();
        assert!(events.starts_with(&whole) && of_type(&events, "turn/end").len() == 3);
        assert_eq!(listed(&world, &id)["error"], Value::Null);
    }
}

#[test]
fn the_loss_of_synced_events_is_reported_and_no_call_is_run_twice_for_it() {
    let world = World::new();
    let model = Model::playing([bash("echo 1 >> count; touch started; sleep 600")]);
    let run = world.start(&model, &["headless", "Count", "--durable"]);
    world.wait_for_file("started");
    run.kill();
    let id = world.session();
    // The answer and the start of its call may be one write, so they are stored apart.
    let started = of_type(&world.events(), "tool/call")[0]["seq"].as_u64().unwrap() as usize;
    let mut records = records(&world, &id, ROOT);
    records.truncate(started + 1);
    world.dsh(&["rm", &id]).ok();
    store(&world, "cut", records);
    let log = &database_files(&world, "cut", "log")[0];
    alter(log, |log| log.truncate(log.len() - 9));
    let damaged = fs::read(log).unwrap();

    let lost = format!("recorded up to event {started}");
    assert!(listed(&world, "cut")["error"].as_str().unwrap().contains(&lost));
    world.dsh(&["replay"]).fails(0, &[&lost]);
    world.run(&model, &["resume", "--all"]).fails(1, &["not picked up", &lost]);
    world.run(&model, &["resume"]).fails(0, &[&lost, "kept in"]);
    assert_eq!(world.read("count"), "1\n");
    let request = model.requests().pop().unwrap();
    assert!(request.results()[0].contains("unknown") && request.user_said("may have done more"));
    assert!(files(&folder(&world, "cut")).values().any(|content| *content == damaged));
    assert_eq!(world.dsh(&["replay", "--verify"]).stderr, "");
}

#[test]
fn a_journal_that_is_cut_at_any_byte_opens_as_far_as_it_goes_and_says_what_is_lost() {
    let world = World::under(Path::new("/dev/shm"));
    let record = |seq| {
        let event = match seq {
            Seq::FIRST => Event::SessionStart(SessionStart { cwd: "/".into() }),
            _ => Event::Notice(Notice { text: "n".into() }),
        };
        let record = SessionEvent { seq, time: 1, event }.seal(|json| json).unwrap().0;
        Append { member: ROOT, seq, record, link: None }
    };
    store(&world, "cut", Seq::each(Seq::FIRST..Seq::new(20)).map(record).collect());
    let (store, log) = (dsh_store::on_disk(&world.home), &database_files(&world, "cut", "log")[0]);
    let (tree, whole, mut events) =
        (store.tree(&"cut".into()).unwrap(), fs::read(log).unwrap(), Seq::FIRST);
    for length in 0..whole.len() {
        fs::write(log, &whole[..length]).unwrap();
        let reader = tree.read().unwrap();
        assert_eq!(reader.loss(), Some(&dsh_store::Loss::Cut("cut".into(), Seq::new(19))));
        let end = reader.end().unwrap();
        if end != events {
            assert_eq!(end, events + 1);
            let fork =
                dsh_journal::fork(&store, &reader, events, None, |_| Ok(Vec::new())).unwrap();
            assert_eq!(store.tree(&fork).unwrap().read().unwrap().end().unwrap(), end + 1);
            events = end;
        }
    }
    assert_eq!(events, Seq::new(19));
}

#[test]
fn a_damaged_subagent_is_named_and_stops_neither_its_parent_nor_a_fork() {
    let world = World::new();
    let id = say_hello(&world, "one");
    let (mut root, mut child) = (records(&world, &id, ROOT), records(&world, &id, Member::new(1)));
    child[5].record.truncate(9);
    let last = (root.len() - 1).to_string();
    root.splice(3..3, child);
    store(&world, "family", root);

    let doctor = world.dsh(&["doctor"]);
    assert!(
        doctor.code == 1 && doctor.stdout.contains("family.1 is damaged: event 5"),
        "{doctor:?}"
    );
    world.dsh(&["replay", "family.1"]).fails(1, &["dsh fork family.1 --at 4"]);
    assert_eq!(world.run(&Model::playing([]), &["resume", "family", "Go on"]).ok(), "done\n");
    let fork = world.dsh(&["fork", "family", "--at", &last]).ok();
    assert_eq!(world.events_of(&format!("{}.1", fork.trim())).len(), 5);
    assert!(world.dsh(&["replay", fork.trim()]).ok().contains("subagent 1 is damaged"));
}
