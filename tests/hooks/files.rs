//! Where hooks come from, and files with mistakes.

use super::*;

fn noting(name: &str) -> String {
    json!({"hooks": {"Stop": [group("", &format!("echo {name} >> ~/ran"))]}}).to_string()
}

fn ran(world: &World) -> String {
    world.write(world.user.join("ran"), "");
    world.run(&Model::playing([done()]), &["headless", "Hello"]).ok();
    world.read(world.user.join("ran")).replace('\n', " ")
}

#[test]
fn a_projects_hooks_run_only_once_it_is_trusted() {
    let world = World::new();
    world.write(world.home.join("hooks.json"), noting("own"));
    world
        .write(world.user.join(".claude/settings.json"), format!("\u{feff}{}\r\n", noting("user")));
    world.write(world.user.join(".codex/hooks.json"), noting("user"));
    world.write(".dsh/hooks.json", noting("dsh"));
    world.write(".claude/settings.json", noting("shared"));
    world.write(".claude/settings.local.json", noting("local"));
    world.write(".codex/hooks.json", noting("codex"));
    assert_eq!(ran(&world), "own ");
    assert_has(&world.dsh(&["headless", "/hooks"]).ok(), &["settings.json is not used", "borrow"]);
    borrow(&world);
    assert_eq!(ran(&world), "own user ");
    world.dsh(&["trust"]).ok();
    assert_eq!(ran(&world), "own user dsh shared local codex ");
    let rerun = world.dsh(&["replay", "--rerun"]);
    assert!(!rerun.stderr.contains("configuration"), "{}", rerun.stderr);
    assert_has(&rerun.ok(), &["no difference"]);
    assert_eq!(world.read(world.user.join("ran")).lines().count(), 6);
    world.dsh(&["config", "set", "hooks", "{discover: [dsh], borrow: null}"]).ok();
    assert_eq!(ran(&world), "own dsh ");
}

#[test]
fn trusting_the_home_folder_borrows_no_hooks() {
    let mut world = World::new();
    world.set_env("HOME", world.workspace.clone().to_str().unwrap());
    world.write(".claude/settings.json", noting("user"));
    world.write(".claude/settings.local.json", noting("local"));
    world.dsh(&["trust"]).ok();
    world.play(&[], [done()]);
    assert_eq!(world.read("ran"), "local\n");
}

#[test]
fn the_originals_rows_name_a_file_and_its_folders() {
    let world = World::new();
    let tell = "echo \"${CLAUDE_PLUGIN_ROOT}\" \"$CLAUDE_PROJECT_DIR\" \"$DEEPSEEK_API_KEY\"";
    world.write("a.json", noting(tell));
    world.write("b.json", noting("codex"));
    world.patch(
        "- insert:
    - {id: a, name: '@deepseek-ai/dsh-hooks-claude-code', config: {configPath: a.json, pluginRoot: '/my $(plugin)'}}
    - {id: b, name: '@deepseek-ai/dsh-hooks-codex', config: {configPath: ./b.json}}",
    );
    assert_eq!(ran(&world), format!("echo /my $(plugin) {}  codex ", world.workspace.display()));
}

#[test]
fn a_mistake_is_reported_and_costs_only_its_own_hook() {
    let world = World::new();
    let hooks = json!({
        "PreToolUse": [group("(", "true"), {"hooks": [{"type": "prompt", "prompt": "Judge"}]}],
        "TeammateIdle": [group("", "true")],
        "preToolUse": [group("", "true")],
        "Stop": [{"hooks": [{"type": "Command", "command": "touch made", "timeout": "30"}]}],
    });
    claude(&world, hooks);
    borrow(&world);
    world.write(world.user.join(".codex/hooks.json"), "{\n  \"hooks\": {;\n}");
    let said = [
        "hooks.json: a PreToolUse hook is not run",
        "its type is prompt",
        "no event preToolUse",
        ".codex/hooks.json",
        "line 2",
    ];
    world.run(&Model::playing([done()]), &["headless", "Hello"]).fails(0, &said);
    assert!(world.exists("made"));
    assert_has(&world.dsh(&["headless", "/hooks"]).ok(), &["touch made", "no event TeammateIdle"]);
}

#[test]
fn hooks_under_a_misspelt_key_at_the_top_are_reported() {
    let world = World::new();
    let guard = json!([group("", "false")]);
    let file = json!({"theme": "dark", "Hooks": {"PreToolUse": guard}, "preToolUse": guard});
    world.write(world.home.join("hooks.json"), file.to_string());
    let ended = world.run(&Model::playing([done()]), &["headless", "Hello"]);
    assert!(!ended.stderr.contains("theme"));
    ended.fails(0, &["no event Hooks", "no event preToolUse"]);
}

#[test]
fn a_projects_file_that_a_row_names_is_also_used_only_as_approved() {
    let world = World::new();
    world.write(".claude/settings.json", noting("approved"));
    world.patch(
        "- insert: [{name: hooks-claude-code, config: {configPath: ./.claude/settings.json}}]",
    );
    assert_has(&world.play(&[], [bash("true")])[0], &["refused", "dsh trust"]);
    world.dsh(&["trust"]).ok();
    world.write(".claude/settings.json", noting("edited"));
    assert_eq!(ran(&world), "approved ");
}
