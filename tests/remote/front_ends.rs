//! The terminal, an editor and the web server, with a remote workspace and beside one.

use super::*;
use crate::{protocols::editor, tui::screen::Screen};

/// It runs this command, and then says so.
fn running(command: &'static str) -> Model {
    Model::start(move |request| match request.results().len() {
        0 => bash(command),
        _ => Reply::say("It is done"),
    })
}

#[test]
fn the_terminal_names_the_machine_and_completes_and_runs_there() {
    let (world, machine) = world_and_machine();
    world.write("notes-here.txt", "");
    machine.write("notes-there.txt", "");
    let arguments = json!({"command": "touch made", "sandbox_permissions": "network", "justification": "it is needed"});
    let model = Model::playing([Reply::call("bash", arguments), Reply::say("It is done")]);
    let cwd = world.workspace.to_str().unwrap();
    let mut screen = Screen::open(&world, &model, &["--remote", "box", "--cwd", cwd]);
    screen.until("· on box").until("Ask anything");
    screen.send("!touch typed; echo $((6*7))x").until("42x");
    screen.press("Look at @notes").until("notes-there.txt");
    assert!(!screen.text().contains("notes-here"));
    screen.press("\t").send("now").until("box:/").until_asked().press("y").until_said("It is done");
    screen.quit();
    for name in ["typed", "made"] {
        assert!(machine.disk.join(name).exists() && !world.exists(name), "{name}");
    }
}

#[test]
fn a_local_terminal_refuses_a_remote_session_and_leaves_it_free() {
    let (world, _machine) = world_and_machine();
    play(&world, []);
    let (id, model) = (session(&world), Model::playing([]));
    let mut screen = Screen::open(&world, &model, &[]);
    screen.until("Ask anything").send(&format!("/resume {id}")).until("works on the machine");
    world.run(&model, &["resume", &id, "Go on now"]).ok();
    assert!(screen.child.try_wait().unwrap().is_none());
}

#[test]
fn an_editor_lists_and_loads_the_sessions_of_its_machine_only() {
    let (world, machine) = world_and_machine();
    world.play(&[], []);
    let local = world.session();
    world.patch(PATCH);
    let code = format!(
        "return connect(async (it) => {{
            const own = await it.start();
            await it.prompt(own, 'Do the task');
            const list = async (where) => (await it.request('session/list', where)).sessions
                .map((one) => [one.sessionId === own.sessionId, one.cwd]);
            const load = it.request('session/load', {{ sessionId: '{local}', cwd, mcpServers: [] }});
            return [await failure(load), await list({{ cwd }}), await list({{}})];
        }})"
    );
    let result = &editor(&world, &running("touch made"), &code)["result"];
    assert_has(result[0].as_str().unwrap(), &["works on this machine"]);
    assert_eq!([&result[1], &result[2]], [&json!([[true, world.workspace]]); 2]);
    assert!(machine.disk.join("made").exists() && !world.exists("made"));
}

#[cfg(feature = "web")]
mod web {
    use super::*;
    use crate::web::server::Server;

    #[test]
    fn the_apps_workspaces_are_those_that_its_sessions_are_listed_under() {
        let (world, machine) = world_and_machine();
        world.run(&Model::playing([]), &["headless", "Find the needle here"]).ok();
        machine.write("notes-there.txt", "");
        let model = running("touch made");
        let server = Server::with(&world, &model, &REMOTE);
        let home = server.call("home/get", json!({}));
        assert_eq!(home["workspaces"], json!([format!("box:{}", machine.home.display())]));
        let path = &server.call("workspace/add", json!({"path": world.workspace}))["path"];
        assert_eq!(&server.call("home/get", json!({}))["workspaces"][1], path);
        let files = server.call("workspace/files", json!({"path": path, "query": "notes"}));
        assert_eq!(files[0]["path"], "notes-there.txt");

        let create = json!({"workspace": path});
        let task = json!({"session": "a", "id": "1", "text": "Find the needle", "create": create});
        server.call("session/send", task);
        model.wait_for_requests(2);
        assert!(machine.disk.join("made").exists() && !world.exists("made"));
        assert_eq!(&server.call("session/list", json!({}))[0]["cwd"], path);
        let found = server.call("session/search", json!({"query": "needle", "workspace": path}));
        assert_eq!((&found[0]["session"], &found[1]), (&json!("a"), &Value::Null));
    }

    #[test]
    fn a_local_server_neither_tries_a_remote_run_nor_runs_anything_for_it_here() {
        let (world, machine) = world_and_machine();
        let model = Model::playing([Reply::say("…").then_hang()]);
        let run = start(&world, &model, &["--durable"]);
        model.wait_for_requests(1);
        run.kill();
        let id = session(&world);
        let source = "export default { name: 'demo', permissions: { unconfined: ['touch'] },
            setup(dsh) { dsh.hook('session/close', (ctx) => ctx.exec(['touch', 'closed'])); } };";
        let file = world.write(world.user.join("plugin.js"), source);
        world.patch(&json!([{"insert": [{"id": "it", "name": file}]}]).to_string());

        let server = Server::start(&world, &model);
        server.refuses("session/resume", json!({"session": id}), &["works on the machine"]);
        server.call("session/rename", json!({"session": id, "title": "Renamed"}));
        assert!(of_type(&world.events_of(&id), "session/pick-up").is_empty());
        server.call("session/delete", json!({"session": id}));
        assert!(!world.exists("closed") && machine.logins() == 1 && model.requests().len() == 1);
    }
}
