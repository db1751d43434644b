//! The settings and the keys, changed through the seam that every front end uses.

use std::{fs::File, os::unix::fs::PermissionsExt};

use super::*;

#[test]
fn a_setting_holds_for_new_sessions_and_the_file_keeps_its_comments() {
    let world = World::new();
    let file = world.write(world.home.join("settings.yaml"), "\u{feff}# Mine\r\nsandbox:\r\n  network: true\r\n\r\n# The look\r\nui-web: {theme: dark}\r\n");
    world.dsh(&["config", "permission", "read-only"]).ok();
    world.dsh(&["config", "model", "deepseek/deepseek-v4-pro", "--effort", "low"]).ok();
    world.dsh(&["config", "disable", "tool-todo"]).ok();
    assert_has(
        &world.read(&file),
        &[
            "# Mine\nsandbox:\n  network: true\n  mode: read-only\n\n# The look\nui-web: {theme: dark}\n",
        ],
    );
    assert!(!offers(&first_request(&world, &[]), "todo_write"));
    world.play(&[], [write_file("refused")]);
    assert!(!world.exists("refused"));
    let events = world.events();
    let chosen = &of_type(&events, "model/selection")[0]["data"];
    assert_eq!(
        (&chosen["model"], &chosen["reasoningEffort"]),
        (&json!("deepseek-v4-pro"), &json!("low"))
    );

    let earlier = world.session();
    world.dsh(&["config", "preset", "minimal"]).ok();
    assert!(!offers(&first_request(&world, &[]), "read"));
    assert!(offers(&first_request(&world, &["--preset", "standard"]), "read"));
    assert!(offers(&first_request(&world, &["--session-id", &earlier]), "read"));
}

#[test]
fn an_empty_settings_file_is_none() {
    let world = World::new();
    for text in ["", "\u{feff}", "# later\r\n", "---\n", "sandbox:\n"] {
        world.write(world.home.join("settings.yaml"), text);
        world.dsh(&["config", "set", "sandbox", "{network: true}"]).ok();
        assert_has(&world.dsh(&["config"]).ok(), &["network: true"]);
    }
}

#[test]
fn a_refused_change_saves_nothing() {
    let world = World::new();
    let cases: [(&[&str], &str); 13] = [
        (&["model", "nameless"], "PROVIDER/MODEL"),
        (&["model", "antropic/claude"], "did you mean anthropic"),
        (&["disable", "tool-bsh"], "did you mean tool-bash"),
        (&["set", "sandbox", "{mode: loose}"], "loose"),
        (&["set", "tool-todo", "{colour: red}"], "no such setting: colour"),
        (&["set", "nonesuch", "{a: 1}"], "no row"),
        (&["provider", "a/b", "{}"], "cannot name a provider"),
        (&["disable", "llm"], "needs the seam llm"),
        (&["disable", "configuration"], "cannot change"),
        (&["disable", "tui"], "is a front end"),
        (&["set", "tui", "{notify: seldom}"], "notify"),
        (&["set", "web", "{wallpaper: red}"], "no such setting: wallpaper"),
        (&["enable", "remote"], "both provide"),
    ];
    for (args, word) in cases {
        let refused = world.dsh(&[&["config"], args].concat());
        refused.fails(1, &[word]);
        assert!(!refused.stderr.contains("settings.yaml:"), "{}", refused.stderr);
        assert!(!world.home.join("settings.yaml").exists(), "{args:?}");
    }
}

#[test]
fn a_row_that_only_one_profile_has_is_changed_for_the_next_start_of_that_profile() {
    let world = World::new();
    let at_next_start = |profile: &str, id: &str| {
        let rows = dumped(&world, &["--profile", profile, "--dump-config"]);
        rows.into_iter().find(|row| row["id"] == id).unwrap()
    };
    world.dsh(&["config", "set", "tui", "{notify: false}"]).ok();
    assert_eq!(at_next_start("tui", "tui")["config"]["notify"], false);
    world.dsh(&["config", "set", "tui", "{notify: true}", "--profile", "tui"]).ok();
    assert_eq!(at_next_start("tui", "tui")["config"]["notify"], true);
    world.dsh(&["config", "set", "web", "{port: 4567}"]).ok();
    assert_eq!(at_next_start("web", "web")["config"]["port"], 4567);
    world.dsh(&["config", "disable", "acp-http"]).ok();
    assert_eq!(at_next_start("web", "acp-http")["disabled"], true);
    assert!(offers(&first_request(&world, &[]), "read"));
}

#[test]
fn turning_a_front_end_on_again_does_not_start_it() {
    let world = World::new();
    let file = world.write(world.home.join("settings.yaml"), "enabled: {tui: false}\n");
    world.dsh(&["config", "enable", "tui"]).ok();
    assert_has(&world.read(&file), &["tui: true"]);
}

#[test]
fn a_hidden_value_that_is_written_back_stays_as_it_was() {
    let world = World::new();
    world
        .dsh(&[
            "config",
            "provider",
            "lab",
            "{baseURL: 'http://127.0.0.1:1', headers: {a: SECRET}}",
        ])
        .ok();
    let shown = row(&world, "llm-pi-ai")["config"].to_string();
    world.dsh(&["config", "set", "llm-pi-ai", &shown.replace(":1", ":2")]).ok();
    assert_has(&world.read(world.home.join("settings.yaml")), &["127.0.0.1:2", "a: SECRET"]);
    world.dsh(&["config", "provider", "lab", "null"]).ok();
    assert!(!world.dsh(&["config"]).ok().contains("lab"));
}

#[test]
fn a_key_is_stored_privately_beside_the_others_and_then_used() {
    let mut world = World::new();
    let store = |world: &World, name: &str, key: &str| {
        let input = File::open(world.write("input", key)).unwrap();
        Running::start(world.command(&["config", "key", name]).stdin(input)).wait()
    };
    let (file, key) = (world.home.join(".credentials.yaml"), "sk-stored-0123456789abcdef");
    store(&world, "DEEPSEEK_API_KEY", key).fails(1, &["set in the environment"]);
    world.set_env("DEEPSEEK_API_KEY", "");
    store(&world, "DEEPSEEK_API_KEY", "two words").fails(1, &["not a key"]);
    store(&world, "A: b\nC", key).fails(1, &["name"]);
    store(&world, "DEEPSEEK_API_KEY", "old").ok();
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    world.write(&file, "version: 1\r\nrefs:\r\n    # Mine\r\n    OTHER: 0123\r\n    DEEPSEEK_API_KEY: old\r\nrecords: {}\r\n");
    store(&world, "DEEPSEEK_API_KEY", &format!("{key}\n")).ok();
    assert!(format!("{:?}", first_request(&world, &[]).headers).contains(key));
    world.dsh(&["config", "key", "DEEPSEEK_API_KEY", "--remove"]).ok();
    assert_eq!(world.read(&file), "version: 1\nrefs:\n    # Mine\n    OTHER: 0123\nrecords: {}\n");
}

#[test]
fn the_settings_outlast_a_run_of_the_original_which_renames_their_file() {
    let world = World::new();
    let file = world.write(world.home.join("settings.yaml"), "agent-presets: {default: minimal}\n");
    world.dsh(&["config", "permission", "read-only"]).ok();
    std::fs::rename(&file, file.with_extension("yaml.migrated")).unwrap();
    assert_has(&world.dsh(&["config"]).ok(), &["read-only", "minimal"]);
}
