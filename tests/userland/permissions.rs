//! A plugin gets what it declared, and nothing else.

use std::os::unix::fs::symlink;

use super::*;

/// Runs each expression in a tool of a plugin with these permissions.
fn results(world: &World, flags: &[&str], permissions: &str, expressions: &[&str]) -> Vec<String> {
    let cases: Vec<_> = expressions.iter().map(|it| format!("async (ctx) => {it}")).collect();
    let run = format!("({{ place }}, ctx) => [{}][place](ctx)", cases.join(","));
    mount(world, &world.write("plugin.ts", module(permissions, &tool("try", &run))), json!({}));
    let calls = (0..expressions.len()).map(|place| ("try", json!({"place": place})));
    world.play(flags, [Reply::calls(calls)])
}

#[test]
fn with_nothing_declared_nothing_is_reached() {
    let (world, server) = (World::new(), Model::playing([]));
    world.write("file", "text");
    let fetch = format!("fetch('{}')", server.url());
    let tries = [
        "ctx.files.read('file')",
        "ctx.files.list('.')",
        "ctx.files.write('made', '')",
        "ctx.exec(['touch', 'made'])",
        "ctx.key('DEEPSEEK_API_KEY')",
        "ctx.messages()",
        "ctx.send('Hello')",
        "ctx.tell('topic', 'Hello')",
        "dsh.fold({ events: ['user/message'], initial: 0, apply: () => 1 }).of(ctx)",
        &fetch,
    ];
    for result in results(&world, &["--permission", "danger-full-access"], "", &tries) {
        assert_has(&result, &["Error: ", "permissions"]);
    }
    assert!(!world.exists("made") && server.connections() == 0);
}

