//! What a user, a model or a server gives is refused past its limit.

use std::{fs::hard_link, net::TcpListener, os::unix::fs::symlink, path::PathBuf};

use super::*;
use crate::{access::terminal::Terminal, files::image::gif, tui::screen::Screen};

fn in_home(world: &World, name: &str, text: String, args: &[&str]) -> String {
    world.write(world.home.join(name), text);
    run(world, args)
}

fn settings(world: &World, value: String) -> String {
    in_home(world, "settings.yaml", format!("ui-x: {value}"), &["--dump-config"])
}

fn nested(levels: usize) -> String {
    "[".repeat(levels) + &"]".repeat(levels)
}

fn workflow(world: &World, source: String) -> String {
    world.write("flow.js", source);
    run(world, &["headless", "--workflow", "flow.js"])
}

/// Runs a task with an MCP server that lists these tools, two to a page.
fn with_mcp_tools(world: &World, tools: Vec<Value>) -> String {
    let setup = json!({"log": world.root.path().join("log"), "tools": tools}).to_string();
    let args = json!([repository().join("tests/mcp/server.py"), setup]);
    world.patch("- {id: mcp, config: {startupWaitMs: 60000}}");
    let servers = json!({"mcpServers": {"it": {"command": "python3", "args": args}}});
    in_home(world, "mcp.json", servers.to_string(), &["headless", "Go"])
}

/// One attempt at a request, which gets this body.
fn answered(world: &World, body: String) -> String {
    world.patch("- {id: llm-retry, config: {maxRetries: 0}}");
    let model = Model::playing([Reply::raw(body)]);
    world.run(&model, &["headless", "Go"]).stderr
}

#[test]
fn what_a_user_gives_is_refused_past_its_limit() {
    check_at_and_past(&[
        ("A workflow's file", "is over", |world, n| workflow(world, padded("return 1", n))),
        ("A query of `dsh search`", "query is over", |world, n| {
            run(world, &["search", &"q".repeat(n)])
        }),
        ("What `/compact`", "may take", |world, n| {
            run(world, &["headless", &format!("/compact {}", "x".repeat(n))])
        }),
        ("A tag", "a tag has at most", |world, n| {
            run(world, &["headless", "--tag", &format!("{:v<n$}", "key="), "Go"])
        }),
        ("`--rollouts`", "is not in", |world, n| {
            run(world, &["bisect", "--rollouts", &n.to_string(), "--", "true"])
        }),
        ("A stored API key", "key is over", |world, n| {
            piped(world, &["config", "key", "SOME_API_KEY"], world.write("key", "k".repeat(n)))
        }),
    ]);
    check_past(&[
        ("A paste in", "paste is over", |world, n| {
            let model = Model::playing([]);
            let mut screen = Screen::open(world, &model, &[]);
            screen.press(&format!("\x1b[200~{}\x1b[201~", "x".repeat(n))).until("paste").text()
        }),
        ("A project's notes", "notes would be over", |world, n| {
            run(world, &["headless", &format!("/memory {}", "x".repeat(n))])
        }),
        ("A task from stdin", "task is over", |world, n| {
            piped(world, &["headless", "-"], sparse(world, "task", n))
        }),
        ("A goal's or", "objective is over", |world, n| {
            run(world, &["headless", &format!("/goal {}", "x".repeat(n))])
        }),
    ]);
}

