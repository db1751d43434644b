//! The limits of a script plugin, as it is installed and as it runs.

use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};

use super::*;
use crate::fetch::site::{Site, page};

fn with_plugin(world: &World, source: String) {
    world.patch(
        &json!([{"insert": [{"id": "it", "name": world.write("it.js", source)}]}]).to_string(),
    );
}

fn plugin_result(world: &World, expression: &str) -> String {
    let tool = format!("{{ name: 'try', description: 'Try', run: (_, ctx) => {expression} }}");
    let head = "name: 'it', permissions: { read: ['.'] }";
    with_plugin(world, format!("export default {{ {head}, setup(dsh) {{ dsh.tool({tool}) }} }}"));
    call(world, "try", json!({}))
}

fn add(world: &World, registry: &Site, source: &str) -> String {
    let mut command = world.command(&["plugin", "add", source, "--yes"]);
    said(Running::start(command.env("npm_config_registry", registry.url("/"))).wait())
}

/// A registry that gives the same empty package for any name.
fn registry_of_everything(world: &World) -> Site {
    world.write("package/package.json", "{}");
    let tarball = world.program("tar").args(["cz", "package"]).output().unwrap().stdout;
    let sum = digest(&SHA1_FOR_LEGACY_USE_ONLY, &tarball);
    let sum: String = sum.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
    Site::start(move |sent| {
        if sent.path == "/it.tgz" {
            return page(200, "application/gzip", &tarball);
        }
        let url = format!("http://{}/it.tgz", sent.headers["host"]);
        let listed = json!({"versions": {"1.0.0": {"dist": {"tarball": url, "shasum": sum}}}});
        page(200, "application/json", listed.to_string())
    })
}

#[test]
fn a_plugin_is_refused_past_its_limit() {
    check_at_and_past(&[("Questions in a form", "a form has 1 to", |world, n| {
        let question = "(_, it) => ({ name: 'q' + it, question: 'Well?' })";
        plugin_result(world, &format!("ctx.ask(Array.from({{ length: {n} }}, {question}))"))
    })]);
    check_past(&[
        ("A plugin's source", "at most", |world, n| {
            with_plugin(world, padded("", n));
            run(world, &["headless", "Go"])
        }),
        ("What a plugin imports", "what a plugin imports may have", |world, n| {
            sparse(world, "big.js", n);
            with_plugin(world, "import './big.js'".into());
            run(world, &["headless", "Go"])
        }),
        ("A file that a plugin", "that a plugin can read", |world, n| {
            sparse(world, "big", n);
            plugin_result(world, "ctx.files.read('big')")
        }),
        ("A plugin's event", "at most", |world, n| {
            plugin_result(world, &format!("ctx.notify('x'.repeat({n}))"))
        }),
    ]);
}

#[test]
fn a_plugin_that_is_too_large_is_not_installed() {
    check_past(&[
        ("A Claude Code plugin", "a Claude Code plugin may have", |world, n| {
            world.write("kit/.claude-plugin/plugin.json", r#"{"name": "kit"}"#);
            sparse(world, "kit/big", n);
            run(world, &["plugin", "add", "./kit", "--yes"])
        }),
        ("A plugin's npm packages", "packages at most", |world, n| {
            let needs = Value::from_iter((0..n).map(|it| (format!("p{it}"), "1")));
            let package = json!({"name": "own", "dsh": "index.js", "dependencies": needs});
            let imports: String = (0..n).map(|it| format!("import 'p{it}';")).collect();
            world.write("own/package.json", package.to_string());
            world.write("own/index.js", imports);
            add(world, &registry_of_everything(world), "./own")
        }),
        ("A downloaded package", "it is over", |world, n| {
            let registry = Site::start(move |_| page(200, "application/json", vec![0_u8; n]));
            add(world, &registry, "npm:it")
        }),
    ]);
}

#[test]
fn a_plugin_that_keeps_crashing_is_left_out() {
    const SOURCE: &str = "export default { name: 'it', setup(dsh) {
        dsh.tool({ name: 'hoard', description: 'Hoard', run() {
            for (const all = []; ; ) all.push(new Uint8Array(1e6));
        } });
    } }";
    let world = World::new();
    world.patch("- {id: code-runtime, config: {memoryMb: 16}}");
    // A call that comes during a restart crashes nothing, so the model goes on until it is told.
    let model = Model::start(|request| match request.results().last() {
        None => Reply::call("plugin_load", json!({"source": SOURCE})),
        Some(state) if state.contains("crashed too often") => Reply::say("done"),
        Some(_) => {
            Reply::calls([("hoard", json!({})), ("plugin_inspect", json!({"what": "plugins"}))])
        }
    });
    let args = ["headless", "--preset", "creator", "--permission", "danger-full-access", "Go"];
    world.run(&model, &args).ok();
    let state = model.requests().last().unwrap().results().pop().unwrap();
    assert_eq!(state.matches("crashed: ").count(), limit("Restarts of a plugin") + 1, "{state}");
}
