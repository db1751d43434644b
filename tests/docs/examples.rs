//! Loads each example as the file that it says it is.

use std::os::unix::fs::PermissionsExt;

use super::*;

/// Runs a task with no warning but a new plugin's permissions. Returns what DeepSeek was last sent.
fn run_quietly(reader: &Reader, flags: &[&str]) -> String {
    let ended = reader.world.dsh(&[&["headless"], flags, &["Do the task"]].concat());
    let warns = ended.stderr.lines().any(|line| !line.contains("is new here, and may"));
    assert!(ended.code == 0 && !warns, "{ended:?}");
    let last = reader.models[0].requests().pop();
    last.map(|request| request.json.to_string()).unwrap_or_default()
}

fn check_file(reader: &Reader, file: &str, text: &str) {
    let world = &reader.world;
    let path = world.write(world.home.join(file), text);
    fs::set_permissions(&path, PermissionsExt::from_mode(0o600)).unwrap();
    let stem = path.file_stem().unwrap().to_str().unwrap();
    let folder = path.parent().unwrap().file_name().unwrap().to_str().unwrap();
    match file {
        "settings.yaml" => assert_has(&run_quietly(reader, &[]), &["deepseek-v4-pro"]),
        "script.yml" => drop(run_quietly(reader, &["--patch", path.to_str().unwrap()])),
        "profiles/team/profile.yml" => {
            world.write(path.with_file_name("team.yml"), "");
            run_quietly(reader, &["--profile", folder]);
        }
        "presets/review.yml" => {
            assert_has(&run_quietly(reader, &["--preset", stem]), &["You review code"]);
        }
        "skills/release/SKILL.md" => assert_has(&run_quietly(reader, &[]), &["cut a release"]),
        "agents/reviewer.md" => assert_has(&run_quietly(reader, &[]), &["Finds faults"]),
        "plugin.ts" => {
            world.patch("- insert: [{id: it, name: ./plugin.ts}]");
            assert_has(&run_quietly(reader, &[]), &["count_words"]);
        }
        ".credentials.yaml" => {
            let mut command = world.command(&["headless", "Do the task"]);
            Running::start(command.env_remove("DEEPSEEK_API_KEY")).wait().ok();
            let sent = format!("{:?}", reader.models[0].requests()[0].headers);
            assert_has(&sent, &[text.split_whitespace().last().unwrap()]);
        }
        "approvals.jsonl" => {
            let own = text.replace("/home/you/shop", world.workspace.to_str().unwrap());
            world.write(&path, own);
            let arguments = json!({"command": "npm install", "sandbox_permissions": "network", "justification": "to test"});
            world.play(&[], [Reply::call("bash", arguments)]);
            assert_has(&of_type(&world.events(), "approval/decided")[0].to_string(), &["allowed"]);
        }
        "hooks.json" => {
            let listed = world.dsh(&["headless", "/hooks"]);
            assert_eq!(listed.stderr, "");
            assert_has(&listed.ok(), &["check-command", "make test"]);
        }
        "mcp.json" => {
            let listed =
                Running::start(world.command(&["mcp", "list", "--json"]).env("DB_TOKEN", API_KEY));
            assert_has(&listed.wait().ok(), &["mcp__db__look", "\"docs\""]);
        }
        // An editor's: it must start an agent that answers.
        "zed/settings.json" | "jetbrains/acp.json" => {
            let agent = &serde_json::from_str::<Value>(text).unwrap()["agent_servers"]["dsh"];
            let args: Vec<String> = serde_json::from_value(agent["args"].clone()).unwrap();
            let hello = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": 1}});
            let input = fs::File::open(world.write("hello", format!("{hello}\n"))).unwrap();
            let said = Running::start(world.command(&[]).args(args).stdin(input)).wait().ok();
            assert_has(&said, &["agentCapabilities"]);
        }
        // Its page's commands run it.
        "review.js" => {}
        _ => panic!("no test knows what to do with the example {file}"),
    }
}

#[test]
fn every_example_loads_as_what_it_claims_to_be() {
    let pages = pages();
    let blocks = pages.iter().flat_map(|page| page.blocks.iter().map(move |block| (page, block)));
    let is_example = |(page, block): &(&Page, &Block)| {
        !["sh", "text", "python"].contains(&&*block.info) && !unattended::has_block(page, block)
    };
    check_each(&Vec::from_iter(blocks.filter(is_example)), |(page, block)| {
        println!("{}: {}: {:.60?}", page.path.display(), block.info, block.text.lines().next());
        let reader = Reader::new();
        let text = reader.adapt(&block.text);
        match block.file() {
            Some(file) => check_file(&reader, file, &text),
            None => {
                assert_eq!(block.info, "yaml", "a block that no test covers: {text}");
                reader.world.write("patch.yml", text);
                run_quietly(&reader, &["--patch", "patch.yml"]);
            }
        }
    });
}

#[test]
fn the_python_of_each_page_runs_on_the_originals_sdk() {
    let mut pages = pages();
    pages.retain(|page| page.texts("python").count() > 0);
    check_each(&pages, |page| {
        let (reader, code) = (Reader::new(), String::from_iter(page.texts("python")));
        let pin = code.lines().find_map(|line| line.strip_prefix("# pip install ")).unwrap();
        let mut python = reader.world.program(peers::python(&[pin]).join("bin/python"));
        assert_has(&Running::start(python.args(["-c", &code])).wait().ok(), &["completed"]);
        assert_eq!(reader.world.sessions().len(), 2, "the session and its fork");
    });
}
