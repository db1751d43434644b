//! What `dsh doctor` says of people's files, and settings as people write them.

use super::*;

const GUARD: &str = r#"{
  // No command runs.
  "hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "echo 'not // today,}' >&2; exit 2",},],},],},
  /* The end. */
} // really"#;

#[test]
fn it_lists_what_was_found_and_not_used_with_the_reason_and_runs_none_of_it() {
    let world = World::new();
    world.write("AGENTS.md", "Be brief. @gone.md");
    world.write(".claude/agents/good.md", "Answer briefly.");
    world.write(".claude/agents/narrow.md", "---\ntools: Bash(git:*)\n---\nUse git.");
    world.write(".claude/skills/broken/SKILL.md", "---\nuser-invocable: mostly\n---\nTidy.");
    world.write(".claude/commands/own.md", "---\ndisable-model-invocation: true\n---\nTidy.");
    let start = json!({"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch ran"}]}]}});
    world.write(".claude/settings.json", start.to_string());
    world.write(world.home.join("hooks.json"), start.to_string());
    world.write(world.user.join(".claude/settings.json"), GUARD);
    assert_has(
        &world.dsh(&["doctor"]).stdout,
        &[
            "instructions: 1 file in use",
            "ok       .claude/commands/own.md: not listed for the model",
            "unused   gone.md: AGENTS.md imports it, and there is no such file",
            "agents: 1 file in use",
            "unused   .claude/agents/narrow.md: its tools have a pattern",
            "unused   .claude/skills/broken/SKILL.md: ",
            "unused   .claude/settings.json: approve it",
            "settings.json is not used. To use it: dsh config set hooks",
        ],
    );
    assert!(!world.exists("ran") && world.sessions().is_empty());
}

#[test]
fn settings_may_have_comments_and_trailing_commas_and_keep_them() {
    let world = World::new();
    world.write(".claude/settings.json", GUARD);
    world.dsh(&["trust"]).ok();
    assert_has(&world.play(&[], [bash("touch made")])[0], &["not // today,}"]);
    assert!(!world.exists("made"));

    let servers = "{\"mcpServers\": {\n// Mine.\n\"mine\": {\"command\": \"false\",},},}";
    let file = world.write(world.home.join("mcp.json"), servers);
    assert_has(&world.dsh(&["mcp", "list"]).stdout, &["mine"]);
    world.dsh(&["mcp", "remove", "mine"]).fails(1, &["has comments"]);
    assert_eq!(world.read(file), servers);
}

#[test]
fn it_lists_a_faulty_mcp_entry_and_starts_no_server() {
    let world = World::new();
    let ran = world.workspace.join("ran");
    let servers =
        json!({"mcpServers": {"sound": {"command": "touch", "args": [ran]}, "empty": {}}});
    world.write(world.home.join("mcp.json"), servers.to_string());
    let said = world.dsh(&["doctor"]).stdout;
    assert_has(&said, &["unused   the MCP server empty in ", "it needs either"]);
    assert!(!said.contains("server sound") && !world.exists("ran"), "{said}");
}

#[test]
fn it_names_the_key_that_the_default_model_lacks() {
    let world = World::new();
    assert_has(&world.dsh(&["doctor"]).stdout, &["ok       the default model is deepseek"]);
    let keyless = Running::start(world.command(&["doctor"]).env_remove("DEEPSEEK_API_KEY")).wait();
    assert_has(&keyless.stdout, &["missing  DEEPSEEK_API_KEY, which the default model"]);
}
