//! An editor over HTTP, its MCP servers, and the trust of its folder.

use super::*;

#[test]
fn the_web_server_serves_an_editor_that_has_its_token() {
    let world = World::new();
    let touch = escalating(&world, "allowed");
    let model = tasked(move |name| if name == "touch" { vec![touch.clone()] } else { vec![] });
    let web = world.start(&model, &["web", "--port", "0", "--no-open"]);
    wait_until("it prints its address", || web.stdout().contains('\n'));
    let address =
        web.stdout().split_whitespace().find(|word| word.starts_with("http")).unwrap().to_owned();
    let seen = editor_at(
        &world,
        &model,
        &address,
        "const post = async (token, body) => {
            const headers = { 'Content-Type': 'application/json', Authorization: `Bearer ${token}` };
            return (await fetch(new URL('/acp', address), { method: 'POST', headers, body })).status;
        };
        const hello = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'initialize', params: { protocolVersion: 1 } });
        const refused = [await post('wrong', hello), await post(new URL(address).searchParams.get('token'), '{')];
        person.choose = () => 'allow-once';
        return connect(async (it) => {
            const session = await it.start();
            const first = await it.prompt(session, 'T:touch');
            return connect(async (later) => {
                await later.request('session/load', { sessionId: session.sessionId, cwd, mcpServers: [] });
                const lost = await failure(it.prompt(session, 'T:lost'));
                return [...refused, first, lost.split(' ')[0], await later.prompt(session, 'T:more')];
            });
        })",
    );
    assert_eq!(seen["result"], json!([401, 400, "end_turn", "-32002", "end_turn"]));
    assert_eq!(said(&seen, "agent_message_chunk"), "touch donetouch donemore done");
    assert!(world.user.join("allowed").exists());
    wait_until("it lets go of the session", || world.run(&model, &["resume"]).code == 0);
}

#[test]
fn an_editors_mcp_server_serves_its_session_only() {
    let world = World::new();
    let folder = peers::npm(&["@modelcontextprotocol/server-everything@2026.8.31"]);
    let program = folder.join("node_modules/.bin/mcp-server-everything");
    let server = json!({"name": "all", "command": node(), "args": [program], "env": [{"name": "COLOUR", "value": "teal"}]});
    let model = tasked(|name| match name {
        "use" => vec![Reply::call("mcp__all__get-env", json!({}))],
        _ => vec![],
    });
    let code = format!(
        "await connect(async (it) => {{
            const session = await it.start([{server}]);
            const before = updates.length;
            while (!/all.*ready/.test(JSON.stringify(updates.slice(before)))) await it.prompt(session, '/mcp');
            await it.prompt(session, 'T:use');
            await it.prompt(await it.start(), 'T:other');
        }})"
    );
    editor(&world, &model, &code);
    let [_, used, other] = &model.requests()[..] else { panic!("three requests were expected") };
    assert_has(&used.results()[0], &["teal"]);
    assert!(!other.tools().iter().any(|tool| tool.starts_with("mcp__")));
}

#[test]
fn a_folders_own_configuration_is_asked_about_until_there_is_an_answer() {
    let (world, model) = (World::new(), Model::playing([]));
    world.write(".dsh/cordis.patch.yml", "[]");
    let seen = editor(
        &world,
        &model,
        "await connect(async (it) => {
            for (const choice of ['reject-once', 'allow-always', 'reject-always']) {
                person.choose = () => choice;
                const session = await it.start();
                await it.prompt(session, 'one');
                await it.prompt(session, 'two');
            }
        })",
    );
    assert_eq!((seen["asked"].as_array().unwrap().len(), model.requests().len()), (2, 6));
    assert_has(&seen["asked"][0].to_string(), &["cordis.patch.yml", "Trust this folder"]);
}