#[test]
fn configuration_is_refused_past_its_limit() {
    const FILE: &str = "A configuration file";
    const TOO_LARGE: &str = "the limit for a configuration file";
    check_at_and_past(&[
        (FILE, TOO_LARGE, |world, n| {
            in_home(world, "cordis.patch.yml", padded("[]", n), &["--dump-config"])
        }),
        (FILE, TOO_LARGE, |world, n| {
            in_home(world, "hooks.json", padded("{}", n), &["headless", "Go"])
        }),
        (FILE, TOO_LARGE, |world, n| in_home(world, "mcp.json", padded("{}", n), &["mcp", "list"])),
        ("Nesting in YAML", "levels deep", |world, n| settings(world, nested(n - 1))),
        ("Presets or profiles", "too deeply", |world, n| {
            for link in 1..n {
                let text = format!("extends: p{}", link + 1);
                world.write(world.home.join(format!("presets/p{link}.yml")), text);
            }
            let last = format!("presets/p{n}.yml");
            in_home(world, &last, "prompt: Be brief.".into(), &["headless", "--preset", "p1", "Go"])
        }),
        ("An instruction file", "AGENTS.md skipped", |world, n| {
            world.write("AGENTS.md", "x".repeat(n));
            run(world, &["headless", "Go"])
        }),
    ]);
    check_past(&[
        ("Values in YAML", "values, with its aliases", |world, n| {
            settings(world, format!("[&a [{}], {}]", "0,".repeat(999), "*a,".repeat(n / 1000)))
        }),
        ("Text in YAML", "of text, with its aliases", |world, n| {
            settings(world, format!("[&a {}, {}]", "x".repeat(1 << 16), "*a,".repeat(n >> 16)))
        }),
        ("Rows", "more than", |world, n| {
            let rows = (0..n).map(|row| json!({"id": format!("r{row}"), "name": "memory"}));
            world.patch(&json!([{"insert": Vec::from_iter(rows)}]).to_string());
            run(world, &["--dump-config"])
        }),
    ]);
}

