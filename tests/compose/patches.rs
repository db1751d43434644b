//! What a patch can say.

use super::*;

#[test]
fn a_merge_keeps_the_other_keys_and_a_null_removes_one() {
    let world = World::new();
    world.patch("- {id: sandbox, config: {mode: read-only, network: true, hidden: [a]}}\n- {id: sandbox, merge: {network: null, hidden: [b]}}");
    assert_eq!(row(&world, "sandbox")["config"], json!({"mode": "read-only", "hidden": ["b"]}));
}

#[test]
fn a_group_takes_rows_and_turns_them_off_together() {
    let world = World::new();
    let group = "- insert:\n  - {id: mine, name: 'cordis:group', group: true, config: [{id: one, name: tool-terminal}]}\n- {id: mine, insert: [{id: two, name: tool-str-replace-editor}]}\n";
    world.patch(group);
    assert!(offers(&first_request(&world, &[]), "str_replace_editor"));
    let rows = dumped(&world, &["--dump-config"]);
    assert_eq!(rows.iter().find(|row| row["id"] == "mine").unwrap()["config"][1]["id"], "two");
    world.patch(&format!("{group}- {{id: mine, disabled: true}}"));
    assert!(!offers(&first_request(&world, &[]), "str_replace_editor"));
    assert_eq!(row(&world, "one")["enabled"], false);
}

#[test]
fn a_row_waits_for_what_it_is_told_to_inject() {
    let world = World::new();
    world.patch("- {id: tool-todo, inject: [jobs]}\n- {id: jobs, disabled: true}");
    assert!(!offers(&first_request(&world, &[]), "todo_write"));
    assert_has(row(&world, "tool-todo")["waitsFor"].as_str().unwrap(), &["needs the seam jobs"]);
    world.write("p.yml", "- {id: tool-todo, inject: [job]}");
    world.patch("");
    world.dsh(&["headless", "--patch", "p.yml", "go"]).fails(1, &["p.yml:1", "did you mean jobs"]);
}

#[test]
fn intercept_and_isolate_give_some_rows_a_provider_of_their_own() {
    for patch in [
        "- {id: tool-fs, intercept: {sandbox: {mode: read-only}}}",
        "- {id: tool-fs, inject: {sandbox: {mode: read-only}}}",
        "- {id: tool-fs, isolate: {sandbox: strict}}\n- insert: [{id: strict, name: sandbox, isolate: {sandbox: strict}, config: {mode: read-only}}]",
        "- {id: tool-fs, disabled: true}\n- insert: [{id: own, group: true, isolate: {sandbox: true}, config: [{id: strict, name: sandbox, config: {mode: read-only}}, {id: files, name: tool-fs}]}]",
    ] {
        let world = World::new();
        world.patch(patch);
        let results = world.play(&[], [write_file("by-tool"), bash("touch by-command")]);
        assert!(!world.exists("by-tool") && world.exists("by-command"), "{patch}: {results:?}");
    }
}

#[test]
fn a_sessions_own_permission_does_not_lift_an_intercept() {
    let world = World::new();
    world.patch("- {id: tool-fs, intercept: {sandbox: {mode: read-only}}}");
    let calls = [write_file("by-tool"), bash("touch by-command")];
    world.play(&["--permission", "workspace-write"], calls);
    assert!(!world.exists("by-tool") && world.exists("by-command"));
}

#[test]
fn a_patch_can_script_a_session_of_a_hundred_thousand_events() {
    let world = World::new();
    let answer = json!({"calls": [{"name": "read", "arguments": {"file_path": "f10"}}]});
    let config = json!({"models": {"long": vec![answer; 14_300]}});
    world.patch(&json!([{"id": "llm-scripted", "disabled": false, "config": config}]).to_string());
    world.dsh(&["config"]).ok();
}

