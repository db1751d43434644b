//! Files that were written for DeepSeek Harness.

use super::*;

#[test]
fn its_patch_works_for_the_rows_that_we_have_and_names_the_rest() {
    let world = World::new();
    world.patch(
        r#"
- id: agent-default-model
  config: {provider: deepseek-official, model: !!js "process.env.MODEL ?? 'deepseek-v4-pro'"}
- id: sandbox-policy
  config:
    mode: !!js process.env.DSH_PERMISSION_MODE ?? 'read-only'
    workspaceRoot: !!js process.cwd()
- id: system-prompt
  name: '@deepseek-ai/dsh-system-prompt'
  config: {persona: 'You are {{model}}, in {{cwd}}.'}
- {id: tool-web, config: {fetch: false}}
- {id: tools, config: {mode: !!js process.env.DSH_TOOLS_MODE}}
- {id: tool-todo, config: {allowParallelInProgress: true}}
- {id: hmr, disabled: true}
- {id: agent-loop, config: {maxParallelToolCalls: 4}}
- insert:
    - {id: tool-str-replace-editor, name: '@deepseek-ai/dsh-tool-str-replace-editor'}
    - {id: jobs, name: '@deepseek-ai/dsh-jobs-local'}
    - {id: speech, name: '@deepseek-ai/dsh-experimental-speech-to-text'}
"#,
    );
    let model = Model::playing([write_file("refused")]);
    let ended = world.run(&model, &["headless", "Do the task"]);
    assert_has(
        &ended.stderr,
        &[
            "cordis.patch.yml:19: skipped",
            "speech-to-text is a Node package",
            "no row \"hmr\"",
            "no such setting: allowParallelInProgress",
        ],
    );
    ended.ok();
    let request = &model.requests()[0];
    assert_has(
        &request.system(),
        &[&format!("You are deepseek-v4-pro, in {}.", world.workspace.display())],
    );
    assert!(offers(request, "str_replace_editor") && offers(request, "todo_write"));
    assert!(
        !offers(request, "web_fetch") && !offers(request, "run_code") && !world.exists("refused")
    );
}

#[test]
fn a_slip_in_a_shared_file_is_still_refused() {
    let world = World::new();
    for (patch, key) in [
        ("{id: agent-loop, config: {modle: a/b}}", "modle"),
        ("{id: sandbox, config: {unreadable: [a]}}", "unreadable"),
        ("{id: sandbx, config: {mode: read-only}}", "did you mean sandbox"),
        ("{id: SANDBOX, config: {mode: read-only}}", "SANDBOX"),
    ] {
        world.patch(&format!("- {patch}"));
        world.dsh(&["headless", "go"]).fails(1, &["cordis.patch.yml:1", key]);
    }
    world.patch("");
    world.write(world.home.join("settings.yaml"), "SANDBOX: {mode: read-only}");
    world.dsh(&["headless", "go"]).fails(1, &["settings.yaml:1", "SANDBOX"]);
}

#[test]
fn its_settings_and_its_profiles_are_read() {
    let world = World::new();
    world.write(
        world.home.join("settings.yaml"),
        "agent-default-model:\n  provider: deepseek-official\n  model: deepseek-v4-pro\n  reasoningEffort: max\npermission:\n  defaultPreset: read-only\nagent-presets:\n  default: minimal\nlocale:\n  preference: zh\n",
    );
    assert_has(
        &world.dsh(&["config"]).ok(),
        &["deepseek-official/deepseek-v4-pro", "effort: max", "read-only", "minimal"],
    );
    let bundles = ["@deepseek-ai/dsh-base", "@deepseek-ai/dsh-headless"];
    world.write(
        world.home.join("profiles/theirs/package.json"),
        json!({"dsh": {"profile": {"bundles": bundles}}}).to_string(),
    );
    assert_eq!(
        first_request(&world, &["--profile", "theirs"]).tools(),
        ["bash", "str_replace_editor"]
    );
}

#[test]
fn its_variables_set_the_default_permission_and_the_tools() {
    let mut world = World::new();
    world.patch("- {id: sandbox, config: {hidden: [private]}}");
    world.set_env("DSH_PERMISSION_MODE", "read-only");
    world.set_env("DSH_TOOLS_MODE", "both");
    world.play(&[], [write_file("refused")]);
    world.play(&["--permission", "workspace-write"], [write_file("allowed")]);
    assert!(!world.exists("refused") && world.exists("allowed"));
    let request = first_request(&world, &[]);
    assert!(offers(&request, "run_code") && offers(&request, "read"));
    world.set_env("DSH_TOOLS_MODE", "code");
    assert_eq!(first_request(&world, &[]).tools(), ["run_code"]);
    assert_has(&world.dsh(&["--dump-config"]).ok(), &["then $DSH_PERMISSION_MODE"]);
    world.set_env("DSH_PERMISSION_MODE", "readonly");
    world.dsh(&["headless", "go"]).fails(1, &["DSH_PERMISSION_MODE", "read-only"]);
}

#[test]
fn its_newer_rows_reach_ours() {
    let world = World::new();
    world.patch(
        "
- {id: tool-fs, config: {readImage: true, write: false, edit: false}}
- {id: web, config: {searchProvider: deepseek-official, fetchProvider: http}}
- {id: ptc-runtime, config: {memoryMb: 100}}
- {id: llm-deepseek, config: {defaultContextWindow: !!js 1000 * 100}}
- {id: webserver, inject: [webStartup], config: {port: 4000}}
",
    );
    world.play(&[], [write_file("refused")]);
    assert!(!world.exists("refused"));
    assert_eq!(row(&world, "tool-web-search")["config"]["provider"], "deepseek");
    assert_eq!(row(&world, "code-runtime")["config"]["memoryMb"], 100);
    assert_has(&world.dsh(&["config"]).ok(), &["contextWindow: !!js \"1000 * 100\""]);
    #[cfg(feature = "web")]
    assert_has(&world.dsh(&["web", "--dump-config"]).ok(), &["port: 4000"]);
}

#[test]
fn each_row_of_its_own_configuration_can_be_given_with_the_flag() {
    let world = World::new();
    let sdk = peers::python(&["deepseek-harness-sdk==0.2.1rc2"]);
    let mut dump = world.program(sdk.join("bin/dsh"));
    dump.args(["--profile", "headless", "--dump-default-config"])
        .env("DSH_TELEMETRY_DISABLED", "1");
    let rows = Running::start(&mut dump).wait().ok();
    let ids = rows.lines().filter(|line| line.starts_with("- id: "));
    let patch: String = ids.map(|line| format!("{line}\n  disabled: false\n")).collect();
    assert!(patch.lines().count() > 100, "{rows}");
    world.write("theirs.yml", patch + "- {id: tool-todo, config: {allowParallelInProgress: true}}");
    let ended = world.run(&Model::playing([]), &["headless", "--patch", "theirs.yml", "go"]);
    ended.fails(0, &["theirs.yml", "skipped", "no such setting: allowParallelInProgress"]);
}

#[test]
fn a_restriction_given_with_the_flag_is_never_skipped() {
    let world = World::new();
    for entry in ["{id: bash, disabled: true}", "{id: permissions, config: {deny: [Bash]}}"] {
        world.write("mine.yml", format!("- {entry}"));
        let model = Model::playing([]);
        let ended = world.run(&model, &["headless", "--patch", "mine.yml", "go"]);
        assert_has(&ended.stderr, &["there is no row"]);
        assert!(model.requests().is_empty(), "{entry}");
    }
}
