//! Plugins of several files, packages from a registry that the test runs, and the globals of the web.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use super::*;
use crate::fetch::site::{Site, page};

/// A registry on loopback. It has what the test has published.
struct Registry(Site, Arc<Mutex<BTreeMap<String, Vec<u8>>>>);

impl Registry {
    fn beside(world: &mut World) -> Self {
        let pages = Arc::<Mutex<BTreeMap<String, Vec<u8>>>>::default();
        let own = pages.clone();
        let site = Site::start(move |sent| match own.lock().unwrap().get(&sent.path) {
            Some(body) => page(200, "application/json", body),
            None => page(404, "text/plain", ""),
        });
        world.set_env("npm_config_registry", &site.url("/"));
        Self(site, pages)
    }

    fn publish(&self, world: &World, package: Value, files: &[(&str, &str)]) {
        let [name, version] =
            ["name", "version"].map(|key| package[key].as_str().unwrap().replace('/', "%2f"));
        let folder = tempfile::tempdir_in(world.root.path()).unwrap();
        for (file, text) in [files, &[("package.json", &package.to_string())]].concat() {
            world.write(folder.path().join("package").join(file), text);
        }
        let tarball = world
            .program("tar")
            .args(["cz", "package"])
            .current_dir(&folder)
            .output()
            .unwrap()
            .stdout;
        let sum = ring::digest::digest(&ring::digest::SHA1_FOR_LEGACY_USE_ONLY, &tarball);
        let sum: String = sum.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
        let (mut pages, path) = (self.1.lock().unwrap(), format!("/{name}/{version}.tgz"));
        let listed = pages.entry(format!("/{name}")).or_insert_with(|| b"{}".into());
        let mut whole: Value = serde_json::from_slice(listed).unwrap();
        whole["versions"][&version] =
            json!({"dist": {"tarball": self.0.url(&path), "shasum": sum}});
        whole["dist-tags"]["latest"] = version.into();
        *listed = whole.to_string().into();
        pages.insert(path, tarball);
    }
}

fn showing(imports: &str, value: &str) -> String {
    format!("{imports}\n{}", module("", &tool("show", &format!("async () => {value}"))))
}

#[test]
fn a_package_is_installed_with_what_it_imports_pinned_and_with_no_script_run() {
    let mut world = World::new();
    let registry = Registry::beside(&mut world);
    let scripts = json!({"postinstall": format!("touch {}/ran", world.workspace.display())});
    for version in ["1.0.0", "1.4.0", "2.0.0"] {
        let index = "exports.version = require('./package.json').version;";
        registry.publish(
            &world,
            json!({"name": "old", "version": version, "scripts": scripts}),
            &[("index.js", index)],
        );
    }
    let exports =
        json!({".": {"node": "./node.js", "import": "./web.js"}, "./parts/*": "./lib/*.js"});
    registry.publish(
        &world,
        json!({"name": "@acme/new", "version": "1.0.0", "exports": exports, "dependencies": {"old": "^2"}}),
        &[("web.js", "import old from 'old'; export const inner = old.version;"), ("lib/a.js", "export default 'part'")],
    );
    let plugin = showing(
        "import { version } from 'old'; import { inner } from '@acme/new';",
        "[version, inner, (await import('@acme/new/parts/a')).default].join()",
    );
    let needs = json!({"old": "^1.0.0", "@acme/new": "1.x", "never-imported": "1"});
    let package = |version: &str| json!({"name": "dsh-demo", "version": version, "dsh": "src/main.ts", "dependencies": needs, "scripts": scripts});
    registry.publish(&world, package("0.1.0"), &[("src/main.ts", &plugin)]);

    let added = world.dsh(&["plugin", "add", "npm:dsh-demo", "--yes"]);
    assert_has(&added.stderr, &["@acme/new@1.0.0, old@1.4.0, old@2.0.0", "npm:dsh-demo at 0.1.0"]);
    assert_has(&world.read(world.home.join("plugins/lock.json")), &["old@1.4.0", "sha512-"]);
    registry.0.visits();
    assert_eq!(world.play(&[], [call("show")]), ["1.4.0,2.0.0,part"]);
    assert!(registry.0.visits().is_empty() && !world.exists("ran"));

    let pinned = world.home.join("plugins/demo/imports.json");
    world.write(&pinned, world.read(&pinned).replace("'part'", "'other'"));
    assert_has(&world.dsh(&["plugin", "list"]).ok(), &["has changed since"]);
    let commonjs = "module.exports = { name: 'demo', setup(dsh) { dsh.tool({ name: 'show', description: '', run: () => require('old').version }) } }";
    registry.publish(
        &world,
        json!({"name": "dsh-demo", "version": "0.2.0", "dependencies": {"old": "1.0.0"}}),
        &[("index.js", commonjs)],
    );
    assert_has(&world.dsh(&["plugin", "update"]).ok(), &["at 0.2.0"]);
    assert_eq!(world.play(&[], [call("show")]), ["1.0.0"]);

    world.dsh(&["plugin", "add", "npm:absent"]).fails(1, &["npm:absent", "404"]);
    world.dsh(&["plugin", "add", "npm:dsh-demo@9"]).fails(1, &["no version that fits"]);
    registry.1.lock().unwrap().get_mut("/old/1.4.0.tgz").unwrap().push(0);
    world
        .dsh(&["plugin", "add", "npm:dsh-demo@0.1.0", "--yes"])
        .fails(1, &["package old", "checksum"]);
}

