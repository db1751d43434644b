//! `@modelcontextprotocol/server-everything`, on both transports.

use super::*;

/// It listens on every address by itself, and cannot be asked for a free port.
const ON_LOOPBACK: &str = "const net = require('net'), listen = net.Server.prototype.listen;
    net.Server.prototype.listen = function (port) {
        this.prependListener('request', (it) => console.error('heard ' + it.headers['x-team']));
        return listen.call(this, +port, '127.0.0.1', () => console.error('port ' + this.address().port + '.'));
    };";

/// It holds the official SDK too.
pub fn packages() -> PathBuf {
    peers::npm(&["@modelcontextprotocol/server-everything@2026.8.31"]).join("node_modules")
}

pub fn script() -> PathBuf {
    packages().join("@modelcontextprotocol/server-everything/dist/index.js")
}

pub fn http_server(world: &World, port: &str) -> (Running, String) {
    let shim = world.write(world.root.path().join("loopback.cjs"), ON_LOOPBACK);
    let mut command = world.program(node());
    command.arg("--require").args([shim, script()]).arg("streamableHttp").env("PORT", port);
    let server = Running::start(&mut command);
    let port = || Some(server.stderr().split_once("port ")?.1.split_once('.')?.0.to_owned());
    wait_until("the server listens", || port().is_some());
    let port = port().unwrap();
    (server, port)
}

fn call(tool: &str, arguments: Value) -> Reply {
    Reply::call(format!("mcp__all__{tool}"), arguments)
}

fn use_everything(world: &World) {
    let read = |uri: &str| Reply::call("read_mcp_resource", json!({"server": "all", "uri": uri}));
    let model = Model::playing([
        call("echo", json!({"message": "año\n\"中\""})),
        call("get-sum", json!({"a": "one", "b": 2})),
        call("get-structured-content", json!({"location": "Chicago"})),
        call("trigger-long-running-operation", json!({"duration": 0.2, "steps": 2})),
        call("get-resource-links", json!({"count": 1})),
        Reply::call("list_mcp_resources", json!({})),
        read("demo://resource/dynamic/text/7"),
        read("demo://nothing"),
        call("get-tiny-image", json!({})),
        done(),
    ]);
    world.run(&model, &["headless", "/mcp__all__args-prompt 'San José' state=Costa"]).ok();
    let last = model.requests().pop().unwrap();
    assert_has(&last.user_text(), &["San José, Costa", "<mcp_server name=\"all\">"]);
    let expected: [&[&str]; 8] = [
        &["Echo: año\n\"中\""],
        &["Error: ", "number"],
        &["\"temperature\""],
        &["completed"],
        &["[resource link: demo://resource/"],
        &["Server all:", "demo://resource/static/document/", "dynamic/text/{resourceId}"],
        &["Resource 7"],
        &["Error: the server all says", "demo://nothing"],
    ];
    assert_eq!(last.results().len(), 9);
    last.results().iter().zip(expected).for_each(|(result, parts)| assert_has(result, parts));
    let events = world.events();
    let picture = &of_type(&events, "tool/result")[8]["data"]["message"]["content"][1];
    assert_eq!(picture["attachment"]["mediaType"], "image/png", "{picture}");
    world.dsh(&["replay", "--verify"]).ok();
}

#[test]
fn tools_resources_prompts_and_images_work_on_stdio() {
    let world = World::new();
    world.patch(PATIENT);
    let (node, script) = (node(), script());
    world.dsh(&["mcp", "add", "all", "--", node.to_str().unwrap(), script.to_str().unwrap()]).ok();
    assert_has(
        &world.dsh(&["mcp", "list"]).ok(),
        &["all  ready", " tools", " prompts", "resources"],
    );
    use_everything(&world);
}

#[test]
fn tools_resources_prompts_and_images_work_on_http_by_the_originals_row() {
    let world = World::new();
    let (server, port) = http_server(&world, "0");
    world.patch(&format!(
        "{PATIENT}- insert:
    - id: mcp-all
      name: '@deepseek-ai/dsh-mcp-client'
      config: {{serverName: all, transport: streamable-http, url: 'http://127.0.0.1:{port}/mcp', headers: {{X-Team: blue}}}}"
    ));
    use_everything(&world);
    assert!(server.stderr().contains("heard blue") && !server.stderr().contains("heard undefined"));
    assert_has(&server.stdout(), &["session termination request"]);
}

#[test]
fn an_http_server_that_restarts_is_used_again() {
    let world = std::sync::Arc::new(World::new());
    let (first, port) = http_server(&world, "0");
    install(
        &world,
        json!({"all": {"type": "http", "url": format!("http://127.0.0.1:{port}/mcp")}}),
    );
    let (server, own) = (std::sync::Mutex::new(Some(first)), world.clone());
    let model = Model::start(move |request| {
        let results = request.results();
        if results.len() == 1 {
            let mut server = server.lock().unwrap();
            server.take().unwrap().kill();
            *server = Some(http_server(&own, &port).0);
        }
        match results.iter().filter(|it| it.contains("Echo: hi")).count() {
            2 => done(),
            _ if results.len() > 3 => done(),
            _ => call("echo", json!({"message": "hi"})),
        }
    });
    world.run(&model, &["headless", "Echo twice"]).ok();
    let results = model.requests().pop().unwrap().results();
    assert_eq!(results.last().unwrap(), "Echo: hi", "{results:?}");
}