#[test]
fn a_call_is_refused_past_its_limit() {
    check_at_and_past(&[
        ("The todo list", "list is over", |world, n| {
            let todo = json!({"content": "x".repeat(n), "status": "pending"});
            call(world, "todo_write", json!({"todos": [todo]}))
        }),
        ("An image's side", "cannot be shown", |world, n| {
            world.write("wide.gif", gif(n as u16, 1));
            call(world, "read_image", json!({"file_path": "wide.gif"}))
        }),
        ("A command's text", "or longer", |world, n| {
            call(world, "bash", json!({"command": padded("true", n)}))
        }),
        ("A URL", "is longer than", |world, n| {
            call(world, "web_fetch", json!({"url": format!("{:a<n$}", "http://127.0.0.1:0/")}))
        }),
        ("Links in a path", "symbolic links", |world, n| {
            world.write("0", "text");
            for link in 1..=n {
                symlink((link - 1).to_string(), world.workspace.join(link.to_string())).unwrap();
            }
            call(world, "read", json!({"file_path": n.to_string()}))
        }),
        ("Nesting in JSON", "recursion limit", |world, n| {
            let frame = format!(r#"{{"id":1,"method":"shutdown","params":{}}}"#, nested(n - 1));
            piped(world, &["sdk"], world.write("frames", frame + "\n"))
        }),
    ]);
    check_past(&[
        ("A file to edit", "change it with a command", |world, n| {
            sparse(world, "big", n);
            call(world, "write", json!({"file_path": "big", "content": ""}))
        }),
        ("A file for `lsp`", "use grep", |world, n| {
            sparse(world, "big.c", n);
            world.patch("- {id: tool-lsp, disabled: false}");
            let at = json!({"operation": "hover", "file_path": "big.c", "line": 1, "character": 1});
            call(world, "lsp", at)
        }),
        ("An image's file", "too large", |world, n| {
            sparse(world, "big.png", n);
            call(world, "read_image", json!({"file_path": "big.png"}))
        }),
        ("Entries of a listed", "entries", |world, n| {
            // Links are far quicker to make than files, and one file can have only so many.
            for entry in 0..n {
                let (first, name) =
                    (format!("many/{}", entry / 10_000 * 10_000), format!("many/{entry}"));
                match first == name {
                    true => drop(world.write(name, "")),
                    false => {
                        hard_link(world.workspace.join(first), world.workspace.join(name)).unwrap()
                    }
                }
            }
            let view = json!({"command": "view", "path": world.workspace.join("many")});
            world
                .play(&["--preset", "minimal"], [Reply::call("str_replace_editor", view)])
                .remove(0)
        }),
        ("Queries of one", "give 1 to", |world, n| {
            call(
                world,
                "web_search",
                json!({"queries": Vec::from_iter((0..n).map(|it| it.to_string()))}),
            )
        }),
        ("A PDF", "it is over", |world, n| {
            sparse(world, "big.pdf", n);
            call(world, "read", json!({"file_path": "big.pdf"}))
        }),
        ("Questions to you", "give 1 to", |world, n| {
            let question = |it: usize| json!({"id": it.to_string(), "question": "Well?"});
            let questions = json!({"questions": Vec::from_iter((0..n).map(question))});
            let model = Model::playing([Reply::call("ask_user_question", questions)]);
            assert_eq!(Terminal::start(world, &model, &["headless", "Go"]).finish(), Some(0));
            model.requests()[1].results().remove(0)
        }),
        ("A goal's or", "prompt is over", |world, n| {
            world.patch("- {id: schedule, disabled: false}");
            call(world, "schedule_create", json!({"prompt": "x".repeat(n), "after_seconds": 9999}))
        }),
        ("Pending schedules", "schedules already", |world, n| {
            world.patch("- {id: schedule, disabled: false}");
            let create =
                |it| ("schedule_create", json!({"prompt": format!("{it}"), "after_seconds": 9999}));
            let model = Model::playing([Reply::calls((0..n).map(create))]);
            let _running = world.start(&model, &["headless", "Go"]);
            model.wait_for_requests(2);
            model.requests()[1].results().pop().unwrap()
        }),
    ]);
}

#[test]
fn scripts_and_servers_are_refused_past_their_limits() {
    check_at_and_past(&[
        ("Items of `parallel`", "at most", |world, n| {
            workflow(world, format!("await pipeline(Array({n}).fill(0), (it) => it)"))
        }),
        ("Pages of an MCP", "pages", |world, n| {
            let tool = |it| json!({"name": format!("t{it}"), "inputSchema": {}});
            with_mcp_tools(world, (0..2 * n).map(tool).collect())
        }),
        ("An MCP tool's schema", "it is over", |world, n| {
            let title = "x".repeat(n - r#"{"title":""}"#.len());
            with_mcp_tools(world, vec![json!({"name": "t", "inputSchema": {"title": title}})])
        }),
    ]);
    check_past(&[("A remote machine's message", "a message is over", |world, n| {
        let dsh = PathBuf::from(world.command(&[]).get_program());
        let greet = format!("'{}' --worker </dev/null | head -n 1", dsh.display());
        world.write("frame", [*b"\0dsh", (n as u32).to_le_bytes()].concat());
        world.write("worker", format!("{greet}; cat frame; cat >/dev/null"));
        run(world, &["headless", "--remote", "sh worker", "Go"])
    })]);
}

#[test]
fn a_model_that_never_begins_is_stopped() {
    let (world, deaf) = (World::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    world.patch(
        "- {id: llm-retry, config: {maxRetries: 0}}\n\
         - {id: llm-deepseek, config: {firstTokenTimeoutMs: 100}}",
    );
    let mut command = world.command(&["headless", "Go"]);
    command.env("DEEPSEEK_BASE_URL", format!("http://{}", deaf.local_addr().unwrap()));
    Running::start(&mut command).wait().fails(1, &["it sent nothing for 100ms"]);
}

#[test]
fn a_model_that_never_stops_is_stopped() {
    check_past(&[
        ("An answer", "an answer of over", |world, n| {
            let block = json!({"type": "text", "text": "x".repeat(n)});
            let event = json!({"type": "content_block_start", "index": 0, "content_block": block});
            answered(world, format!("data: {event}\n\n"))
        }),
        ("One streamed piece", "an event of over", |world, n| answered(world, padded("data: ", n))),
    ]);
}
