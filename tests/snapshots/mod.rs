//! Snapshots of the workspace, and the commands that go back to them.

mod authors;
mod bisect;
mod capture;
mod copies;
mod earlier;
mod fork;
mod history;
mod ignored;
mod property;
mod replay;
mod rewind;
mod subagents;
mod undo;
mod worktree;

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use crate::support::*;

/// Each path with its kind, mode and content.
type Contents = BTreeMap<PathBuf, String>;

/// All in a folder but its repository, and the folder that the sandbox keeps while it runs.
fn contents(folder: &Path) -> Contents {
    let mut found = everything(folder);
    found.retain(|path, _| !path.starts_with(".git") && !path.starts_with(".dsh"));
    found
}

fn everything(folder: &Path) -> Contents {
    let (mut found, mut due) = (Contents::new(), vec![folder.to_owned()]);
    while let Some(next) = due.pop() {
        for path in fs::read_dir(next).into_iter().flatten().map(|entry| entry.unwrap().path()) {
            let facts = path.symlink_metadata().unwrap();
            let content = if facts.is_dir() {
                due.push(path.clone());
                String::new()
            } else if facts.is_symlink() {
                fs::read_link(&path).unwrap().display().to_string()
            } else {
                fs::read(&path).unwrap().escape_ascii().to_string()
            };
            let described = format!("{:o} {content}", facts.permissions().mode());
            found.insert(path.strip_prefix(folder).unwrap().into(), described);
        }
    }
    found
}

/// The bytes of the blob store's files, but for hints and for links that take no room.
fn stored(world: &World) -> u64 {
    let blobs = world.home.join("blobs");
    let paths = everything(&blobs).into_keys().filter(|path| !path.starts_with("hints"));
    let files = paths.map(|path| blobs.join(path).metadata().unwrap());
    files.filter(|file| file.is_file() && file.nlink() == 1).map(|file| file.len()).sum()
}

/// A workspace that lies in no repository.
fn plain_world() -> World {
    let world = World::under(Path::new("/var/tmp"));
    fs::remove_dir_all(world.workspace.join(".git")).unwrap();
    world
}

#[track_caller]
fn git(world: &World, args: &str) -> String {
    let identity = ["-c", "user.name=Ana", "-c", "user.email=ana@example.invalid"];
    Running::start(world.program("git").args(identity).args(args.split(' ')))
        .wait()
        .ok()
        .trim()
        .into()
}

fn commit_all(world: &World) -> String {
    git(world, "add -A");
    git(world, "commit -qm files");
    git(world, "rev-parse HEAD")
}

fn write(path: &str, content: &str) -> Reply {
    Reply::call("write", json!({"file_path": path, "content": content}))
}

fn edit(path: &str, old: &str, new: &str) -> Reply {
    let change = json!({"file_path": path, "old_string": old, "new_string": new});
    Reply::calls([("read", json!({"file_path": path})), ("edit", change)])
}

/// The newest session's `step/end` events, as arguments.
fn step_ends(world: &World) -> Vec<String> {
    of_type(&world.events(), "step/end").iter().map(|event| event["seq"].to_string()).collect()
}

/// What each snapshot of the newest session found, as `AUTHOR KIND PATH`.
fn recorded_changes(world: &World) -> Vec<String> {
    let events = world.events();
    let snapshots = of_type(&events, "workspace/snapshot").into_iter().map(|event| &event["data"]);
    let lines = snapshots.flat_map(|snapshot| {
        snapshot["changes"].as_array().into_iter().flatten().map(|change| {
            let by = change.get("by").unwrap_or(&snapshot["by"]);
            [by, &change["kind"], &change["path"]].map(|part| part.as_str().unwrap()).join(" ")
        })
    });
    lines.collect()
}

/// Returns what it told the user.
#[track_caller]
fn rewind(world: &World, session: &str, to: &str) -> String {
    let ended = world.dsh(&["rewind", session, "--to", to, "--yes"]);
    let told = ended.stderr.clone();
    assert_eq!(ended.ok().lines().count(), 1);
    told
}

/// Runs the command that a rewind gave for undoing it.
#[track_caller]
fn undo(world: &World, told: &str) -> String {
    let command = told.split_once("To undo: dsh rewind ").expect(told).1;
    let words: Vec<_> = command.split_whitespace().collect();
    rewind(world, words[0], words[2])
}
