//! Goes one past the table's figure, and looks for the refusal.

use std::{
    fs::{File, hard_link},
    os::unix::fs::symlink,
    path::PathBuf,
};

use super::*;
use crate::{files::image::gif, tui::screen::Screen};

/// A row, words of its refusal, and an attempt of a given size that returns all that dsh said.
type Probe = (&'static str, &'static str, fn(&World, usize) -> String);

fn check_past(probes: &[Probe]) {
    check_each(probes, |(what, refusal, attempt)| {
        let said = attempt(&World::new(), limit(what) + 1);
        assert!(said.contains(refusal) && !said.contains("panicked"), "{what}: {said:.3000}");
    });
}

/// For those that are also cheap to meet exactly.
fn check_at_and_past(probes: &[Probe]) {
    check_past(probes);
    check_each(probes, |(what, refusal, attempt)| {
        let said = attempt(&World::new(), limit(what));
        assert!(!said.contains(refusal), "{what} is refused at its limit: {said:.3000}");
    });
}

fn said(ended: Ended) -> String {
    ended.stderr + &ended.stdout
}

fn run(world: &World, args: &[&str]) -> String {
    said(world.run(&Model::playing([]), args))
}

/// The result of one call.
fn call(world: &World, tool: &str, arguments: Value) -> String {
    world.play(&[], [Reply::call(tool, arguments)]).remove(0)
}

fn piped(world: &World, args: &[&str], input: PathBuf) -> String {
    said(Running::start(world.command(args).stdin(File::open(input).unwrap())).wait())
}

fn padded(text: &str, size: usize) -> String {
    text.to_owned() + &" ".repeat(size - text.len())
}

/// Text at its start, and then a hole.
fn sparse(world: &World, name: &str, size: usize) -> PathBuf {
    let path = world.write(name, "line\n".repeat(100_000));
    File::options().write(true).open(&path).unwrap().set_len(size as u64).unwrap();
    path
}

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

fn archive(world: &World, rest: &str) -> String {
    let text = format!("{}\n{rest}", json!({"format": "dsh-session", "version": 1}));
    world.write("a.dsh", zstd::encode_all(text.as_bytes(), 1).unwrap());
    run(world, &["import", "a.dsh"])
}

fn with_plugin(world: &World, source: String) {
    world.patch(
        &json!([{"insert": [{"id": "it", "name": world.write("it.js", source)}]}]).to_string(),
    );
}

fn plugin_result(world: &World, expression: &str) -> String {
    let tool = format!("{{ name: 'try', description: 'Try', run: (_, ctx) => {expression} }}");
    let head = "name: 'it', permissions: { read: ['.'] }";
    with_plugin(world, format!("export default {{ {head}, setup(dsh) {{ dsh.tool({tool}) }} }}"));
    call(world, "try", json!({}))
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
        ("A search's query", "query is over", |world, n| run(world, &["search", &"q".repeat(n)])),
        ("What `/compact`", "may take", |world, n| {
            run(world, &["headless", &format!("/compact {}", "x".repeat(n))])
        }),
        ("A key that", "key is over", |world, n| {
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
        ("A goal's objective", "objective is over", |world, n| {
            run(world, &["headless", &format!("/goal {}", "x".repeat(n))])
        }),
    ]);
}

#[test]
fn configuration_is_refused_past_its_limit() {
    const FILE: &str = "A file of patches";
    const TOO_LARGE: &str = "the limit for a configuration file";
    check_at_and_past(&[
        (FILE, TOO_LARGE, |world, n| {
            in_home(world, "cordis.patch.yml", padded("[]", n), &["--dump-config"])
        }),
        (FILE, TOO_LARGE, |world, n| {
            in_home(world, "hooks.json", padded("{}", n), &["headless", "Go"])
        }),
        (FILE, TOO_LARGE, |world, n| in_home(world, "mcp.json", padded("{}", n), &["mcp", "list"])),
        ("Nesting in a YAML", "levels deep", |world, n| settings(world, nested(n - 1))),
        ("Presets, or profiles", "too deeply", |world, n| {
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
        ("Values in a YAML", "values, with its aliases", |world, n| {
            settings(world, format!("[&a [{}], {}]", "0,".repeat(999), "*a,".repeat(n / 1000)))
        }),
        ("Text in a YAML", "of text, with its aliases", |world, n| {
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
        ("Entries of a folder", "entries", |world, n| {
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
fn scripts_plugins_and_servers_are_refused_past_their_limits() {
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
    check_past(&[
        ("A plugin's source", "at most", |world, n| {
            with_plugin(world, padded("", n));
            run(world, &["headless", "Go"])
        }),
        ("A file that a plugin", "that a plugin can read", |world, n| {
            sparse(world, "big", n);
            plugin_result(world, "ctx.files.read('big')")
        }),
        ("A plugin's event", "at most", |world, n| {
            plugin_result(world, &format!("ctx.notify('x'.repeat({n}))"))
        }),
    ]);
}

#[test]
fn a_model_that_never_stops_is_stopped() {
    check_past(&[
        ("An answer", "an answer of over", |world, n| {
            let block = json!({"type": "text", "text": "x".repeat(n)});
            let event = json!({"type": "content_block_start", "index": 0, "content_block": block});
            answered(world, format!("data: {event}\n\n"))
        }),
        ("One event of an answer", "an event of over", |world, n| {
            answered(world, padded("data: ", n))
        }),
    ]);
}

#[test]
fn an_archive_is_refused_past_its_limit() {
    check_past(&[
        ("One file in an archive", "a file over the limit", |world, n| {
            archive(world, &format!("{}\n", json!({"blob": n})))
        }),
        ("An archive's sessions", "over the limit", |world, n| {
            let start = |member: usize| {
                let (link, data) = ((member > 0).then_some([0, 0]), json!({"cwd": "/"}));
                let event = json!({"member": member, "link": link, "seq": 0, "time": 0, "type": "session/start", "data": data});
                format!("{}\n", json!({"event": event}))
            };
            archive(world, &(0..n).map(start).collect::<String>())
        }),
        // A line may be a little longer than its record.
        ("An event", "an event over the limit", |world, n| {
            archive(world, &(padded("", n + 1024) + "\n"))
        }),
    ]);
}

#[cfg(feature = "web")]
#[test]
fn a_web_call_is_refused_past_its_limit() {
    use crate::web::{server::Server, tab::Tab};
    check_past(&[
        ("A call of the web API", "is over", |world, n| {
            let server = Server::start(world, &Model::playing([]));
            server.request("POST /api/session/list", padded("{}", n).as_bytes()).text()
        }),
        ("A message on the web's socket", "closed", |world, n| {
            let server = Server::start(world, &Model::playing([]));
            Tab::blank(&server).complaint_about([padded("{}", n)])
        }),
        ("Sessions that a tab watches", "sessions at most", |world, n| {
            let server = Server::start(world, &Model::playing([]));
            server.say("a", "Go");
            let mut tab = Tab::open(&server, "a");
            let cursor = tab.cursor.clone();
            let watch =
                |it| json!({"type": "watch", "session": format!("s{it}"), "cursor": cursor});
            tab.complaint_about((1..n).map(|it| watch(it).to_string()))
        }),
        ("Images in a web message", "images at most", |world, n| {
            let image = json!({"attachmentId": "0".repeat(64), "mediaType": "image/png", "bytes": 1, "width": 1, "height": 1});
            let message = json!({"session": "a", "id": "m", "text": "Go", "create": {}, "images": vec![image; n]});
            Server::start(world, &Model::playing([])).try_call("session/send", message).unwrap_err()
        }),
    ]);
}
