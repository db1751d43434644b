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
    let model = Model::playing([Reply::say("ok").then_hang()]);
    let running = world.start(&model, &["resume", "Go on"]);
    model.wait_for_requests(1);
    let status = std::fs::read_to_string(format!("/proc/{}/status", running.pid())).unwrap();
    running.kill();
    assert!(last(&model).texts(model::Kind::Assistant) == [answer.as_str()]);
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    let kib: usize = peak.trim_end_matches("kB").trim().parse().unwrap();
    assert!(kib < 64 << 10, "{kib} KiB");
}
