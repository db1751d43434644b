//! Opens the store that the command line names, and decides which blobs go to its bucket.
//!
//! The bucket gets what an export with files would have: images, and the files that are not ignored.
//! An export fails on a file that holds a secret; here that file is left out.

use std::{collections::HashSet, ffi::OsString, path::PathBuf};

use dsh_actors::{Launch, seams::Secrets, secret};
use dsh_bucket::{Cargo, Packer, Part};
use dsh_events::{BlobId, DirectoryChange, Event, Record, SessionStart};
use dsh_projections::glimpse;
use dsh_snapshots::{Archive, Entry, Hash};
use dsh_store::{Append, BlobStore, Store, StoreError};

use crate::{gc::hashes_in, sharing::format::images};

type Result<T> = std::result::Result<T, StoreError>;

const NAMED_CHARS: usize = 300;

pub fn open_store(launch: &Launch) -> Store {
    let Some(address) = launch.store().and_then(|it| it.parse().ok()) else {
        return dsh_store::on_disk(&launch.home);
    };
    let own = launch.clone();
    dsh_bucket::in_bucket(&launch.home, address, move || {
        let archive = Archive::new(&own.home, Default::default());
        let (workspaces, secrets) = (HashSet::new(), vec![dsh_access::secrets(&own)]);
        Box::new(Blobs {
            launch: own.clone(),
            archive,
            workspaces,
            secrets,
            withheld: HashSet::new(),
        })
    })
}

struct Blobs {
    launch: Launch,
    archive: Archive,
    /// Those that have been searched for secrets. A running session does so too, but may not have got that far.
    workspaces: HashSet<PathBuf>,
    secrets: Vec<Secrets>,
    /// The names of the files that the user has been told are left out.
    withheld: HashSet<OsString>,
}

impl Packer for Blobs {
    fn pack(&mut self, records: &[Append], cargo: &mut Cargo) -> Result<()> {
        let (mut trees, mut loose) = (Vec::new(), Vec::new());
        for record in records.iter().filter_map(|it| Record::decode(&it.record).ok()) {
            let is_place = matches!(record.kind, "session/start" | "workspace/move");
            if !is_place && hashes_in(&record).next().is_none() {
                continue;
            }
            match record.parse().map(|it| it.event) {
                Ok(
                    Event::SessionStart(SessionStart { cwd })
                    | Event::WorkspaceMove(DirectoryChange { cwd }),
                ) => {
                    if self.workspaces.insert(cwd.clone()) {
                        self.secrets.push(dsh_access::secrets_of(
                            &self.launch,
                            Vec::new(),
                            Some(&cwd),
                        ));
                    }
                }
                Ok(Event::Snapshot(snapshot)) => {
                    trees.extend(snapshot.parent.into_iter().chain(snapshot.tree))
                }
                Ok(Event::Plugin(_)) => {
                    loose.extend(hashes_in(&record).map(|it| BlobStore::id(&it)))
                }
                Ok(event) => loose.extend(images(&event).cloned()),
                Err(_) => {}
            }
        }
        let mut files = Vec::new();
        for tree in trees {
            if !cargo.has_or_copies(&tree)? {
                self.add_listings(&tree, cargo, &mut files)?;
            }
        }
        for blob in loose {
            if !cargo.has_or_copies(&blob)? {
                files.extend(BlobStore::hash(&blob).ok().map(|it| (it, None)));
            }
        }
        let mut names = Vec::new();
        for (file, name) in files {
            if !self.add_file(file, cargo)? {
                names.extend(name.filter(|it| self.withheld.insert(it.clone())));
            }
        }
        if !names.is_empty() {
            let names: Vec<_> = names.iter().map(|it| it.to_string_lossy()).collect();
            let names = glimpse(&names.join(", "), NAMED_CHARS);
            cargo.warn(format!("the store gets no copy of files that hold secrets: {names}"));
        }
        Ok(())
    }
}

impl Blobs {
    /// A tree that the home lacks adds nothing: a session may have been imported without its files.
    fn add_listings(
        &self,
        top: &BlobId,
        cargo: &mut Cargo,
        files: &mut Vec<(Hash, Option<OsString>)>,
    ) -> Result<()> {
        let mut due = Vec::from_iter(BlobStore::hash(top).ok());
        while let Some(tree) = due.pop() {
            let id = BlobStore::id(&tree);
            let Some(content) =
                (!cargo.has(&id)).then(|| self.archive.content(&tree).ok()).flatten()
            else {
                continue;
            };
            for (name, entry) in self.archive.entries(&tree).into_iter().flatten() {
                let file = entry.blob().filter(|it| !cargo.has(&BlobStore::id(it)));
                if let Some(file) =
                    file.filter(|_| dsh_access::is_env_file(&name.to_string_lossy()))
                {
                    let content = self.archive.content(&file).unwrap_or_default();
                    self.secrets[0].extend(dsh_access::secrets_in_env_file(
                        &String::from_utf8_lossy(&content),
                    ));
                }
                files.extend(file.map(|it| (it, Some(name))));
                if let Entry::Folder { tree, .. } = entry {
                    due.push(tree);
                }
            }
            cargo.add(Part::Listing, id, content)?;
        }
        Ok(())
    }

    /// False if it is left out.
    fn add_file(&self, file: Hash, cargo: &mut Cargo) -> Result<bool> {
        let id = BlobStore::id(&file);
        if cargo.has(&id) {
            return Ok(true);
        }
        let is_clean = |content: &Vec<u8>| {
            let text = String::from_utf8_lossy(content);
            !cargo.holds_secret(&text)
                && !self.secrets.iter().any(|it| it.are_in(&text))
                && secret::in_text(&text).is_empty()
        };
        match self.archive.content(&file).ok().filter(is_clean) {
            Some(content) => cargo.add(Part::Content, id, content).map(|()| true),
            None => {
                cargo.withhold(id);
                Ok(false)
            }
        }
    }
}
