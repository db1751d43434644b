//! Stored sessions and workspaces.

use super::*;

fn write(content: &str) -> Reply {
    bash(&format!("echo {content} > file"))
}

#[test]
fn sessions_are_found_renamed_exported_and_deleted() {
    let (world, model) = (World::new(), Model::playing([Reply::say("…").then_hang()]));
    world.play(&[], [Reply::say("The 密码 is in the Straße")]);
    let (id, server) = (world.session(), Server::start(&world, &model));
    let found = server.call("session/search", json!({"query": "密码"}));
    assert_eq!((text(&found[0]["session"]), list(&found).len()), (&*id, 1));
    server.call("session/rename", json!({"session": id, "title": "<b>Café</b>"}));
    Tab::blank(&server).until(|tab| tab.sessions[0]["title"] == "<b>Café</b>");

    let archive = server.request(&format!("GET /api/export?session={id}&format=archive"), b"");
    assert_has(&archive.headers["content-disposition"], &["attachment", &format!("{id}.dsh")]);
    let other = World::new();
    other.write("it.dsh", archive.body);
    let imported = other.dsh(&["import", "it.dsh"]).ok();
    assert_has(&other.dsh(&["replay", imported.trim()]).ok(), &["Straße"]);

    server.say("running", "Go");
    model.wait_for_requests(1);
    let mut tab = Tab::open(&server, "running");
    server.call("session/delete", json!({"session": "running"}));
    tab.until(|tab| tab.latest["type"] == "failed");
    assert_eq!(list(&server.call("session/list", json!({}))).len(), 1);
}

#[test]
fn a_fork_goes_its_own_way_and_is_compared_and_a_rewind_restores_files() {
    let world = World::new();
    let model = Model::playing([write("one"), write("two"), Reply::say("done"), write("three")]);
    let server = Server::start(&world, &model);
    server.say("a", "Go");
    Tab::open(&server, "a").until_turns(1);
    let seq = of_type(&world.events_of("a"), "step/end")[0]["seq"].clone();

    let fork = server.call("session/fork", json!({"session": "a", "seq": seq, "into": "../retry"}));
    let fork = text(&fork["id"]);
    assert_eq!(world.read("../retry/file"), "one\n");
    server.call("session/resume", json!({"session": fork}));
    let mut tab = Tab::open(&server, fork);
    tab.until_turns(1);
    tab.until(|tab| tab.sessions[0]["forkedFrom"] == json!({"session": "a", "seq": seq}));
    let compared = server.call("session/compare", json!({"a": "a", "b": fork}));
    assert_eq!(compared["differing"], json!(["file"]));
    assert_has(text(&compared["b"]["callsSince"][0]), &["three"]);

    let mut to = json!({"session": "a", "seq": seq});
    let preview = server.call("session/preview-rewind", to.clone());
    assert_eq!(
        preview["changes"],
        json!([{"path": "file", "action": "revert", "author": "agent", "session": null, "both": false}])
    );
    to["fingerprint"] = "stale".into();
    server.refuses("session/rewind", to.clone(), &["preview it again"]);
    assert_eq!(world.read("file"), "two\n");
    to["fingerprint"] = preview["fingerprint"].clone();
    server.call("session/rewind", to);
    assert_eq!(world.read("file"), "one\n");
}

#[test]
fn a_workspace_is_picked_remembered_trusted_and_worked_in() {
    let (world, model) = (World::new(), Model::playing([write("here")]));
    let folder = world.user.join("my café");
    world.write(folder.join(".dsh/cordis.patch.yml"), "[]");
    let server = Server::start(&world, &model);
    assert_eq!(
        server.call("workspace/folders", json!({"path": "~"}))["folders"],
        json!(["my café"])
    );
    let added = server.call("workspace/add", json!({"path": "~/my café"}));
    assert_eq!(added, json!({"path": folder}));
    assert_eq!(server.call("workspace/trust", added.clone())["trusted"], Value::Null);
    server.call("workspace/set-trust", json!({"path": folder, "trusted": true}));
    server.process.kill();

    let server = Server::start(&world, &model);
    let workspaces = || server.call("home/get", json!({}))["workspaces"].clone();
    assert_eq!(workspaces(), json!([world.workspace, folder]));
    assert_eq!(server.call("workspace/trust", added.clone())["trusted"], true);
    server.call("workspace/remove", added);
    assert_eq!(workspaces(), json!([world.workspace]));
    let create = json!({"workspace": folder});
    server.call("session/send", json!({"session": "a", "id": "m", "text": "Go", "create": create}));
    Tab::open(&server, "a").until_turns(1);
    assert_eq!(world.read(folder.join("file")), "here\n");
    assert_eq!(workspaces(), json!([world.workspace, folder]));
}

#[test]
fn a_yes_approves_what_was_shown_and_a_no_keeps_what_was_approved() {
    let (world, model) = (World::new(), Model::playing([]));
    let server = Server::start(&world, &model);
    let look = || server.call("workspace/trust", json!({"path": world.workspace}));
    let answer =
        |yes| server.call("workspace/set-trust", json!({"path": world.workspace, "trusted": yes}));
    world.write(".dsh/cordis.patch.yml", "[] # shown\n");
    look();
    world.write(".dsh/cordis.patch.yml", "[] # swapped\n");
    answer(true);
    assert_has(look()["changes"].as_str().unwrap(), &["-[] # shown", "+[] # swapped"]);
    answer(false);
    assert_eq!((&look()["trusted"], &look()["brings"]), (&json!(true), &json!([])));
}