#[test]
fn expressions_are_evaluated_for_a_run_and_left_alone_in_a_dump() {
    let mut world = World::new();
    world.set_env("WHO", "the reviewer");
    world.patch(
        "- id: system-prompt\n  config:\n    persona: !!js '`You are ${process.env.WHO} of ${dshHomePath(\"a\")}.`'\n\
         - id: tool-todo\n  disabled: !!js process.platform !== 'win32'\n\
         - id: agent-loop\n  config:\n    model: !!js process.env.UNSET\n\
         - id: tool-lsp\n  config: !!js nonesuch.field\n",
    );
    let request = first_request(&world, &[]);
    assert_has(
        &request.system(),
        &[&format!("You are the reviewer of {}/a.", world.home.display())],
    );
    assert!(!offers(&request, "todo_write"));
    let dump = world.dsh(&["--dump-config"]).ok();
    assert_has(&dump, &["model: !!js \"process.env.UNSET\""]);
    assert!(!dump.contains("the reviewer"));
    for (source, words) in [("require('fs')", "require"), ("(() => { for (;;); })()", "limit")] {
        world.patch(&format!("\n- {{id: system-prompt, config: {{persona: !!js \"{source}\"}}}}"));
        world.dsh(&["headless", "go"]).fails(1, &["cordis.patch.yml:2", words]);
    }
}

#[test]
fn no_dump_or_listing_shows_a_secret() {
    let world = World::new();
    world.patch(&format!(
        "- id: llm-pi-ai\n  config:\n    providers:\n      lab:\n        baseURL: http://ana:SECRET1@127.0.0.1:1/v1\n        apiKeyEnv: LAB_KEY\n        headers: {{x-tenant: SECRET2}}\n        apiKeyCommand: [login, --token, SECRET3, --api-key=SECRET4]\n        body: {{note: 'use {API_KEY}', password: !!js \"process.env.P ?? 'SECRET5'\"}}\n"
    ));
    for args in [&["--dump-config"][..], &["config"], &["config", "rows", "--json"]] {
        let shown = world.dsh(args).ok();
        assert!(!shown.contains("SECRET") && !shown.contains(API_KEY), "{shown}");
        assert_has(&shown, &["LAB_KEY", "(hidden)"]);
    }
    assert!(!world.dsh(&["--dump-default-config"]).ok().contains("LAB_KEY"));
    world.patch("- {id: llm-deepseek, config: {headers: {a: SECRET}}}}");
    let ended = world.dsh(&["--dump-config"]);
    ended.fails(1, &["cordis.patch.yml", "line 1"]);
    assert!(!ended.stderr.contains("SECRET"));
}

#[test]
fn a_secret_of_the_wrong_type_is_not_quoted() {
    let world = World::new();
    world.patch("- {id: llm-deepseek, config: {headers: 'Bearer SECRET'}}");
    let ended = world.dsh(&["--dump-config"]);
    ended.fails(1, &["cordis.patch.yml:1", "headers", "expected a map"]);
    assert!(!ended.stdout.contains("SECRET") && !ended.stderr.contains("SECRET"));
}

#[test]
fn the_schema_covers_each_rows_config_and_all_its_links_resolve() {
    let text = World::new().dsh(&["--dump-config-schema"]).ok();
    let schema: Value = serde_json::from_str(&text).unwrap();
    assert!(schema["$defs"]["agent-loop"]["properties"]["model"].is_object());
    for link in text.split("\"$ref\": \"#").skip(1).map(|rest| rest.split('"').next().unwrap()) {
        assert!(schema.pointer(link).is_some(), "{link}");
    }
}

