//! `dsh demo`.

use super::*;

#[test]
fn the_demo_needs_no_key_and_really_fixes_crashes_resumes_and_forks() {
    let mut world = World::new();
    let mut demo = world.command(&["demo"]);
    let ended =
        Running::start(demo.env_remove("DEEPSEEK_API_KEY").env("TMPDIR", &world.workspace)).wait();
    assert!(!ended.stderr.contains("dsh:"), "{}", ended.stderr);
    let shown = ended.ok();
    assert_has(
        &shown,
        &[
            "scripted",
            "interrupted",
            "dividing by zero",
            "not 15",
            "The runs part",
            "no difference",
        ],
    );
    assert!(std::fs::read_dir(&world.home).unwrap().next().is_none());

    let mut made = std::fs::read_dir(&world.workspace).unwrap().map(|entry| entry.unwrap().path());
    let stage = made.find(|path| path.join("project").exists()).unwrap();
    (world.workspace, world.home) = (stage.join("project"), stage.join("home"));
    assert!(!world.program("bash").arg("test.sh").output().unwrap().status.success());
    assert_eq!(world.read("soak.log"), "started\n");
    let all: Value =
        serde_json::from_str(&world.dsh(&["sessions", "--all", "--json"]).ok()).unwrap();
    world.workspace = all[0]["cwd"].as_str().unwrap().into();
    assert!(world.workspace.starts_with(stage.join("retry")));
    assert!(world.program("bash").arg("test.sh").output().unwrap().status.success());
    assert_eq!(world.sessions().len(), 1);
}
