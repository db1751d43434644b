//! The first run, the demo, and the plugins' page.

use super::*;
use crate::support::model::Dialect;

fn without_a_key(world: &World, model: &Model) -> Server {
    let mut command = Server::command(world);
    command.env_remove("DEEPSEEK_API_KEY").env("TMPDIR", world.root.path());
    Server::from(command.env("DEEPSEEK_BASE_URL", model.url()))
}

#[test]
fn a_key_is_added_and_tested_and_never_comes_back() {
    let (world, model) = (World::new(), Model::playing([]));
    let server = without_a_key(&world, &model);
    let test = json!({"model": "deepseek/deepseek-flash"});
    assert_eq!(server.call("home/get", json!({}))["ready"], false);
    server.refuses("model/test", test.clone(), &["DEEPSEEK_API_KEY"]);
    server.call("model/connect", json!({"provider": "deepseek", "key": format!(" {API_KEY}\n")}));
    server.call("model/test", test);
    assert!(model.requests()[0].headers.values().any(|value| value == API_KEY));
    assert_eq!(server.call("home/get", json!({}))["ready"], true);
    for name in ["home/get", "model/providers", "plugin/list"] {
        assert!(!server.call(name, json!({})).to_string().contains(API_KEY), "{name}");
    }
    server.call("model/connect", json!({"provider": "deepseek", "key": ""}));
    assert_eq!(server.call("home/get", json!({}))["ready"], false);
}

#[test]
fn a_local_endpoint_is_added_and_its_model_becomes_the_default() {
    let (world, unused) = (World::new(), Model::playing([]));
    let local = Model::playing([]).speaking(Dialect::Vllm);
    let server = without_a_key(&world, &unused);
    server.refuses(
        "model/connect",
        json!({"provider": "mine", "baseUrl": "mine:80"}),
        &["http://"],
    );
    let adding = |name: &str| json!({"provider": name, "baseUrl": local.url(), "isNew": true});
    server.refuses("model/connect", adding("deepseek"), &["deepseek is taken"]);
    server.call("model/connect", adding("mine"));
    assert_eq!(server.call("model/discover", json!({"provider": "mine"}))[0]["id"], "scripted");
    server.call("settings/set", json!({"model": {"model": "mine/scripted"}}));
    assert_eq!(server.call("home/get", json!({}))["ready"], true);
    server.say("a", "Go");
    Tab::open(&server, "a").until_turns(1);
    assert_eq!((local.requests().len(), unused.requests().len()), (1, 0));
}

#[test]
fn a_setting_that_a_flag_overrides_says_so() {
    let (world, model) = (World::new(), Model::playing([]));
    let server = Server::with(&world, &model, &["--permission", "read-only"]);
    let mut tab = Tab::blank(&server);
    tab.until(|tab| !tab.sessions.is_null());
    server.call("settings/set", json!({"permission": "workspace-write"}));
    tab.until(|tab| tab.latest["type"] == "warning");
    assert_has(text(&tab.latest["text"]), &["--permission wins"]);
    assert_eq!(server.call("home/get", json!({}))["defaults"]["permission"], "read-only");
}

#[test]
fn the_demo_fixes_a_real_test_without_a_key() {
    let (world, model) = (World::new(), Model::playing([]));
    let server = without_a_key(&world, &model);
    let demo = server.call("demo/start", json!({}));
    let mut tab = Tab::open(&server, text(&demo["session"]));
    tab.until_turns(1);
    let cards = bodies(&tab.items, "tool");
    let runs = cards.iter().filter(|card| card["name"] == "bash").map(|card| &card["exitCode"]);
    assert_eq!(runs.collect::<Vec<_>>(), [1, 0]);
    assert!(cards.iter().all(|card| card["name"] == "bash" || card["status"] == "completed"));
    server.say(text(&demo["session"]), "More");
    tab.until_turns(2);
    assert_has(text(&bodies(&tab.items, "text").last().unwrap()["text"]), &["Connect a model"]);
    assert!(model.requests().is_empty() && !world.exists("invoice.sh"));
}

