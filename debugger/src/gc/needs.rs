//! Reads every journal for the blobs and the workspaces that it names.

use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
};

use anyhow::Result;
use dsh_events::{DirectoryChange, Event, Member, Record, Seq, SessionId, SessionStart};
use dsh_snapshots::{Archive, Hash, Objects};
use dsh_store::{BlobStore, Holder, Store, StoreError, Tree};

pub struct Needs {
    pub blobs: HashSet<Hash>,
    pub objects: Objects,
    archive: Archive,
    entered: HashSet<Hash>,
    /// These folders were entered for sessions in a bucket, of whose files the home may have only a
    /// part.
    entered_in_part: HashSet<Hash>,
    trees: HashMap<SessionId, Seen>,
}

struct Seen {
    stamp: u64,
    running: bool,
    workspaces: HashSet<PathBuf>,
    /// Why it could not be read to its end.
    fault: Option<String>,
}

/// Any string that is a hash counts, so a plugin's events keep their blobs too.
pub fn hashes_in<'a>(record: &Record<'a>) -> impl Iterator<Item = Hash> + use<'a> {
    let strings = record.payload.split('"').filter(|text| text.len() == 64);
    strings.filter_map(|text| Hash::from_hex(text).ok())
}

impl Needs {
    pub fn new(archive: Archive) -> Self {
        let (blobs, objects, entered, entered_in_part, trees) = Default::default();
        Self { blobs, objects, archive, entered, entered_in_part, trees }
    }

    /// Reads the trees that are new, or have changed since the last call.
    pub fn update(&mut self, stores: &[Store]) -> Result<()> {
        let mut earlier = std::mem::take(&mut self.trees);
        for tree in stores.iter().map(Store::trees).collect::<Result<Vec<_>, _>>()?.concat() {
            let (stamp, running) = (tree.stamp(), tree.holder() == Holder::Live);
            let known = self.trees.remove(tree.id()).or_else(|| earlier.remove(tree.id()));
            let seen =
                known.filter(|it| it.stamp == stamp && it.fault.is_none()).unwrap_or_else(|| {
                    let mut workspaces = HashSet::new();
                    let fault = self.read(&tree, &mut workspaces).err().map(|it| format!("{it:#}"));
                    Seen { stamp, running, workspaces, fault }
                });
            self.trees.insert(tree.id().clone(), Seen { running, ..seen });
        }
        self.archive.mark_worktrees(&mut self.blobs, &mut self.entered)
    }

    pub fn faults(&self) -> impl Iterator<Item = (&SessionId, &String)> {
        self.trees.iter().filter_map(|(id, seen)| Some((id, seen.fault.as_ref()?)))
    }

    pub fn workspaces(&self, only_running: bool) -> impl Iterator<Item = &PathBuf> {
        let trees = self.trees.values().filter(move |seen| seen.running || !only_running);
        trees.flat_map(|seen| &seen.workspaces)
    }

    fn read(&mut self, tree: &Tree, workspaces: &mut HashSet<PathBuf>) -> Result<()> {
        let root = match tree.read() {
            Err(StoreError::NoSession(_)) => return Ok(()),
            root => root?,
        };
        let is_fetched = tree.kept_in().is_some();
        for member in Member::through(root.last_member()?) {
            let reader = match root.relative(member) {
                Err(StoreError::NoSession(_)) => continue,
                reader => reader?,
            };
            reader.scan(reader.start()..Seq::MAX, |_, record| {
                self.take(Record::decode(record)?, is_fetched, workspaces)
            })?;
        }
        Ok(())
    }

    fn take(
        &mut self,
        record: Record,
        is_fetched: bool,
        workspaces: &mut HashSet<PathBuf>,
    ) -> Result<()> {
        self.blobs.extend(hashes_in(&record));
        let is_newer = !record.ignorable && !Event::KINDS.contains(&record.kind);
        if is_newer
            || matches!(record.kind, "session/start" | "workspace/move" | "workspace/snapshot")
        {
            match record.parse()?.event {
                Event::SessionStart(SessionStart { cwd, .. })
                | Event::WorkspaceMove(DirectoryChange { cwd }) => drop(workspaces.insert(cwd)),
                Event::Snapshot(snapshot) => {
                    let Self { archive, blobs, objects, entered, entered_in_part, .. } = self;
                    let marked = match is_fetched {
                        true => {
                            let tops = snapshot.parent.iter().chain(&snapshot.tree);
                            tops.flat_map(BlobStore::hash)
                                .for_each(|top| archive.mark_fetched(top, blobs, entered_in_part));
                            Ok(())
                        }
                        false => archive.mark(&snapshot, blobs, entered),
                    };
                    let marked = marked
                        .and_then(|()| archive.mark_private(&snapshot, (blobs, entered), objects));
                    // The marks are cleared, or a second reading would pass over the folder at
                    // which this one failed.
                    marked.inspect_err(|_| self.entered.clear())?;
                }
                _ => {}
            }
        }
        Ok(())
    }
}
