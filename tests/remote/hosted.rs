//! A machine that a script plugin serves: the example `hosted-sandbox.ts`, and a stand-in for its service.

use std::os::unix::fs::PermissionsExt;

use super::*;

const TOKEN: &str = "made-up-sandbox-token";

/// Runs the service until it is dropped, with the plugin mounted in the world's home.
pub fn serve(world: &World) -> Running {
    let (home, dsh) = (world.root.path().join("hosted"), world.command(&[]));
    std::fs::create_dir(&home).unwrap();
    let mut service = world.program("python3");
    service.arg(repository().join("tests/remote/hosted.py")).arg(dsh.get_program()).arg(TOKEN);
    let service =
        Running::start(service.env("HOME", home).env_remove("DSH_HOME").env("PLACE", "hosted"));
    wait_until("the service listens", || service.stdout().ends_with('\n'));
    let config = json!({"address": format!("http://localhost:{}", service.stdout().trim())});
    let plugin = repository().join("examples/plugins/hosted-sandbox.ts");
    world.patch(
        &json!([{"insert": [{"id": "hosted", "name": plugin, "config": config}]}]).to_string(),
    );
    let keys = world
        .write(world.home.join(".credentials.yaml"), format!("refs:\n  SANDBOX_TOKEN: {TOKEN}\n"));
    std::fs::set_permissions(keys, PermissionsExt::from_mode(0o600)).unwrap();
    service
}

#[test]
fn a_session_works_on_the_machine_that_a_plugin_serves() {
    let world = World::new();
    let _service = serve(&world);
    let cwd = world.workspace.to_str().unwrap();
    let results = world.play(
        &["--remote", "plugin:hosted", "--cwd", cwd],
        [bash("echo in $PLACE > made"), read("made")],
    );
    assert_has(&results[1], &["in hosted"]);
    let absent = ["headless", "--remote", "plugin:other", "--cwd", cwd, "Go"];
    world.dsh(&absent).fails(1, &["no running plugin serves the machine other"]);
}

#[test]
fn a_session_works_on_a_machine_that_a_plugin_reaches_through_a_command() {
    let world = World::new();
    let dsh = world.command(&[]).get_program().to_str().unwrap().to_owned();
    let source = format!(
        "export default {{ name: 'piped', permissions: {{ unconfined: ['env'] }}, setup(dsh) {{
            dsh.machine({{ name: 'piped', connect: (link) => link.spawn({}) }});
        }} }};",
        json!(["env", "PLACE=piped", dsh, "--worker"])
    );
    let plugin = world.write(world.home.join("piped.js"), source);
    world.patch(&json!([{"insert": [{"id": "piped", "name": plugin}]}]).to_string());
    let flags = ["--remote", "plugin:piped", "--cwd", world.workspace.to_str().unwrap()];
    assert_has(&world.play(&flags, [bash("echo in $PLACE")])[0], &["in piped"]);
}