#[test]
fn a_file_finds_the_packages_above_it_in_their_builds_for_the_browser() {
    let world = World::new();
    let package = json!({"main": "lib/node.js", "browser": {"./lib/node.js": "./lib/web.js"}, "imports": {"#word": "./word.cjs"}});
    for (file, text) in [
        ("package.json", &*package.to_string()),
        ("lib/node.js", "require('node:fs')"),
        (
            "lib/web.js",
            "exports.__esModule = true; exports.default = require('#word') + process.env.NODE_ENV",
        ),
        ("word.cjs", "#!/usr/bin/env node\nsloppy = 'in '; module.exports = sloppy"),
    ] {
        world.write(Path::new("node_modules/both").join(file), text);
    }
    mount(
        &world,
        &world.write("own/plugin.ts", showing("import it from 'both';", "it")),
        json!({}),
    );
    assert_eq!(world.play(&[], [call("show")]), ["in production"]);
}

#[test]
fn a_plugin_of_several_files_names_each_ones_lines_and_follows_an_edit_to_any() {
    let world =
        running(&showing("import { word, Shape } from './lib/word.js';", "word() as Shape"));
    world.write(
        "lib/word.ts",
        "export interface Shape {}\nexport const word = (): string => null.x;",
    );
    let model = Model::start(|request| match request.results().last().map(String::as_str) {
        Some("mended") => Reply::say("done"),
        _ => call("show"),
    });
    let run = world.start(&model, &TASK);
    model.wait_for_requests(2);
    assert_has(&model.requests()[1].results()[0], &["lib/word.ts:2"]);
    world.write("lib/word.ts", "export const word = () => 'mended';");
    run.wait().ok();
}

#[test]
fn importing_is_no_way_to_read_the_users_files() {
    for specifier in [
        "./private.json",
        "../outside.js",
        "./link.js",
        "./.hidden/a.js",
        "./node_modules/private.json",
    ] {
        let world = World::new();
        for file in ["own/private.json", "private.json"] {
            world.write(file, "\"private\"");
        }
        std::os::unix::fs::symlink("..", world.workspace.join("own/node_modules")).unwrap();
        for file in ["outside.js", "own/.hidden/a.js"] {
            world.write(file, "export default 'private'");
        }
        std::os::unix::fs::symlink("../outside.js", world.workspace.join("own/link.js")).unwrap();
        world.write("own/plugin.ts", showing(&format!("import it from '{specifier}';"), "it"));
        world
            .dsh(&["plugin", "add", "own/plugin.ts", "--yes"])
            .fails(1, &[specifier, "its own folder"]);
        mount(&world, &world.workspace.join("own/plugin.ts"), json!({}));
        assert_has(&world.dsh(&["plugin", "list"]).ok(), &["could not load module"]);
    }
}

#[test]
fn the_globals_of_the_web_give_what_they_give_in_node() {
    let work = r#"(() => {
        const url = new URL('../é x?a=1&b=%zz+c#h', 'https://me:pw@EXAMPLE.test:443/p/q/r');
        url.searchParams.append('a', "it's ~"); url.searchParams.sort(); url.port = '81'; url.protocol = 'bad one';
        const query = new URLSearchParams({ x: '1', y: 'é' }); query.set('x', '2'); query.delete('z');
        const bytes = new TextEncoder().encode('\ufeffa€😀\ud800'), decoder = new TextDecoder();
        const pieces = [...bytes].map((it) => decoder.decode(Uint8Array.of(it), { stream: true }));
        const loop = { at: new Date(5), map: new Map([[1, new Set([2])]]), bytes }; loop.self = loop;
        const copy = structuredClone(loop), stop = new AbortController(), heard = [];
        stop.signal.addEventListener('abort', () => heard.push(stop.signal.reason.name)); stop.abort();
        const fails = (work) => { try { work() } catch (error) { return error.name } };
        return JSON.stringify([url, url.origin, [...url.searchParams], String(query), query.size, URL.canParse('x'), [...bytes], pieces,
            copy.self === copy, copy !== loop, copy.at, [...copy.map.get(1)], copy.bytes.length, heard, btoa('é'),
            /^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab]/.test(crypto.randomUUID()),
            fails(() => new URL('x')), fails(() => structuredClone(() => {})), fails(() => new TextDecoder('utf-8', { fatal: true }).decode(Uint8Array.of(255)))]);
    })()"#;
    let world = running(&showing("", work));
    let expected = Running::start(world.program(node()).args(["-p", work])).wait().ok();
    assert_eq!(world.play(&[], [call("show")]), [expected.trim()]);
}
