//! A conversation through the API.

use std::sync::{Mutex, mpsc};

use super::*;
use crate::support::model::Kind;

#[test]
fn a_turn_streams_to_a_tab_with_its_cards_and_figures() {
    let world = World::new();
    let waits = bash("echo begun; until [ -e go ]; do sleep 0.02; done");
    let model = Model::playing([
        waits.with_reasoning("Hm"),
        Reply::say("It is done").with_usage(1000, 800, 5),
    ]);
    let server = Server::with(&world, &model, &["--max-steps", "9"]);
    server.say("a", "Go");
    let mut tab = Tab::open(&server, "a");
    tab.until(|tab| tab.latest["type"] == "output");
    assert_has(text(&tab.latest["text"]), &["begun"]);
    assert_eq!((&tab.view["status"], &tab.view["holder"]), (&json!("running"), &json!("here")));
    world.write("go", "");
    tab.until_turns(1);

    assert_eq!(bodies(&tab.items, "tool")[0]["status"], "completed");
    assert_eq!(bodies(&tab.items, "text")[0]["text"], "It is done");
    assert!(bodies(&tab.items, "turn-end")[0]["durationMs"].is_number());
    assert_eq!(tab.items, server.chat("a"));
    assert_eq!(tab.view["chat"]["spend"]["usage"]["cacheReadTokens"], 800);
    assert_eq!(tab.view["chat"]["limits"]["maxSteps"], 9);
    tab.until(|tab| tab.sessions[0]["status"] == "idle" && tab.sessions[0]["title"] == "Go");
}

#[test]
fn an_approval_waits_for_a_tab_and_is_answered_once() {
    let world = World::new();
    let model =
        Model::playing([asking("echo once >> ~/outside"), asking("echo twice >> ~/outside")]);
    let server = Server::start(&world, &model);
    server.say("a", "Go");
    wait_until("it waits", || world.sessions()[0]["status"] == "waiting");
    let mut tab = Tab::open(&server, "a");
    let ask = tab.ask();
    assert_eq!(ask["body"]["asked"]["subject"]["command"], "echo once >> ~/outside");
    server.refuses("ask/answer", json!({"ask": ask["id"], "answers": []}), &["takes a verdict"]);
    let yes = json!({"ask": ask["id"], "verdict": "once"});
    server.call("ask/approve", yes.clone());
    let second = tab.ask();
    server.refuses("ask/approve", yes, &["no longer open"]);
    server
        .call("ask/approve", json!({"ask": second["id"], "verdict": "no", "instead": "ask less"}));
    tab.until_turns(1);
    assert_eq!(world.read(world.user.join("outside")), "once\n");
    assert_has(&model.requests()[2].results()[1], &["ask less"]);
}

#[test]
fn a_question_takes_only_an_answer_that_fits_and_a_stop_takes_it_back() {
    let questions =
        json!([{"id": "q", "question": "Which?", "options": [{"label": "A"}, {"label": "B"}]}]);
    let asks = Reply::call("ask_user_question", json!({"questions": questions}));
    let (world, model) = (World::new(), Model::playing([asks.clone(), asks]));
    let server = Server::start(&world, &model);
    server.say("a", "Go");
    let mut tab = Tab::open(&server, "a");
    let ask = tab.ask();
    let answer = |selected: &[&str]| json!({"ask": ask["id"], "answers": [{"id": "q", "selected": selected}]});
    server.refuses("ask/answer", answer(&["C"]), &["no option"]);
    server.refuses("ask/answer", answer(&["A", "B"]), &["one choice"]);
    server.call("ask/answer", answer(&["B"]));
    tab.ask();
    assert_has(&model.requests()[1].results()[0], &["\"B\""]);

    server.call("session/stop", json!({"session": "a"}));
    tab.until(|tab| tab.asks == json!([]) && tab.view["status"] == "interrupted");
    server.call("session/resume", json!({"session": "a"}));
    tab.until_turns(2);
    assert_eq!(tab.view["status"], "idle");
}

#[test]
fn messages_queue_steer_and_are_taken_back_while_a_turn_runs() {
    let (go, gate) = mpsc::channel::<()>();
    let gate = Mutex::new(gate);
    let first = Reply::say("one").then_wait(move || gate.lock().unwrap().recv().unwrap());
    let (world, model) = (World::new(), Model::playing([first]));
    let server = Server::start(&world, &model);
    server.say("a", "first");
    model.wait_for_requests(1);
    server
        .call("session/send", json!({"session": "a", "id": "s", "text": "steered", "steer": true}));
    ["dropped", "promoted", "queued", "queued"].iter().for_each(|text| server.say("a", text));
    server.call("session/unqueue", json!({"session": "a", "id": "dropped"}));
    server.call("session/unqueue", json!({"session": "a", "id": "promoted", "steer": true}));
    server.refuses(
        "session/unqueue",
        json!({"session": "a", "id": "first"}),
        &["no longer queued"],
    );
    let mut tab = Tab::open(&server, "a");
    tab.until(|tab| tab.view["chat"]["queued"][2]["text"] == "queued");
    go.send(()).unwrap();
    tab.until_turns(2);

    let said: Vec<_> = bodies(&tab.items, "user").iter().map(|body| text(&body["text"])).collect();
    assert_eq!(said, ["first", "steered", "promoted", "queued"]);
    let requests = model.requests();
    assert!(
        requests.len() == 3
            && requests[1].user_said("promoted")
            && !requests[1].user_said("queued")
    );
}

#[test]
fn a_pasted_image_reaches_the_model_and_the_chat() {
    let (world, model) = (World::new(), Model::playing([]));
    let server = Server::start(&world, &model);
    let uploaded = server.request("POST /api/image", &crate::files::image::gif(4000, 1));
    let image: Value = serde_json::from_slice(&uploaded.body).unwrap();
    assert_eq!(image["width"], 2000);
    server.call(
        "session/send",
        json!({"session": "a", "id": "m", "text": "", "images": [image], "create": {}}),
    );
    let mut tab = Tab::open(&server, "a");
    tab.until_turns(1);
    assert_eq!(bodies(&tab.items, "user")[0]["images"], json!([image]));
    assert!(model.requests()[0].texts(Kind::Image)[0].starts_with("iVBORw0KGgo"));
    let shown = server.request(&format!("GET /api/image/{}", text(&image["attachmentId"])), b"");
    assert!(shown.headers["content-type"] == "image/png" && shown.body.starts_with(b"\x89PNG"));
}

#[test]
fn the_composer_completes_files_and_commands_and_the_pickers_hold() {
    let (world, model) = (World::new(), Model::playing([]));
    world.write("café/my notes.md", "");
    let server = Server::start(&world, &model);
    let files = server.call("workspace/files", json!({"path": ".", "query": "notes"}));
    assert_eq!(files, json!([{"path": "café/my notes.md", "mention": "@\"café/my notes.md\""}]));
    let commands = server.call("workspace/commands", json!({"path": "."}));
    assert!(list(&commands).iter().any(|command| command["name"] == "plan"));
    assert!(world.sessions().is_empty());

    server.say("a", "/plan");
    let options = json!({"model": "deepseek/deepseek-v4-pro", "permission": "read-only"});
    server.call("session/configure", json!({"session": "a", "options": options}));
    server.say("a", "Go");
    let mut tab = Tab::open(&server, "a");
    tab.until_turns(1);
    assert_eq!(tab.view["chat"]["planning"], true);
    assert_eq!(model.requests()[0].json["model"], "deepseek-v4-pro");
}
