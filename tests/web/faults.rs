//! Dropped connections, slow tabs, kills, and other processes.

use rustix::process::Signal;

use super::*;

/// Reads a file this many times, with a few words before each.
fn reader(world: &World, steps: usize, padding: usize) -> Model {
    world.write("file", "text\n");
    Model::start(move |request| match request.results().len() {
        step if step < steps => {
            read("file").with_text(format!("step {step} {}", "x".repeat(padding)))
        }
        _ => Reply::say("done"),
    })
}

/// A turn's figures are missing where a page begins in the middle of it.
fn without_figures(mut items: Vec<Value>) -> Vec<Value> {
    items.retain(|item| item["body"]["type"] != "turn-end");
    items
}

#[test]
fn a_tab_that_keeps_losing_its_connection_ends_up_with_the_stored_chat() {
    let world = World::new();
    let model = reader(&world, 80, 0);
    let server = Server::start(&world, &model);
    server.say("a", "/help");
    let mut tab = Tab::open(&server, "a");
    server.say("a", "Go");
    let (mut random, is_over) =
        (fastrand::Rng::with_seed(9), |tab: &Tab| !bodies(&tab.items, "turn-end").is_empty());
    while !is_over(&tab) {
        let goal = tab.cursor["next"].as_u64().unwrap() + random.u64(1..40);
        tab.until(|tab| is_over(tab) || tab.cursor["next"].as_u64() >= Some(goal));
        tab.reconnect(&server);
    }
    let latest = server.call("session/chat", json!({"session": "a"}));
    assert!(latest["older"].as_u64() > Some(400), "opening read more than the tail");
    assert_eq!(bodies(&tab.items, "tool").len(), 80);
    assert_eq!(without_figures(tab.items), without_figures(server.chat("a")));
}

#[test]
fn a_tab_that_reads_nothing_holds_no_agent_up_and_misses_nothing() {
    let world = World::new();
    // Far more than the socket's buffers and the server's queues hold.
    let model = Model::start(|request| match request.user_said("last") {
        true => Reply::say("done"),
        false => {
            Reply::calls((0..300).map(|n| ("read", json!({"file_path": "file", "offset": n + 1}))))
        }
    });
    world.write("file", format!("{}\n", "x".repeat(99)).repeat(700));
    world.patch("- {id: compaction-basic, disabled: true}");
    let server = Server::with(&world, &model, &["--max-steps", "1"]);
    server.say("a", "/help");
    let mut tab = Tab::open(&server, "a");
    server.say("a", "Go");
    wait_until("the turn ends", || world.sessions()[0]["status"] == "interrupted");
    tab.until_turns(1);
    let outputs =
        bodies(&tab.items, "tool").iter().map(|card| text(&card["output"]).len()).sum::<usize>();
    assert!(outputs > 10 << 20, "{outputs}");
    assert_eq!(tab.items, server.chat("a"));
}

#[test]
fn a_killed_server_loses_nothing_and_a_message_sent_again_counts_once() {
    let world = World::new();
    let model = Model::playing([bash("echo ran >> log"), asking("echo asked >> log")]);
    let server = Server::start(&world, &model);
    server.say("a", "Go");
    let mut tab = Tab::open(&server, "a");
    let stale = tab.ask();
    server.process.kill();

    let server = Server::start(&world, &model);
    tab.reconnect(&server);
    tab.until(|tab| tab.view["status"] == "interrupted");
    server.say("a", "Go");
    server.call("session/rename", json!({"session": "a", "title": "Renamed"}));
    tab.until(|tab| tab.view["chat"]["title"] == "Renamed" && tab.view["holder"] == "nobody");
    assert_eq!((&tab.view["status"], model.requests().len()), (&json!("interrupted"), 2));

    server.call("session/resume", json!({"session": "a"}));
    let ask = tab.ask();
    server.refuses("ask/approve", json!({"ask": stale["id"], "verdict": "once"}), &["no longer"]);
    server.call("ask/approve", json!({"ask": ask["id"], "verdict": "once"}));
    tab.until_turns(1);
    assert_eq!(world.read("log"), "ran\nasked\n");
    assert_eq!(bodies(&tab.items, "user").len(), 1);
    assert_eq!(tab.items, server.chat("a"));
}

#[test]
fn an_open_approval_outlasts_a_restart_of_the_row_and_a_shutdown() {
    let world = World::new();
    let fault = json!({"at": "agent/pre-step", "passes": [2], "action": {"restart": "web"}});
    world.patch(
        &json!([{"id": "fault-injection", "disabled": false, "config": {"faults": [fault]}}])
            .to_string(),
    );
    let model = Model::playing([asking("touch ran")]);
    let server = Server::start(&world, &model);
    server.say("a", "Go");
    let first = Tab::open(&server, "a").ask();
    // The restart may cut this call off.
    server.request(
        "POST /api/session/send",
        br#"{"session": "b", "id": "m", "text": "Go", "create": {}}"#,
    );
    model.wait_for_requests(2);
    let mut tab = Tab::open(&server, "a");
    assert_ne!(tab.ask()["id"], first["id"]);
    server.process.signal(Signal::TERM);
    assert_eq!(server.process.wait().stdout.lines().count(), 1);
    assert!(of_type(&world.events_of("a"), "tool/result").is_empty());

    world.patch("[]");
    let server = Server::start(&world, &model);
    tab.reconnect(&server);
    server.call("session/resume", json!({"session": "a"}));
    server.call("ask/approve", json!({"ask": tab.ask()["id"], "verdict": "once"}));
    world.wait_for_file("ran");
}

