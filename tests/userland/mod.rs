//! Script plugins, `dsh plugin`, and the creator preset.

mod acts;
mod api;
mod bounds;
mod bundles;
mod creator;
mod examples;
mod faults;
mod install;
mod later;
mod packs;
mod permissions;
mod standing;
mod testing;

use std::path::{Path, PathBuf};

pub use crate::support::*;
use crate::web::server::Server;

const TASK: [&str; 2] = ["headless", "Do the task"];

pub fn example(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples/plugins").join(file)
}

/// Has the home's patch name this file in its one row, which is called `it`.
fn mount(world: &World, file: &Path, config: Value) {
    world.patch(&json!([{"insert": [{"id": "it", "name": file, "config": config}]}]).to_string());
}

/// A plugin called `demo`, with `setup` on its third line.
pub fn module(permissions: &str, setup: &str) -> String {
    format!(
        "export default {{ name: 'demo', permissions: {{ {permissions} }},\nasync setup(dsh: any, config: any) {{\n{setup}\n}} }};"
    )
}

fn tool(name: &str, run: &str) -> String {
    format!("dsh.tool({{ name: '{name}', description: 'A tool', run: {run} }});")
}

/// A world with this source mounted, from `plugin.ts` in the workspace.
pub fn running(source: &str) -> World {
    let world = World::new();
    mount(&world, &world.write("plugin.ts", source), json!({}));
    world
}

fn call(name: &str) -> Reply {
    Reply::call(name, json!({}))
}

/// The children of this process that are script engines, or have not been reaped.
fn engines(pid: u32) -> Vec<u32> {
    let read = |path: PathBuf| std::fs::read_to_string(path).unwrap_or_default();
    let tasks = std::fs::read_dir(format!("/proc/{pid}/task")).unwrap();
    let children: String = tasks.map(|task| read(task.unwrap().path().join("children"))).collect();
    let is_engine = |child: &u32| {
        read(format!("/proc/{child}/cmdline").into()).contains("--script-engine")
            || read(format!("/proc/{child}/stat").into()).contains(") Z ")
    };
    children.split_whitespace().map(|child| child.parse().unwrap()).filter(is_engine).collect()
}
