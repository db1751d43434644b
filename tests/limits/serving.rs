//! The limits that show only in a front end that stays open, which here is the web server.

use super::{cuts::LETTER, *};
use crate::{
    userland::{module, running},
    web::server::Server,
};

/// The start of the notice that the second job has ended.
const SECOND: &str = "Job bash-2 (";

/// A server whose session `s` has finished its first turn.
fn serving(world: &World, model: &Model) -> Server {
    let server = Server::start(world, model);
    server.say("s", "Go");
    wait_for(world, 1, "turn/end");
    server
}

fn wait_for(world: &World, count: usize, kind: &str) {
    wait_until(kind, || of_type(&world.events_of("s"), kind).len() >= count);
}

#[test]
fn a_long_title_is_cut() {
    let (world, model, most) = (World::new(), Model::playing([]), limit("A session's title"));
    let title = LETTER.repeat(most + 1);
    let server = serving(&world, &model);
    server.call("session/rename", json!({"session": "s", "title": title}));
    let cut = LETTER.repeat(most) + "…";
    wait_until("the title is listed", || world.sessions()[0]["title"] == cut);
}

#[test]
fn a_plugin_offers_only_so_many_completions() {
    let (model, most) = (Model::playing([]), limit("A plugin's completions"));
    let words = Value::from_iter((0..=most).map(|n| format!("w{n}")));
    let world = running(&module("interface: true", &format!("dsh.complete('$', () => {words})")));
    let gesture = json!({"session": "s", "gesture": {"type": "complete", "word": "$"}});
    let reactions = serving(&world, &model).call("session/gesture", gesture);
    assert_eq!(reactions[0]["proposals"].as_array().unwrap().len(), most);
}

#[test]
fn past_the_limit_the_end_of_a_job_waits_for_the_users_next_message() {
    let world = World::new();
    world.patch("- {id: jobs, config: {maxWakeUps: 1}}");
    let job = |file: &str| {
        let command = format!("until [ -e {file} ]; do sleep 0.02; done");
        Reply::call("bash", json!({"command": command, "run_in_background": true}))
    };
    let model = Model::playing([job("a"), Reply::say("One."), job("b"), Reply::say("Two.")]);
    let server = serving(&world, &model);
    world.write("a", "");
    wait_for(&world, 2, "turn/end");
    world.write("b", "");
    wait_until("its end is queued", || json!(world.events_of("s")).to_string().contains(SECOND));
    server.say("s", "Again");
    model.wait_for_requests(5);
    assert_has(&model.requests()[4].user_text(), &[SECOND, "Again"]);
}