#[test]
fn files_are_those_under_a_declared_path_once_links_are_followed() {
    let world = World::new();
    world.write("docs-old/a", "old");
    world.write("docs/a", "inside");
    world.write(world.user.join(".ssh/id"), "made up");
    symlink("../docs-old/a", world.workspace.join("docs/link")).unwrap();
    symlink("docs-old", world.workspace.join("linked")).unwrap();
    let tries = [
        "ctx.files.read('docs/a')",
        "(await ctx.files.write('out/a', '1'), await ctx.files.write('out/a', '2'), ctx.files.list('out'))",
        "ctx.files.write('~/notes/a', 'note')",
        "ctx.files.read('docs-old/a')",
        "ctx.files.read('docs/../docs-old/a')",
        "ctx.files.read('docs/link')",
        "ctx.files.read('linked/a')",
        "ctx.files.write('docs/a', '')",
        "ctx.files.read('~/.ssh/id')",
        "ctx.files.write('.git/config', '')",
    ];
    let permissions = "read: ['docs', 'linked', '~/.ssh'], write: ['out', '~/notes', '.git']";
    let said = results(&world, &[], permissions, &tries);
    assert_eq!(said[..3], ["inside", r#"[{"name":"a","folder":false}]"#, "(no output)"]);
    said[3..].iter().for_each(|result| assert_has(result, &["Error: ", "may not"]));
    assert_eq!([world.read("out/a"), world.read(world.user.join("notes/a"))], ["2", "note"]);

    world.dsh(&["plugin", "allow", "plugin.ts", "--edits", "--yes"]).ok();
    let said = results(&world, &["--permission", "read-only"], permissions, &tries[1..3]);
    said.iter().for_each(|result| assert_has(result, &["read-only mode may not"]));
}

#[test]
fn a_declared_path_follows_the_users_link_and_not_one_that_a_command_could_make() {
    let (world, shared) = (World::new(), tempfile::tempdir_in("/tmp").unwrap());
    world.write(world.user.join("real/a"), "old");
    symlink("real", world.user.join("notes")).unwrap();
    let planted = [world.workspace.join("export"), shared.path().join("export")];
    planted.iter().for_each(|link| symlink(&world.user, link).unwrap());
    let permissions = format!("write: ['~/notes', {:?}, {:?}]", planted[0], planted[1]);
    let [a, b] = planted.map(|link| format!("ctx.files.write({:?}, '')", link.join("made")));
    let said = results(&world, &[], &permissions, &["ctx.files.write('~/notes/a', 'new')", &a, &b]);
    said[1..].iter().for_each(|result| assert_has(result, &["may not write"]));
    assert!(world.read(world.user.join("real/a")) == "new" && !world.user.join("made").exists());
}

#[test]
fn a_handler_cannot_flood_the_harness() {
    let count = "mkdir -p at; touch at/$0; ls at | wc -l; sleep 0.1; rm at/$0";
    let many = format!(
        "Math.max(...await Promise.all(Array.from({{ length: 48 }}, async (_, n) => +(await ctx.exec(['sh', '-c', '{count}', `${{n}}`])).stdout)))"
    );
    let long = "ctx.notify('x'.repeat(2 << 20))";
    let said = results(&World::new(), &[], "commands: ['sh']", &[&many, long]);
    assert!((1..=16).contains(&said[0].parse::<u32>().unwrap()), "{said:?}");
    assert_has(&said[1], &["1 MB at most"]);
}

#[test]
fn commands_hosts_and_keys_are_those_that_were_named() {
    let mut world = World::new();
    world.set_env("DEMO_TOKEN", "made-up");
    let (named, other) =
        (Model::playing([]).with_page("/page", json!({"a": 1})), Model::playing([]));
    let permissions = format!(
        "commands: ['cat', 'touch', 'git status', 'sleep'], keys: ['DEMO_TOKEN'], hosts: ['{}']",
        named.url().trim_start_matches("http://")
    );
    let outside = world.root.path().join("made");
    let tries = [
        "(await ctx.exec(['cat'], { input: '$(echo é)' })).stdout",
        &format!("(await ctx.exec(['touch', {outside:?}])).code"),
        &format!("(await ctx.fetch('{}/page')).json()", named.url()),
        "ctx.key('DEMO_TOKEN')",
        "ctx.exec(['git', 'log'])",
        &format!("ctx.fetch('{}/page')", other.url()),
        "ctx.exec(['sleep', '60'], { timeoutMs: 20 })",
    ];
    let said = results(&world, &[], &permissions, &tries);
    assert_eq!(said[..4], ["$(echo é)", "1", r#"{"a":1}"#, "made-up"]);
    assert_has(
        &said[4..].join("|"),
        &["may not run \"git log\"", "may not connect to", "after 20 ms"],
    );
    assert!(!outside.exists() && other.connections() == 0);
}

#[test]
fn an_edit_cannot_widen_what_a_file_may_do_until_the_user_allows_it() {
    let touch = tool("touch", "(_, ctx) => ctx.exec(['touch', 'made'])");
    let world = running(&module("", &touch));
    world.play(&[], []);
    world.write("plugin.ts", module("unconfined: ['touch']", &touch));
    let model = Model::playing([call("touch")]);
    assert_has(
        &world.run(&model, &TASK).stderr,
        &["now also asks to run \"touch\"", "dsh plugin allow"],
    );
    assert!(!world.exists("made"));
    world.dsh(&["plugin", "allow", "./plugin.ts", "--yes"]).ok();
    world.play(&[], [call("touch")]);
    assert!(world.exists("made"));
}

#[test]
fn a_file_that_was_missing_or_broken_at_first_has_nothing_until_the_user_allows_it() {
    for first in [None, Some("export default {,}")] {
        let world = World::new();
        mount(&world, &world.workspace.join("plugin.ts"), json!({}));
        if let Some(text) = first {
            world.write("plugin.ts", text);
        }
        world.play(&[], []);
        world.write(
            "plugin.ts",
            module("unconfined: ['touch']", "await dsh.exec(['touch', 'made'])"),
        );
        assert_has(&world.run(&Model::playing([]), &TASK).stderr, &["now also asks to run"]);
        assert!(!world.exists("made"));
    }
}

#[test]
fn what_reaches_beyond_the_sandbox_is_not_for_an_agent_to_rewrite() {
    let saying =
        |word: &str| module("keys: ['DEMO_TOKEN']", &tool("say", &format!("() => '{word}'")));
    let world = running(&saying("one"));
    let said = || world.play(&[], [call("say")]).remove(0);
    assert_eq!(said(), "one");
    world.play(&[], [bash("sed -i s/one/two/ plugin.ts")]);
    assert_has(&world.run(&Model::playing([]), &TASK).stderr, &["has changed", "dsh plugin allow"]);
    assert_has(&said(), &["there is no tool"]);
    world.dsh(&["plugin", "allow", "plugin.ts", "--yes"]).ok();
    assert_eq!(said(), "two");
    world.dsh(&["plugin", "allow", "plugin.ts", "--edits", "--yes"]).ok();
    world.write("plugin.ts", saying("three"));
    assert_eq!(said(), "three");
    for word in ["four", "five"] {
        mount(&world, &world.write(world.home.join("own.ts"), saying(word)), json!({}));
        assert_eq!(said(), word);
    }
}

#[test]
fn a_command_ends_when_its_session_is_given_less() {
    let run = "(_, ctx) => ctx.exec(['sh', '-c', 'touch started; sleep 600'], { timeoutMs: 6e5 })";
    let world = running(&module("commands: ['sh']", &tool("slow", run)));
    let model = Model::playing([call("slow")]);
    let server = Server::start(&world, &model);
    server.say("a", "Go");
    world.wait_for_file("started");
    server.say("a", "/permission read-only");
    model.wait_for_requests(2);
    assert_has(&model.requests()[1].results()[0], &[r#""code":null"#]);
}

#[test]
fn a_rerun_repeats_nothing_that_a_plugin_did_outside_the_sandbox() {
    let (world, server) = (World::new(), Model::playing([]).with_page("/page", json!({})));
    let outside = world.user.join("made");
    let all = format!(
        "Promise.allSettled([fetch('{}/page'), ctx.exec(['touch', {outside:?}]), ctx.files.write({outside:?}, '')]).then(() => 'tried')",
        server.url()
    );
    results(
        &world,
        &[],
        "hosts: ['127.0.0.1:*'], unconfined: ['touch'], write: ['~/made']",
        &[&all],
    );
    std::fs::remove_file(&outside).unwrap();
    world.dsh(&["replay", "--rerun"]).ok();
    assert!(!outside.exists() && server.connections() == 1);
}

#[test]
fn a_projects_plugins_load_only_once_it_is_trusted() {
    let world = World::new();
    world.write(".dsh/plugins/local.ts", module("", &tool("local", "() => 'here'")));
    assert_has(&world.play(&[], [call("local")])[0], &["there is no tool"]);
    world.dsh(&["trust"]).ok();
    assert_eq!(world.play(&[], [call("local")]), ["here"]);
}
