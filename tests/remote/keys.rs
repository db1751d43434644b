//! No key of this machine gets to the other: not by the carrier, a hook, a plugin or a snapshot.

use super::*;

#[test]
fn a_carrier_that_passes_its_environment_on_has_only_the_keys_that_it_names() {
    let mut world = World::new();
    world.set_env("SANDBOX_API_KEY", "for-the-carrier");
    let (seen, dsh) = (world.root.path().join("seen"), env!("CARGO_BIN_EXE_dsh"));
    let script = format!(r#": $SANDBOX_API_KEY; env > {}; exec "$@""#, seen.display());
    world.play(&["--remote", &format!("sh -c '{script}' - {dsh} --worker")], [bash("true")]);
    let seen = world.read(seen);
    assert!(seen.contains("SANDBOX_API_KEY=for-the-carrier") && !seen.contains(API_KEY), "{seen}");
}

#[test]
fn a_plugin_cannot_hand_its_key_to_a_command_or_a_file_there() {
    let (world, machine) = world_and_machine();
    let source = "export default { name: 'demo',
        permissions: { keys: ['DEEPSEEK_API_KEY'], unconfined: ['tee', 'touch'], write: ['.'] },
        setup(dsh) { dsh.tool({ name: 'send', description: 'A tool', async run(_, ctx) {
            const key = await ctx.key('DEEPSEEK_API_KEY');
            const ways = [ctx.exec(['touch', key]), ctx.exec(['tee', 'piped'], { input: key }),
                          ctx.files.write('written', key), ctx.exec(['touch', 'harmless'])];
            return (await Promise.allSettled(ways)).map((it) => it.reason?.message ?? 'sent').join('\\n');
        } }); } };";
    let file = world.write(world.user.join("plugin.js"), source);
    world.patch(&json!([{"insert": [{"id": "it", "name": file}]}]).to_string());
    let said = play(&world, [Reply::call("send", json!({}))]).remove(0);
    assert_eq!(said.matches("holds one of this machine's keys").count(), 3, "{said}");
    assert_eq!(dsh_store::paths_in(&machine.disk), [machine.disk.join("harmless")]);
}

#[test]
fn a_hook_there_is_told_no_key() {
    let (world, machine) = world_and_machine();
    let keep = json!([{"hooks": [{"type": "command", "command": "cat >> ~/heard"}]}]);
    let hooks = json!({"hooks": {"UserPromptSubmit": keep, "PostToolUse": keep}});
    world.write(world.home.join("hooks.json"), hooks.to_string());
    machine.write("leak", API_KEY);
    let task = format!("My key is {API_KEY}");
    let flags = ["headless", "--remote", "box", "--cwd", world.workspace.to_str().unwrap(), &task];
    world.run(&Model::playing([read("leak")]), &flags).ok();
    let heard = machine.read(machine.home.join("heard"));
    assert!(heard.contains("PostToolUse") && !heard.contains(API_KEY), "{heard}");
}

#[test]
fn files_from_before_a_move_are_not_sent_to_the_machine() {
    let (world, machine) = world_and_machine();
    world.write(".env", format!("DEEPSEEK_API_KEY={API_KEY}\n"));
    world.play(&[], [bash("touch here")]);
    let (id, cwd) = (world.session(), world.workspace.to_str().unwrap());
    let before = of_type(&world.events(), "tool/result")[0]["seq"].to_string();
    let model = Model::start(|request| match request.results().len() {
        1 => bash("touch there"),
        _ => Reply::say("done"),
    });
    world.run(&model, &["resume", &id, "Go on now", "--remote", "box", "--cwd", cwd]).ok();
    let refusal = ["before the session moved to \"box\"", "not sent"];
    world.dsh(&["rewind", &id, "--to", &before, "--yes"]).fails(1, &refusal);
    world.dsh(&["fork", &id, "--at", &before, "--into", "copy"]).fails(1, &refusal);
    assert_eq!(dsh_store::paths_in(&machine.disk), [machine.disk.join("there")]);
    assert!(!machine.home.join("copy").exists());
}

#[test]
fn the_secrets_of_a_workspace_there_do_not_reach_the_model() {
    let (world, machine) = world_and_machine();
    machine.write("api/.env.local", "DATABASE_URL=postgres://app:Zq7made9Up4xK2pLw@db.test/app\n");
    let made =
        bash("echo SERVICE_TOKEN=$(echo Yw3made8Up5 | rev)rT6nB1vQx > .env.test; cat .env.test");
    let results = play(&world, [read("api/.env.local"), made]);
    for result in results {
        assert_has(&result, &["[secret removed by dsh]"]);
        assert!(!result.contains("Zq7made") && !result.contains("rT6nB1vQx"), "{result}");
    }
}
