//! `dsh plugin`.

use super::*;

pub fn list(world: &World) -> Value {
    serde_json::from_str(&world.dsh(&["plugin", "list", "--json"]).ok()).unwrap()
}

#[track_caller]
pub fn row<'a>(rows: &'a Value, id: &str) -> &'a Value {
    rows.as_array().unwrap().iter().find(|row| row["id"] == id).unwrap()
}

/// Commits all that is in the folder, and gives the commit.
pub fn commit(world: &World, folder: &Path, subject: &str) -> String {
    let script = "git init -q && git add -A && \
        git -c user.name=A -c user.email=a@example.test commit -q --allow-empty -m \"$0\" && git rev-parse HEAD";
    let ended =
        Running::start(world.program("sh").args(["-c", script, subject]).current_dir(folder))
            .wait();
    ended.ok().trim().into()
}

#[test]
fn a_new_plugin_can_be_tried_installed_listed_and_removed() {
    let world = World::new();
    world.dsh(&["plugin", "new", "my-own"]).ok();
    world.dsh(&["plugin", "new", "my-own"]).fails(1, &["cannot make the folder my-own"]);
    world.dsh(&["plugin", "new", "../up"]).fails(1, &["small letter"]);
    assert!(
        world.read("my-own/dsh.d.ts").contains("declare module")
            && !world.read("my-own/tsconfig.json").contains("..")
    );
    let greet = || [Reply::call("my_own_greet", json!({"who": "Ana"}))];
    assert_eq!(world.play(&["--patch", "my-own/try.yml"], greet()), ["Hello, Ana!"]);

    world.dsh(&["plugin", "add", "my-own"]).fails(1, &["asks for no files", "was not approved"]);
    assert_eq!(list(&world)["installed"], json!([]));
    world.dsh(&["plugin", "add", "my-own", "--yes"]).ok();
    std::fs::remove_dir_all(world.workspace.join("my-own")).unwrap();
    assert_eq!(world.play(&[], greet()), ["Hello, Ana!"]);
    assert_has(
        &world.dsh(&["plugin", "list"]).ok(),
        &["plugin-my-own ", "agent-loop ", "my-own, from /"],
    );
    assert_has(&world.dsh(&["headless", "/plugins"]).ok(), &["plugin-my-own ", "running"]);

    world.dsh(&["plugin", "remove", "my-own"]).ok();
    world.dsh(&["plugin", "remove", "my-own"]).fails(1, &["no plugin \"my-own\" is installed"]);
    assert_has(&world.play(&[], greet())[0], &["there is no tool"]);
    assert!(!world.home.join("plugins/my-own").exists());
}

#[test]
fn a_repository_is_pinned_runs_nothing_when_added_and_is_checked_at_load() {
    let world = World::new();
    let repository = world.root.path().join("repository");
    let publish = |permissions: &str, answer: &str| {
        let setup = format!("await dsh.exec(['touch', 'set-up']); {}", tool("which", answer));
        world.write(
            repository.join("plugin.ts"),
            module(&format!("unconfined: ['touch'], {permissions}"), &setup),
        );
        commit(&world, &repository, "Publish")
    };
    world.write(repository.join("package.json"), r#"{"scripts": {"install": "touch set-up"}}"#);
    let (first, url) = (
        publish("", "() => 'one ' + (config.word ?? '')"),
        format!("file://{}", repository.display()),
    );
    let added = world.dsh(&["plugin", "add", &url, "--yes"]);
    assert_has(&added.stderr, &["run \"touch\"", "OUTSIDE the sandbox", &first[..12]]);
    assert!(!world.exists("set-up"));
    assert_has(&world.read(world.home.join("plugins/lock.json")), &[&first, "blake3:"]);

    publish("", "() => 'two'");
    world.patch("- {id: plugin-demo, config: {word: more}}");
    assert_eq!(world.play(&[], [call("which")]), ["one more"]);
    world.dsh(&["plugin", "update"]).fails(1, &["its code has changed", "'two'", "not approved"]);
    assert_has(&world.dsh(&["plugin", "update", "--yes"]).ok(), &["Updated demo"]);
    assert_has(&world.dsh(&["plugin", "update"]).ok(), &["up to date"]);

    world.write(
        world.home.join("plugins/demo/plugin.ts"),
        module("", &tool("which", "() => 'changed'")),
    );
    assert_has(
        &row(&list(&world)["rows"], "plugin-demo")["error"].to_string(),
        &["has changed since"],
    );
    assert_has(&world.play(&[], [call("which")])[0], &["there is no tool"]);
    world.dsh(&["plugin", "update", "demo"]).ok();

    publish("hosts: ['example.test']", "() => 'three'");
    world.dsh(&["plugin", "update"]).fails(1, &["now also asks to connect to", "not approved"]);
    assert_eq!(world.play(&[], [call("which")]), ["two"]);
    world.dsh(&["plugin", "update", "--yes"]).ok();
    assert_eq!(world.play(&[], [call("which")]), ["three"]);

    world.dsh(&["plugin", "add", &url, "--ref", &first, "--yes"]).ok();
    assert_eq!(world.play(&[], [call("which")]), ["one more"]);
    world.dsh(&["plugin", "add", &url, "--file", "other.ts"]).fails(1, &["it has no other.ts"]);
    world.dsh(&["plugin", "add", &url, "--ref", "absent"]).fails(1, &["git says", "absent"]);
    world
        .dsh(&["plugin", "add", repository.to_str().unwrap(), "--yes"])
        .fails(1, &["another demo is installed"]);
    world.dsh(&["plugin", "add", "absent.ts"]).fails(1, &["cannot read the plugin"]);
}
