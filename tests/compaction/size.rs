//! How journals and memory grow.

use super::*;

#[test]
fn twice_the_steps_make_twice_the_journal() {
    let [short, long] = [100, 200].map(|steps| {
        let world = world_with_window(30_000);
        let model = reader(steps, summarises).with_window(30_000);
        world.run(&model, &["headless", "Read"]).ok();
        assert!(split(&model).0.len() > 3);
        world.dsh(&["replay", "--json"]).ok().len() as f64
    });
    assert!((1.8..2.2).contains(&(long / short)), "{short} bytes, then {long}");
}

#[test]
fn a_session_of_200_000_deltas_reopens_whole_in_little_memory() {
    let world = World::new();
    let answer = "w ".repeat(200_000) + "end";
    world.run(&Model::playing([Reply::say(&answer)]), &["headless", "Write"]).ok();
    let events = world.events();
    assert!(events.len() < 1000, "{} events", events.len());
    let end = world.dsh(&["replay", "--json", "--from", &(events.len() - 3).to_string()]).ok();
    assert!(end.lines().count() == 3 && end.contains(&answer));

    // Without its checkpoint, every chunk is read again.
    std::fs::remove_file(world.home.join("journals").join(world.session()).join("checkpoint"))
        .unwrap();
    let (reopened, request) = peak_kib(&world, &["resume", "Go on"]);
    assert!(request.texts(model::Kind::Assistant) == [answer]);
    let (fresh, _) = peak_kib(&world, &["headless", "Hello"]);
    assert!(reopened < fresh + (20 << 10), "{reopened} KiB, and {fresh} for a new session");
}

/// The most memory that a run has held by its first request, and that request.
fn peak_kib(world: &World, args: &[&str]) -> (usize, Request) {
    let model = Model::playing([Reply::say("ok").then_hang()]);
    let running = world.start(&model, args);
    model.wait_for_requests(1);
    let status = std::fs::read_to_string(format!("/proc/{}/status", running.pid())).unwrap();
    running.kill();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    (peak.trim_end_matches("kB").trim().parse().unwrap(), last(&model))
}

#[test]
fn a_summary_forgets_all_but_the_latest_files_that_were_read() {
    let world = world_with_window(1_000_000);
    let files = (0..520).map(|n| json!({"file_path": world.write(format!("small{n}"), "old")}));
    let edit = |file| {
        Reply::call("edit", json!({"file_path": file, "old_string": "old", "new_string": "new"}))
    };
    let reads = Reply::calls(files.map(|file| ("read", file)));
    let steps = [reads, Reply::call("compact", json!({})), edit("small19"), edit("small20")];
    world.run(&scripted(steps, summarises), &["headless", "Work"]).ok();
    assert_eq!([world.read("small19"), world.read("small20")], ["old", "new"]);
}
