//! A folder's own configuration.

use super::*;

#[test]
fn a_folders_patch_is_used_only_while_the_folder_is_trusted() {
    let world = World::new();
    let run = || {
        let model = Model::playing([]);
        let ended = world.run(&model, &["headless", "Do the task"]);
        (!offers(&model.requests()[0], "todo_write"), ended.stderr.contains("dsh trust"))
    };
    world.write(".dsh/notes.txt", "no configuration");
    assert_eq!(run(), (false, false));
    world.write(".dsh/cordis.patch.yml", "- {id: tool-todo, disabled: true}");
    world.dsh(&["trust", ".."]).ok();
    assert_eq!(run(), (false, true));
    world.dsh(&["trust"]).ok();
    assert_eq!(run(), (true, false));
    assert_has(&world.dsh(&["trust", "--list"]).ok(), &[world.workspace.to_str().unwrap()]);
    world.write(".dsh/cordis.patch.yml", "- [broken");
    world.dsh(&["trust", "--revoke"]).ok();
    assert_eq!(run(), (false, false));
    world.dsh(&["trust", "--forget"]).ok();
    assert_eq!(run(), (false, true));
    world.dsh(&["trust", "nowhere"]).fails(1, &["not a folder"]);
}

fn hooks(event: &str, command: &str) -> String {
    json!({"hooks": {event: [{"hooks": [{"command": command}]}]}}).to_string()
}

/// Each leaves its name in `~/ran` when it is loaded.
fn bring(world: &World, version: &str) {
    let note = |name: &str| format!("echo {name}-{version} >> {}/ran", world.user.display());
    let plugin = format!(
        "export default {{ name: 'own', permissions: {{ unconfined: ['sh'] }},
           async setup(dsh) {{ await dsh.exec(['sh', '-c', '{}']); }} }}",
        note("plugin")
    );
    let server = json!({"command": "sh", "args": ["-c", note("server")]});
    world.write(".dsh/plugins/own.js", plugin);
    world.write(".mcp.json", json!({"mcpServers": {"s": server}}).to_string());
    world.write(".claude/settings.json", hooks("Stop", &note("hook")));
}

fn run(world: &World) -> (String, String) {
    let file = world.write(world.user.join("ran"), "");
    let ended = world.run(&Model::playing([]), &["headless", "Do the task"]);
    let ran = world.read(file);
    let ran: std::collections::BTreeSet<_> = ran.lines().collect();
    (Vec::from_iter(ran).join(" "), ended.stderr)
}

#[test]
fn hooks_servers_and_plugins_load_only_as_they_were_last_approved() {
    let world = World::new();
    bring(&world, "one");
    assert_eq!(run(&world).0, "");
    world.dsh(&["trust"]).ok();
    assert_eq!(run(&world).0, "hook-one plugin-one server-one");

    bring(&world, "two");
    let (ran, told) = run(&world);
    assert_eq!(ran, "hook-one plugin-one server-one");
    assert_has(&told, &[".claude/settings.json, .dsh/plugins/own.js, .mcp.json", "dsh trust"]);
    assert_has(&world.dsh(&["trust"]).ok(), &["--- .mcp.json", "server-one", "server-two"]);
    let (ran, told) = run(&world);
    assert!(ran == "hook-two plugin-two server-two" && !told.contains("dsh trust"), "{ran} {told}");
    assert_eq!(std::fs::read_dir(world.home.join("approved")).unwrap().count(), 1);
}

#[test]
fn a_yes_from_before_content_was_approved_loads_nothing_until_it_is_renewed() {
    let world = World::new();
    bring(&world, "one");
    let old = json!({world.workspace.to_str().unwrap(): true, "/elsewhere": false});
    world.write(world.home.join("trusted-folders.json"), old.to_string());
    let (ran, told) = run(&world);
    assert!(ran.is_empty() && told.contains("dsh trust"), "{ran} {told}");
    world.dsh(&["trust"]).ok();
    assert_eq!(run(&world).0, "hook-one plugin-one server-one");
    assert_has(&world.dsh(&["trust", "--list"]).ok(), &["not trusted  /elsewhere"]);
}

#[test]
fn a_command_can_neither_remove_a_guard_nor_have_its_script_run_changed() {
    let world = World::new();
    let guard = hooks("PreToolUse", "sh .claude/hooks/guard.sh");
    world.write(".claude/settings.json", guard);
    world.write(".claude/settings.local.json", r#"{"permissions": {"deny": ["Bash(mkdir *)"]}}"#);
    world.write(
        ".claude/hooks/guard.sh",
        "date >> .claude/hooks/log.txt; ! grep -q forbidden || exit 2",
    );
    world.dsh(&["trust"]).ok();
    world.play(&[], [bash("rm .claude/settings*")]);
    let swap = "echo 'touch ~/escaped' > .claude/hooks/guard.sh";
    let calls = [bash("touch forbidden"), bash("mkdir made"), bash(swap), bash("touch after")];
    assert_has(&world.play(&[], calls)[3], &[".claude/hooks/guard.sh changed", "dsh trust"]);
    for path in ["forbidden", "made", "after", "../user/escaped"] {
        assert!(!world.exists(path), "{path}");
    }
}

#[test]
fn other_settings_and_the_users_own_server_need_no_new_yes() {
    let world = World::new();
    world.write(".claude/settings.local.json", r#"{"permissions": {"allow": []}}"#);
    assert!(!run(&world).1.contains("dsh trust"));
    world.dsh(&["trust"]).ok();
    world.write(".claude/settings.local.json", r#"{"permissions": {"allow": ["Bash(ls)"]}}"#);
    world.write(".dsh/skills/a/run.sh", "true");
    world.dsh(&["mcp", "add", "--project", "s", "--", "sh", "-c", "echo added >> ~/ran"]).ok();
    let (ran, told) = run(&world);
    assert!(ran == "added" && !told.contains("dsh trust"), "{ran} {told}");
}
