//! What survives crashes, power cuts, full disks and damaged files, and how space is freed.

pub mod crash;
mod damage;
mod durable;
mod format;
mod freeing;
mod full_disk;
mod index;
mod providers;
mod scenario;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use dsh_events::{Member, ROOT, Seq};
use dsh_store::{Append, Link};

use crate::support::*;

fn folder(world: &World, id: &str) -> PathBuf {
    world.home.join("journals").join(id)
}

/// Every file under a folder, with its content.
pub fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let content = |path: PathBuf| match path.is_dir() {
        true => files(&path),
        false => [(path.clone(), fs::read(path).unwrap())].into(),
    };
    dsh_store::paths_in(folder).into_iter().flat_map(content).collect()
}

/// The database's files of one kind that are not empty, oldest first.
fn database_files(world: &World, id: &str, kind: &str) -> Vec<PathBuf> {
    let mut found = dsh_store::paths_in(&folder(world, id).join("db"));
    found.retain(|path| path.extension().is_some_and(|it| it == kind));
    found.retain(|path| path.metadata().unwrap().len() > 0);
    found.sort();
    found
}

fn alter(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut content = fs::read(path).unwrap();
    change(&mut content);
    fs::write(path, content).unwrap();
}

/// Runs a session of one step, and gives its id.
fn say_hello(world: &World, task: &str) -> String {
    world.run(&Model::playing([]), &["headless", task]).ok();
    world.session()
}

fn listed(world: &World, id: &str) -> Value {
    world.sessions().into_iter().find(|session| session["id"] == id).unwrap()
}

/// The stored records of a session, as those of `member` in another tree.
fn records(world: &World, id: &str, member: Member) -> Vec<Append> {
    let (reader, mut found) =
        (dsh_store::on_disk(&world.home).tree(&id.into()).unwrap().read(), Vec::new());
    let keep = |seq, record: &[u8]| {
        let link = (member > ROOT && seq == Seq::FIRST)
            .then_some(Link { parent: ROOT, start: Seq::FIRST });
        found.push(Append { member, seq, record: record.into(), link });
        anyhow::Ok(())
    };
    reader.unwrap().scan(Seq::ALL, keep).unwrap();
    found
}

/// Stores these records as they are, each in a synced write of its own.
fn store(world: &World, id: &str, records: Vec<Append>) {
    let claim = dsh_store::on_disk(&world.home).create(&id.into()).unwrap();
    let writer = claim.create_journal().unwrap();
    records.into_iter().for_each(|record| writer.append(&[record], true).unwrap());
    drop(writer);
    claim.release();
}
