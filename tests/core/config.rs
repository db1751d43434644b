//! Profiles and patches.

use super::*;

const SCRIPT: &str = "- insert:\n    - id: mine\n      name: llm-scripted\n      config: {models: {hi: [{text: héllo}]}}\n- id: agent-loop\n  config: {model: scripted/hi}\n";

#[test]
fn a_patch_inserts_configures_and_disables_rows_however_it_was_saved() {
    let world = World::new();
    for text in [
        SCRIPT.to_owned(),
        format!("\u{feff}{}", SCRIPT.replace('\n', "\r\n")),
        format!("---\n# mine\n{SCRIPT}\n\n"),
    ] {
        world.write("my patch.yml", text);
        assert_eq!(
            world.dsh(&["--profile", "headless", "--patch", "my patch.yml", "say hello"]).ok(),
            "héllo\n"
        );
    }
    world.write("off.yml", "- {id: tool-bash, disabled: true}");
    let model = Model::playing([]);
    world.run(&model, &["headless", "--patch", "off.yml", "go"]).ok();
    assert!(!model.requests()[0].tools().contains(&"bash".into()));
}

#[test]
fn later_layers_win_and_the_dump_names_each_origin() {
    let world = World::new();
    world.patch("- {id: agent-loop, config: {model: home/model}}");
    world.write("a.yml", "# first\n- {id: agent-loop, config: {model: patch/model}}");
    world.write("empty.yml", "# nothing yet\n");
    let dump = world.dsh(&["--patch", "a.yml", "--patch", "empty.yml", "--dump-config"]).ok();
    assert!(dump.contains("cordis.patch.yml:1, then a.yml:2\n- id: agent-loop"), "{dump}");
    assert!(dump.contains("patch/model") && !dump.contains("home/model"));
}

#[test]
fn a_user_can_define_a_profile() {
    let world = World::new();
    world.write(world.home.join("profiles/mine/profile.yml"), "extends: headless");
    world.write(world.home.join("profiles/mine/cordis.patch.yml"), SCRIPT);
    assert_eq!(world.dsh(&["--profile", "mine", "say hello"]).ok(), "héllo\n");
    world
        .dsh(&["--profile", "nonesuch", "go on"])
        .fails(1, &["no profile \"nonesuch\"", "headless"]);
}

#[test]
fn a_bad_patch_names_its_cause_and_starts_nothing() {
    let world = World::new();
    let cases: [(&str, &[&str]); 10] = [
        ("- id: [", &["p.yml", "line 1"]),
        ("id: tool-bash", &["p.yml", "a list"]),
        ("\n- {id: tool-bsh, disabled: true}", &["p.yml:2", "did you mean tool-bash"]),
        ("- {id: tool-bash, disbled: true}", &["p.yml", "disbled"]),
        ("- insert: [{id: x, name: nonesuch}]", &["p.yml:1", "no plugin \"nonesuch\""]),
        ("- insert: [{id: tools, name: tools}]", &["p.yml:1", "already a row tools"]),
        (
            "- {id: agent-loop, config: {maxParallelToolCalls: many}}",
            &["p.yml:1", "maxParallelToolCalls"],
        ),
        ("- {id: agent-loop, config: {model: !env MODEL}}", &["p.yml", "env", "!!js"]),
        (
            "- {id: compaction-basic, config: {thresholdRatio: 80}}",
            &["p.yml:1", "thresholdRatio", "from 0.01 to 0.95"],
        ),
        ("- {id: agent-loop, disabled: true}", &["needs the seam agents"]),
    ];
    for (text, words) in cases {
        world.write("p.yml", text);
        world.dsh(&["headless", "--patch", "p.yml", "go"]).fails(1, words);
    }
    world.dsh(&["headless", "--patch", "missing.yml", "go"]).fails(1, &["cannot read missing.yml"]);
    assert_eq!(world.sessions(), [] as [Value; 0]);
}