#[test]
fn a_call_that_a_restart_cuts_off_is_not_told_that_it_was_refused() {
    let (world, model) = (World::new(), Model::playing([]));
    let server = Server::start(&world, &model);
    let response = server.request("POST /api/plugin/restart", br#"{"row": "journal"}"#);
    assert_eq!(response.status, 503, "{}", response.text());
}

#[test]
fn a_cursor_after_events_that_the_journal_lacks_is_told_to_start_again() {
    let (world, model) = (World::new(), Model::playing([]));
    world.play(&[], []);
    let server = Server::start(&world, &model);
    for field in ["next", "time"] {
        let mut tab = Tab::open(&server, &world.session());
        tab.cursor[field] = (tab.cursor[field].as_u64().unwrap() + 1).into();
        tab.reconnect(&server);
        tab.until(|tab| tab.latest["type"] == "reset");
    }
}

#[test]
fn only_a_durable_run_is_picked_up_at_the_start() {
    let world = World::new();
    let hanging = Model::start(|_| Reply::say("…").then_hang());
    let server = Server::start(&world, &hanging);
    server.say("plain", "Plain");
    let durable =
        json!({"session": "durable", "id": "m", "text": "Durable", "create": {"durable": true}});
    server.call("session/send", durable);
    hanging.wait_for_requests(2);
    server.process.signal(Signal::TERM);
    assert_eq!(server.process.wait().code, 143);

    let model = Model::playing([]);
    let server = Server::start(&world, &model);
    Tab::open(&server, "durable").until_turns(1);
    assert_eq!(of_type(&world.events_of("durable"), "session/pick-up").len(), 1);
    assert_has(&server.process.stderr(), &["picked up session durable"]);
    Tab::open(&server, "plain").until(|tab| tab.view["status"] == "interrupted");
    assert_eq!(model.requests().len(), 1);
}

#[test]
fn an_idle_session_goes_to_the_command_line_is_followed_there_and_comes_back() {
    let world = World::new();
    world.patch("- {id: web, config: {releaseAfterMs: 0}}");
    let waits = bash("until [ -e go ]; do sleep 0.02; done");
    let model = Model::playing([Reply::say("one"), waits, Reply::say("two")]);
    let server = Server::start(&world, &model);
    server.say("a", "From the browser");
    let mut tab = Tab::open(&server, "a");
    tab.until(|tab| tab.view["holder"] == "nobody");

    let terminal = world.start(&model, &["resume", "a", "From the terminal"]);
    tab.until(|tab| tab.view["holder"] == "here" && !bodies(&tab.items, "tool").is_empty());
    let holder = format!("process {}", terminal.pid());
    server.call("session/send", json!({"session": "a", "id": "m", "text": "Now", "steer": true}));
    server.refuses("session/delete", json!({"session": "a"}), &[&holder]);
    world.write("go", "");
    assert_eq!(terminal.wait().ok(), "two\n");
    assert!(model.requests()[2].user_said("Now"));
    tab.until(|tab| tab.view["holder"] == "nobody");

    server.say("a", "Back again");
    tab.until_turns(3);
    assert_eq!(tab.items, server.chat("a"));
}

#[test]
fn a_session_is_kept_while_a_job_runs() {
    let world = World::new();
    world.patch("- {id: web, config: {releaseAfterMs: 0}}");
    let job = json!({
        "command": "until [ -e go ]; do sleep 0.02; done; echo finished",
        "description": "Wait", "run_in_background": true,
    });
    let model = Model::playing([Reply::call("bash", job)]);
    let server = Server::start(&world, &model);
    server.say("a", "Go");
    Tab::open(&server, "a").until_turns(1);
    // By the time that this one has come and gone, the first would have gone too.
    server.say("b", "Other");
    Tab::open(&server, "b").until(|tab| tab.view["holder"] == "nobody");
    world.write("go", "");
    Tab::open(&server, "a").until(|tab| tab.view["holder"] == "nobody");
    assert_eq!(of_type(&world.events_of("a"), "job/settled")[0]["data"]["exitCode"], 0);
}

#[test]
fn a_turn_goes_on_when_the_loop_restarts_under_it() {
    let (world, model) = (World::new(), Model::playing([Reply::say("…").then_hang()]));
    let server = Server::start(&world, &model);
    server.say("a", "Go");
    let mut tab = Tab::open(&server, "a");
    model.wait_for_requests(1);
    server.call("plugin/restart", json!({"row": "agent-loop"}));
    tab.until_turns(1);
    assert_eq!(bodies(&tab.items, "text").last().unwrap()["text"], "done");
}
