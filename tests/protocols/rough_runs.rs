//! A server that is killed, and one whose plugin, hook and MCP server are noisy.

use std::{
    io::{BufRead, BufReader, Lines, Write},
    process::{Child, ChildStdout, Stdio},
};

use super::*;

/// A client that, unlike the libraries, lets no stray line pass.
struct Strict {
    dsh: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Strict {
    /// Returns the id of a session that has been sent the task.
    fn start(world: &World, model: &Model, profile: &str, task: &str) -> (Self, Value) {
        let mut command = world.command(&[profile]);
        command.env("DEEPSEEK_BASE_URL", model.url()).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut dsh = command.stderr(tempfile::tempfile().unwrap()).spawn().unwrap();
        let mut client = Self { lines: BufReader::new(dsh.stdout.take().unwrap()).lines(), dsh };
        let cwd = &world.workspace;
        let hello = json!({"protocolVersion": 1, "cwd": cwd, "provider": "deepseek", "model": "deepseek-flash"});
        client.send("initialize", hello);
        client.answer();
        let (id, field) = if profile == "acp" {
            client.send("session/new", json!({"cwd": cwd, "mcpServers": []}));
            (client.answer()["sessionId"].clone(), "prompt")
        } else {
            (json!("root"), "contentBlocks")
        };
        let prompt = json!({"sessionId": id, field: [{"type": "text", "text": task}]});
        client.send("session/prompt", prompt);
        (client, id)
    }

    fn send(&mut self, method: &str, params: Value) {
        let frame = json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params});
        writeln!(self.dsh.stdin.as_mut().unwrap(), "{frame}").unwrap();
    }

    fn frame(&mut self) -> Option<Value> {
        let frame: Value = serde_json::from_str(&self.lines.next()?.unwrap()).unwrap();
        assert_eq!((&frame["jsonrpc"], &frame["error"]), (&json!("2.0"), &Value::Null));
        Some(frame)
    }

    fn answer(&mut self) -> Value {
        std::iter::from_fn(|| self.frame()).find_map(|it| it.get("result").cloned()).unwrap()
    }
}

#[test]
fn a_killed_server_goes_on_with_its_turn_and_runs_no_command_twice() {
    for profile in ["acp", "sdk"] {
        let world = World::new();
        let model = tasked(|name| match name {
            "slow" => vec![bash("echo once >> runs; touch started; sleep 600")],
            _ => vec![],
        });
        let (mut client, id) = Strict::start(&world, &model, profile, "T:slow");
        world.wait_for_file("started");
        client.dsh.kill().unwrap();
        client.dsh.wait().unwrap();
        if profile == "acp" {
            let code = format!(
                "return connect(async (it) => {{
                    await it.request('session/load', {{ sessionId: {id}, cwd, mcpServers: [] }});
                    return it.prompt({{ sessionId: {id} }}, 'T:next');
                }})"
            );
            let seen = editor(&world, &model, &code);
            assert_eq!(seen["result"], "end_turn");
            assert_eq!(said(&seen, "user_message_chunk"), "T:slow");
            assert_has(&said(&seen, "agent_message_chunk"), &["next done"]);
            assert_eq!(updates(&seen, "tool_call_update").last().unwrap()["status"], "failed");
        } else {
            let code = "with ours() as harness:
    report(answer=harness.resume_session('root').run('T:next').final_response)";
            assert_eq!(python(&world, &model, code)["answer"], "next done");
        }
        assert_eq!(world.read("runs"), "once\n");
        assert_eq!(model.requests().pop().unwrap().results().len(), 1);
    }
}

#[test]
fn nothing_but_protocol_reaches_stdout_and_nothing_else_reads_stdin() {
    for profile in ["acp", "sdk", "headless"] {
        let world = World::new();
        let noise = |who: &str| {
            let mark = world.workspace.join(who);
            format!("echo noise; echo noise > /dev/stdout; echo noise >&2; touch {mark:?}; cat")
        };
        let plugin = world.write(
            "noisy.js",
            "export default { name: 'noisy', setup(dsh) {
                console.log('noise');
                const run = () => { console.log('noise'); console.error('noise'); return 'said it'; };
                dsh.tool({ name: 'shout', description: 'Shout', parameters: { type: 'object', properties: {} }, run });
            } };",
        );
        let server = json!({"serverName": "noisy", "transport": "stdio", "command": "sh", "args": ["-c", noise("server") + " > /dev/null"]});
        let rows =
            json!([{"name": plugin}, {"name": "@deepseek-ai/dsh-mcp-client", "config": server}]);
        // The server never answers, and a headless run would wait a minute for it.
        let impatient = json!({"id": "mcp", "config": {"startupWaitMs": 5000}});
        world.patch(&json!([{"insert": rows}, impatient]).to_string());
        let hook = json!([{"hooks": [{"type": "command", "command": noise("hook")}]}]);
        let hooks = json!({"hooks": {"SessionStart": hook, "PreToolUse": hook, "Stop": hook}});
        world.write(world.home.join("hooks.json"), hooks.to_string());
        let model = tasked(move |_| vec![Reply::call("shout", json!({})), bash("echo noise; cat")]);

        if profile == "headless" {
            let lines = world.run(&model, &["headless", "--json", "T:shout"]).ok();
            for line in lines.lines() {
                assert!(serde_json::from_str::<Value>(line).unwrap()["type"].is_string());
            }
        } else {
            let (mut client, id) = Strict::start(&world, &model, profile, "T:shout");
            client.answer();
            if profile == "sdk" {
                client.send("session/wait", json!({"sessionId": id}));
                client.answer();
            }
            drop(client.dsh.stdin.take());
            while client.frame().is_some() {}
            assert!(client.dsh.wait().unwrap().success());
        }
        assert!(world.exists("server") && world.exists("hook"));
        assert_has(&model.requests().pop().unwrap().results().concat(), &["said it", "noise"]);
    }
}
