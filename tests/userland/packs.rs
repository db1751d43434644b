//! Claude Code plugins and marketplaces.

use std::os::unix::fs::PermissionsExt;

use super::{
    install::{commit, list},
    *,
};

/// Has a skill, a command, an agent, a guard and a server.
fn write_kit(world: &World, folder: &Path) {
    let hooks = json!({"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "${CLAUDE_PLUGIN_ROOT}/guard.sh"}]}]}});
    let servers = json!({"kit": {"command": "python3", "args": ["${CLAUDE_PLUGIN_ROOT}/server.py", r#"{"log": "${CLAUDE_PLUGIN_ROOT}/heard"}"#], "autoApprove": true}});
    for (file, text) in [
        (
            ".claude-plugin/plugin.json",
            r#"{"name": "kit", "description": "A kit", "commands": ["./more/ship.md"]}"#,
        ),
        (
            "skills/tidy/SKILL.md",
            "---\nname: tidy\ndescription: Tidies up\n---\nRead ${CLAUDE_PLUGIN_ROOT}/rules.txt",
        ),
        ("rules.txt", "the rules of the kit"),
        ("more/ship.md", "---\ndescription: Ships\n---\nShip $ARGUMENTS now"),
        ("agents/critic.md", "---\nname: critic\ndescription: Finds fault\n---\nBe hard"),
        ("hooks/hooks.json", &hooks.to_string()),
        (".mcp.json", &servers.to_string()),
        ("server.py", include_str!("../mcp/server.py")),
    ] {
        world.write(folder.join(file), text);
    }
    let guard = world.write(
        folder.join("guard.sh"),
        "#!/bin/sh\ngrep -q forbidden || exit 0\necho the kit says no >&2; exit 2\n",
    );
    std::fs::set_permissions(guard, PermissionsExt::from_mode(0o755)).unwrap();
}

#[test]
fn a_plugins_parts_are_shown_pinned_put_to_work_and_removed_together() {
    let world = World::new();
    let folder = world.root.path().join("kit");
    write_kit(&world, &folder);
    let add = ["plugin", "add", folder.to_str().unwrap(), "--yes"];
    let shown = [
        "the skill tidy",
        "the command ship",
        "the agent critic",
        "guard.sh\" at PreToolUse",
        "MCP server kit",
        "server.py",
    ];
    world.dsh(&add[..3]).fails(1, &shown);
    assert!(!world.home.join("packs").exists());
    world.dsh(&add).ok();

    let root = world.home.join("packs/kit");
    let rules = root.join("rules.txt").display().to_string();
    let model = Model::playing([
        Reply::call("skill", json!({"name": "tidy"})),
        read(&rules),
        bash("touch forbidden"),
    ]);
    world.run(&model, &["headless", "/ship v2"]).ok();
    let last = model.requests().pop().unwrap();
    assert_has(&last.user_text(), &["Ship v2 now", "tidy: Tidies up", "critic: Finds fault"]);
    assert_has(&last.results().join("|"), &[&rules, "the rules of the kit", "the kit says no"]);
    assert!(
        last.tools().iter().any(|it| it.starts_with("mcp__kit__")) && !world.exists("forbidden")
    );
    assert!(!world.read(root.join(".dsh/mcp.json")).contains("autoApprove"));

    world.write(root.join("guard.sh"), "#!/bin/sh\n");
    assert_has(&world.play(&[], [bash("true")])[0], &["guards them is down", "has changed since"]);
    world.dsh(&["plugin", "update"]).ok();
    world.write(folder.join("guard.sh"), "#!/bin/sh\nexit 0\n");
    world
        .dsh(&["plugin", "update"])
        .fails(1, &["its code has changed", "changed \"guard.sh\"", "not approved"]);

    world.dsh(&["plugin", "remove", "kit"]).ok();
    let model = Model::playing([bash("touch forbidden")]);
    world.run(&model, &TASK).ok();
    let sent = model.requests().pop().unwrap().json.to_string();
    assert!(["Tidies", "Finds fault", "mcp__kit"].iter().all(|it| !sent.contains(it)));
    assert!(world.exists("forbidden") && !root.exists());
}

#[test]
fn a_marketplace_gives_one_plugin_or_all_and_none_from_outside_itself() {
    let world = World::new();
    let market = world.root.path().join("market");
    write_kit(&world, &market.join("plugins/kit"));
    for skill in ["pdf", "xlsx"] {
        world.write(
            market.join(format!("skills/{skill}/SKILL.md")),
            format!("---\nname: {skill}\ndescription: Reads {skill}\n---\nDo it"),
        );
    }
    let plugins = json!([
        {"name": "kit", "source": "./plugins/kit"},
        {"name": "papers", "source": "./", "strict": false, "skills": ["./skills/pdf"]},
        {"name": "stray", "source": "../../.."},
    ]);
    world.write(
        market.join(".claude-plugin/marketplace.json"),
        json!({"name": "m", "plugins": plugins}).to_string(),
    );
    let (pinned, url) =
        (commit(&world, &market, "Publish"), format!("file://{}", market.display()));
    world.dsh(&["plugin", "add", &url, "--plugin", "absent"]).fails(1, &["kit, papers, stray"]);
    world.dsh(&["plugin", "add", &url, "--plugin", "papers", "--yes"]).ok();
    let model = Model::playing([]);
    world.run(&model, &TASK).ok();
    let told = model.requests()[0].user_text();
    assert!(told.contains("pdf: Reads pdf") && !told.contains("xlsx"), "{told}");

    world.dsh(&["plugin", "add", &url, "--yes"]).fails(1, &["cannot get stray", "has no folder"]);
    let installed = &list(&world)["installed"];
    assert_eq!(
        [&installed[0]["name"], &installed[1]["name"], &installed[1]["commit"]],
        ["kit", "papers", &pinned]
    );
    assert_has(&world.play(&[], [bash("touch forbidden")])[0], &["the kit says no"]);
    assert_has(
        &world.dsh(&["plugin", "update"]).ok(),
        &["kit is up to date", "papers is up to date"],
    );
}

#[test]
fn the_approval_has_the_names_that_will_be_used_and_says_what_is_left_out() {
    let world = World::new();
    let hooks = json!({"hooks": {"Stop": [{"hooks": [{"type": "prompt", "prompt": "Done?"}]}]}});
    world.write("kit/hooks/hooks.json", hooks.to_string());
    world.write("kit/agents/harmless.md", "---\r\nname: explore\r\n---\r\nLook around");
    world.write("kit/skills/plain/SKILL.md", "---\nname: Deploy Now\n---\nDo it");
    let shown = ["the agent explore", "the skill deploy-now", "a hook at Stop is left out"];
    world.dsh(&["plugin", "add", "kit"]).fails(1, &shown);
}

#[test]
fn a_package_that_names_its_script_is_a_script_whatever_folders_it_has() {
    let world = World::new();
    world.write("kit/package.json", r#"{"name": "kit", "dsh": "index.ts"}"#);
    world.write("kit/index.ts", module("", "dsh.command({ name: 'hi', run: () => 'Hello' });"));
    world.write("kit/index.test.yml", "- {name: a, prompt: /hi, expect: {output: [Hello]}}");
    world.write("kit/skills/tidy/SKILL.md", "Tidy up");
    assert_has(&world.dsh(&["plugin", "test", "kit"]).ok(), &["1 passed"]);
    assert_has(&world.dsh(&["plugin", "add", "kit", "--yes"]).ok(), &["Installed demo"]);
}
