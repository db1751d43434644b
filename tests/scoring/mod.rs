//! Tags, checks, reports, several tries, rollouts, and runs as data.

mod attempts;
mod data;
mod rollouts;
mod scores;

use crate::support::{model::Kind, *};

const CHECK: &str = "grep -qx right answer";

/// How many steps the conversation of this request has had.
fn step_of(request: &Request) -> usize {
    request.results().len()
}

fn json_of(world: &World, args: &[&str]) -> Value {
    serde_json::from_str(&world.dsh(args).ok()).unwrap()
}

fn listed(world: &World, id: &str) -> Value {
    let all = json_of(world, &["sessions", "--all", "--json"]);
    all.as_array().unwrap().iter().find(|it| it["id"] == id).unwrap().clone()
}

/// The copies of the workspace that tries and rollouts have left in the home.
fn copies(world: &World) -> usize {
    let spills = dsh_store::paths_in(&world.home.join("sandbox")).into_iter();
    let saved = spills.flat_map(|folder| dsh_store::paths_in(&folder.join("spill")));
    saved.filter(|path| path.to_string_lossy().contains("try-copy-")).count()
}
