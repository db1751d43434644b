//! A process that serves many sessions keeps a sandbox only for those that are open.

use super::*;

fn helpers_of(pid: u32) -> Vec<u32> {
    let processes = std::fs::read_dir("/proc").unwrap().flatten();
    let facts = processes.filter_map(|it| std::fs::read_to_string(it.path().join("stat")).ok());
    facts
        .filter(|it| it.contains("(dsh-sandbox)") && it.split(' ').nth(3) == Some(&pid.to_string()))
        .map(|it| it.split(' ').next().unwrap().parse().unwrap())
        .collect()
}

#[test]
fn the_sandbox_starts_while_the_model_thinks_and_ends_with_a_session_that_ran_nothing() {
    let world = World::new();
    let (answer, wanted) = std::sync::mpsc::channel::<()>();
    let wanted = std::sync::Mutex::new(wanted);
    let model = Model::start(move |_| {
        wanted.lock().unwrap().recv().ok();
        Reply::say("done")
    });
    let server = Server::start(&world, &model);
    server.say("a", "Go");
    let mut tab = Tab::open(&server, "a");
    // The spare is there from the start, but has no spawner until it is a warden.
    let is_warden = |helper: &u32| helpers_of(*helper).len() == 1;
    let has_started = || matches!(&helpers_of(server.process.pid())[..], [it] if is_warden(it));
    wait_until("the sandbox has started", has_started);
    drop(answer);
    tab.until_turns(1);
    server.call("session/delete", json!({"session": "a"}));
    wait_until("the sandbox has ended", || helpers_of(server.process.pid()).is_empty());
}

#[test]
fn a_sandbox_is_freed_when_its_last_session_ends() {
    let world = World::new();
    let model = Model::start(|request| match request.results().len() {
        0 => bash("true"),
        _ => Reply::say("done"),
    });
    let server = Server::start(&world, &model);
    let _tabs = ["a", "b"].map(|session| {
        server.say(session, "Go");
        let mut tab = Tab::open(&server, session);
        tab.until_turns(1);
        tab
    });
    server.call("session/delete", json!({"session": "a"}));
    assert_eq!(helpers_of(server.process.pid()).len(), 1);
    server.call("session/delete", json!({"session": "b"}));
    wait_until("the sandbox has ended", || helpers_of(server.process.pid()).is_empty());
}