#[test]
fn a_plugin_is_turned_off_and_on_and_configured_without_a_restart() {
    let (world, model) = (World::new(), Model::playing([]));
    let server = Server::start(&world, &model);
    server.say("a", "First");
    let mut tab = Tab::open(&server, "a");
    tab.until_turns(1);
    let row = |id: &str| {
        let rows = server.call("plugin/list", json!({}));
        list(&rows["rows"]).iter().find(|row| row["id"] == id).unwrap().clone()
    };
    for (turn, enabled, state) in [(2, false, "unloaded"), (3, true, "running")] {
        server.call("plugin/enable", json!({"row": "tool-fs-search", "enabled": enabled}));
        tab.until(|tab| tab.latest["type"] == "configuration");
        assert_eq!(row("tool-fs-search")["state"], state);
        server.say("a", state);
        tab.until_turns(turn);
        assert_eq!(model.requests().pop().unwrap().tools().contains(&"grep".into()), enabled);
    }
    let change = |value| json!({"row": "agent-loop", "change": {"maxParallelToolCalls": value}});
    server.refuses("plugin/configure", change(0), &["maxParallelToolCalls"]);
    server.call("plugin/configure", change(3));
    assert_eq!(row("agent-loop")["config"]["maxParallelToolCalls"], 3);
    server.refuses("plugin/enable", json!({"row": "web", "enabled": false}), &["web"]);
    server.say("a", "Last");
    tab.until_turns(4);
}

#[test]
fn a_plugins_panel_is_a_document_with_no_powers_and_showing_it_holds_no_session() {
    let (world, model) = (World::new(), Model::playing([]));
    let source = "export default { name: 'demo', setup(dsh) {
        dsh.panel({ title: 'Notes', render: () => ({ text: 'plain', html: '<b>rich</b>' }) });
    } };";
    let row = json!({"id": "notes", "name": world.write("plugin.js", source)});
    world.patch(&json!([{"insert": [row]}]).to_string());
    let elsewhere = Model::playing([Reply::say("…").then_hang()]);
    let _terminal = world.start(&elsewhere, &["headless", "Go"]);
    elsewhere.wait_for_requests(1);
    let (id, server) = (world.session(), Server::start(&world, &model));
    let panels = server.call("session/panels", json!({"session": id}));
    assert_eq!(panels[0]["title"], "Notes");
    let target = format!("GET /api/panel?session={id}&id={}", text(&panels[0]["id"]));
    let document = server.request(&target, b"");
    assert_eq!(document.text().split("<style>").next(), Some("<b>rich</b>"));
    assert_has(&document.headers["content-security-policy"], &["sandbox;", "default-src 'none'"]);
}

#[test]
fn the_panel_of_an_unsaved_plugin_outlasts_the_hold_on_its_session_until_it_is_unloaded() {
    let world = World::new();
    world.patch("- {id: web, config: {releaseAfterMs: 0}}");
    let source = "export default { name: 'tally', setup(dsh) {
        dsh.panel({ title: 'Tally', render: () => 'three' });
    } };";
    let model = Model::playing([
        Reply::call("plugin_load", json!({"source": source})),
        Reply::say("Loaded."),
        Reply::call("plugin_unload", json!({"name": "tally"})),
        Reply::say("Unloaded."),
    ]);
    let server = Server::with(&world, &model, &["--preset", "creator"]);
    server.say("a", "Load it");
    let mut tab = Tab::open(&server, "a");
    let answers = json!([{"id": "plugin", "selected": ["Allow"]}]);
    server.call("ask/answer", json!({"ask": tab.ask()["id"], "answers": answers}));
    let mut panels_after = |turns| {
        tab.until_turns(turns);
        tab.until(|tab| tab.view["holder"] == "nobody");
        server.call("session/panels", json!({"session": "a"}))
    };
    assert_eq!(panels_after(1)[0]["text"], "three");
    server.say("a", "Unload it");
    assert_eq!(panels_after(2), json!([]));
}
