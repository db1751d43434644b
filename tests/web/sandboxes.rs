//! A process that serves many sessions keeps a sandbox only for those that are open.

use super::*;

fn wardens_of(pid: u32) -> usize {
    let processes = std::fs::read_dir("/proc").unwrap().flatten();
    let facts = processes.filter_map(|it| std::fs::read_to_string(it.path().join("stat")).ok());
    facts
        .filter(|it| it.contains("(dsh-sandbox)") && it.split(' ').nth(3) == Some(&pid.to_string()))
        .count()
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
    assert_eq!(wardens_of(server.process.pid()), 1);
    server.call("session/delete", json!({"session": "b"}));
    wait_until("the sandbox has ended", || wardens_of(server.process.pid()) == 0);
}