#[test]
fn an_oversized_or_deeply_aliased_file_is_refused() {
    let laughs = (1..30).fold("a0: &a0 [x, x]\n".to_owned(), |text, n| {
        format!("{text}a{n}: &a{n} [*a{m}, *a{m}, *a{m}]\n", m = n - 1)
    });
    let wide = format!("a: &a {}\nb: [{}]\n", "x".repeat(500_000), "*a,".repeat(20_000));
    let deep = format!("a: {}{}\n", "[".repeat(5000), "]".repeat(5000));
    for text in [laughs, wide, deep, format!("a: {}\n", "x".repeat(1 << 20))] {
        let indented: String = text.lines().map(|line| format!("    {line}\n")).collect();
        for (file, head) in
            [("cordis.patch.yml", "- id: tool-lsp\n  config:\n"), ("settings.yaml", "ui-x:\n")]
        {
            let world = World::new();
            world.write(world.home.join(file), format!("{head}{indented}"));
            let ended = world.dsh(&["--dump-config"]);
            ended.fails(1, &[file]);
            assert!(ended.stdout.is_empty() && ended.stderr.len() < 1000, "{:.2000}", ended.stderr);
        }
    }
}

#[test]
fn a_profile_takes_bundles_of_its_own_and_extends_another() {
    let world = World::new();
    world.write(
        world.home.join("profiles/team/profile.yml"),
        "extends: headless\nbundles: [lean.yml]",
    );
    world.write(world.home.join("profiles/team/lean.yml"), "- {id: tool-todo, disabled: true}");
    world.write(world.home.join("profiles/mine/profile.yml"), "extends: team");
    assert!(!offers(&first_request(&world, &["--profile", "mine"]), "todo_write"));
    world.write(world.home.join("profiles/team/profile.yml"), "extends: mine");
    world.dsh(&["headless", "--profile", "mine", "go"]).fails(1, &["in a circle"]);
}

#[test]
fn every_seam_can_be_provided_by_another_row() {
    let world = World::new();
    let plugins = dsh::built_in_plugins();
    let provides =
        |row: &&Value| plugins.iter().any(|it| it.name == row["name"] && !it.provides.is_empty());
    let rows = dumped(&world, &["--dump-default-config"]);
    let providers: Vec<_> =
        rows.iter().filter(|row| row["disabled"] != true).filter(provides).collect();
    assert!(providers.len() > 12);
    let swap = |row: &&Value| {
        let other = json!({"id": format!("other-{}", row["id"].as_str().unwrap()), "name": row["name"], "config": row["config"]});
        [json!({"id": row["id"], "disabled": true}), json!({"insert": [other]})]
    };
    world.patch(&providers.iter().flat_map(swap).collect::<Value>().to_string());
    world.play(&[], [write_file("by-tool"), bash("touch by-command")]);
    assert!(world.exists("by-tool") && world.exists("by-command"));
}

#[test]
fn one_row_swaps_a_plugin_in_place() {
    let world = World::new();
    world.patch("- {id: tool-todo, use: tool-str-replace-editor}");
    let request = first_request(&world, &[]);
    assert!(offers(&request, "str_replace_editor") && !offers(&request, "todo_write"));
}

#[test]
fn a_failed_plugin_is_left_out_unless_it_is_a_guard() {
    let world = World::new();
    let broken = "{id: broken, name: llm-pi-ai, config: {providers: {a/b: {}}}";
    world.patch(&format!("- insert: [{broken}}}]"));
    world.play(&[], [write_file("first")]);
    assert!(world.exists("first"));
    world.patch(&format!("- insert: [{broken}, guard: true}}]"));
    let results = world.play(&[], [write_file("second")]);
    assert_has(&results[0], &["no tool may run", "broken failed"]);
    assert!(!world.exists("second"));
}

#[test]
fn no_tool_runs_while_the_sandbox_or_the_approval_is_down() {
    for id in ["sandbox", "approval"] {
        let world = World::new();
        world.patch(&format!(
            "- {{id: {id}, inject: [compaction]}}\n- {{id: compaction-basic, disabled: true}}"
        ));
        let todo = json!({"todos": [{"content": "Look", "status": "pending"}]});
        assert_has(
            &world.play(&[], [Reply::call("todo_write", todo)])[0],
            &["no tool may run", id],
        );
    }
}
