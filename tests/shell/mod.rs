//! Commands, jobs, the persistent shell, terminals and language servers.

mod commands;
mod jobs;
mod lsp;
mod output;
mod persistent;
mod terminals;

use std::fs::File;

use crate::support::*;

/// A command that runs for minutes, holds a lock on `file` while it does, and first creates `file.held`.
/// Locks show what lives, since a process id means nothing outside the sandbox.
pub fn holder(file: &str) -> String {
    format!("flock {file} sh -c 'touch {file}.held; exec sleep 300'")
}

/// A command that ends once `file` exists.
fn awaiting(file: &str) -> String {
    format!("until [ -e {file} ]; do sleep 0.01; done")
}

/// A command that prints `held` if the [`holder`] of `file` lives, and `free` if not.
fn probe(file: &str) -> Reply {
    bash(&format!("test -e {file}.held && {{ flock -n {file} echo free || echo held; }}"))
}

#[track_caller]
pub fn wait_until_free(world: &World, file: &str) {
    let lock = File::open(world.workspace.join(file)).unwrap();
    wait_until(&format!("the holder of {file} is gone"), || lock.try_lock().is_ok());
}

/// A world in which this row is enabled, with this config.
fn world_with(row: &str, config: &str) -> World {
    let world = World::new();
    world.patch(&format!("- {{id: {row}, disabled: false, config: {config}}}"));
    world
}

/// The status in each `job/settled`.
fn settlements(world: &World) -> Vec<Value> {
    let events = world.events();
    of_type(&events, "job/settled").iter().map(|event| event["data"]["status"].clone()).collect()
}
